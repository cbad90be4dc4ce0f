"""Turns a reference to a node's output into a value."""

import json
import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

from engine.language.references import Output
from engine.language.values import BadValue, Json, LargeText, Value, json_of, text_of
from engine.runtime.events import NodeOutput
from engine.runtime.state import Step
from engine.store.blobs import Blobs

_FENCE = re.compile(r"```(?:json)?[ \t]*\r?\n(.*?)```", re.DOTALL)


def read(step: Step, reference: Output, blobs: Blobs) -> Value:
    if step.status == "failed":
        raise BadValue(f"{reference} has no value, because `{reference.node}` failed.")
    output = step.output
    if output is None:
        if reference.fields and not reference.previous:
            raise BadValue(f"{reference} has no value, because `{reference.node}` was skipped.")
        return ""
    if not reference.fields:
        return whole(output, blobs)
    value, rest = _first_field(output, reference, blobs), list(reference.fields[1:])
    while rest and isinstance(value, dict) and rest[0] in value:
        value = value[rest.pop(0)]
    # What is left over is ordinary text, as in `$plan.output.name.md`.
    return ".".join((text_of(value), *rest)) if rest else value


def whole(output: NodeOutput, blobs: Blobs) -> Value:
    content = output.content
    if output.structured:
        return parse_json(blobs.text(content))
    return LargeText(blobs.path(content.blob)) if content.blob else content.text


def is_blank(output: NodeOutput) -> bool:
    return not (output.content.blob or output.content.text.strip())


async def structured(value: Json, blobs: Blobs, schema: Any = None) -> NodeOutput:
    return NodeOutput(
        content=await blobs.put(json_of(value)), structured=True, declared=declared(schema)
    )


def declared(schema: Any) -> tuple[str, ...] | None:
    properties = schema.get("properties") if schema else None
    return tuple(properties) if properties else None


def parse_json(text: str) -> Json:
    """Raises `ValueError`."""
    try:
        value: Json = json.loads(text, parse_constant=_refuse_constant)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return value


def find_json(text: str) -> Json:
    """The whole text, or else its first code fence. Raises `ValueError`."""
    try:
        return parse_json(text)
    except ValueError:
        if fence := _FENCE.search(text):
            return parse_json(fence[1])
        raise


def schema_problems(schema: Mapping[str, Any], reply: str) -> str:
    """How the reply breaks the schema, a line each; empty if it does not."""
    import jsonschema_rs

    try:
        value = find_json(reply)
    except ValueError as error:
        return f"- it is not JSON: {error}"
    errors = islice(jsonschema_rs.Draft7Validator(dict(schema)).iter_errors(value), 20)
    return "\n".join(
        f"- at /{'/'.join(map(str, e.instance_path))}: {e.message[:300]}" for e in errors
    )


def json_list(text: str, key: str) -> list[Json]:
    try:
        items = find_json(text)
    except ValueError as error:
        raise BadValue(f"`{key}` is not JSON: {error}.") from None
    if not isinstance(items, list):
        raise BadValue(f"`{key}` must be a JSON array, not {json_of(items)[:100]}.")
    return items


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _first_field(output: NodeOutput, reference: Output, blobs: Blobs) -> Json:
    name = reference.fields[0]
    try:
        data = find_json(blobs.text(output.content))
    except ValueError as error:
        raise BadValue(
            f"{reference} needs JSON, but the output of `{reference.node}` is not: {error}."
        ) from None
    if not isinstance(data, dict):
        raise BadValue(f"{reference} needs a JSON object, but `{reference.node}` gave none.")
    known = output.declared or (None if output.structured else tuple(data))
    if known is not None and name not in known:
        raise BadValue(
            f"{reference}: `{reference.node}` has no field `{name}`. "
            f"It has: {', '.join(known[:20]) or 'none'}."
        )
    value: Json = data.get(name, "")
    return "" if value is None and output.declared else value
