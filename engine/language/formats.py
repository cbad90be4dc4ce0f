"""Checks on `output_format`."""

from collections.abc import Mapping
from typing import Any, NoReturn

from engine.language.document import Place
from engine.language.report import Report

JUDGE_FORMAT: dict[str, Any] = {
    "type": "object",
    "properties": {
        "reason": {"type": "string", "pattern": r"\S"},
        "answer": {"type": "string", "enum": ["yes", "no"]},
    },
    "required": ["reason", "answer"],
}


def check_format(place: Place, report: Report) -> None:
    import jsonschema_rs

    try:
        jsonschema_rs.Draft7Validator(place.value, retriever=_fetch_nothing)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        for step in getattr(error, "instance_path", ()):
            place = place[step]
        reason = str(getattr(error, "message", error)).partition("\n")[0]
        fix = "Write a JSON Schema (draft 7) whose `$ref`s stay inside it."
        report.error(place, f"`output_format` is not a valid schema: {reason}", fix)


def check_flag(schema: Mapping[str, Any] | None, key: str, parent: Place, report: Report) -> None:
    """The field that `key` names decides something, so it must always be there, as a boolean."""
    name = parent[key].value.strip()
    match schema:
        case {"properties": dict(properties), "required": list(required)} if name in required:
            if isinstance(field := properties.get(name), dict) and field.get("type") == "boolean":
                return
    report.error(
        parent[key],
        f"`{key}` names `{name}`, which is not a required boolean of the node's `output_format`",
        f"Add `{name}: {{type: boolean}}` under `properties`, and list it under `required`.",
    )


def _fetch_nothing(uri: str) -> NoReturn:
    raise ValueError("a schema cannot refer to another file")
