"""The values under `with`."""

from collections.abc import Mapping
from typing import Any

from engine.language.document import Place
from engine.language.draft import Draft
from engine.language.inputs import check_variables
from engine.language.model import Binding, Constant, Fallback
from engine.language.references import Input, Output, Reference, Template
from engine.language.values import text_of


def passed_on(draft: Draft) -> dict[str, Binding]:
    """For an `include` or `workflow` node, where a map is a value like any other."""
    return {
        name: draft.template(value, place) if isinstance(value, str) else Constant(value)
        for name, value, place in _entries(draft)
    }


def own_inputs(draft: Draft) -> dict[str, Binding]:
    """For a `command` or `script` node."""
    bindings: dict[str, Binding] = {}
    for name, value, place in _entries(draft):
        if isinstance(value, dict):
            bindings[name] = _fallback(draft, place)
        elif isinstance(value, str):
            template = draft.template(value, place, needs_dependency="with")
            bindings[name] = spliced(template, draft.around.inputs)
        else:
            bindings[name] = Constant(value)
    return bindings


def spliced(binding: Binding, outer: Mapping[str, Binding]) -> Binding:
    """The binding with an enclosing include's values in place of its `$INPUTS`."""
    if not isinstance(binding, Template):
        return binding
    parts: list[str | Reference] = []
    for part in binding.parts:
        value = outer.get(part.name) if isinstance(part, Input) else None
        if value is not None and len(binding.parts) == 1:
            return value
        if isinstance(value, Template):
            parts += value.parts
        else:
            parts.append(text_of(value.value) if isinstance(value, Constant) else part)
    return Template(tuple(parts))


def _entries(draft: Draft) -> list[tuple[str, Any, Place]]:
    given, place = draft.spec.bindings or {}, draft.place["with"]
    check_variables(given, place, draft.report)
    return [(name, value, place[name]) for name, value in given.items()]


def _fallback(draft: Draft, place: Place) -> Binding:
    source = place["from"].value
    if isinstance(source, str) and place.value.keys() <= {"from", "if_skipped"}:
        match draft.template(source.strip(), place["from"], needs_dependency="with").parts:
            case (Output() as output,):
                default = Constant(place["if_skipped"].value) if place.has("if_skipped") else None
                return Fallback(output, default)
    draft.report.error(
        place,
        "a map under `with` must be `{from: $node.output, if_skipped: <value>}`",
        "To pass an object, write it as JSON in a string.",
    )
    return Constant(None)
