"""Checks a part of a file against a model, and words what is wrong for its author."""

import difflib
import re
from collections.abc import Callable, Collection, Mapping
from functools import cache, lru_cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from engine.language.document import Place
from engine.language.problems import did_you_mean
from engine.language.report import Report
from engine.language.values import json_of

Model = TypeVar("Model", bound=BaseModel)

_NEAR_MISS = 0.8  # the similarity from which an unknown key counts as a misspelling
_MAP = ("should be a map", "Write `key: value` lines, indented under it.")
_WORDING = {
    "string_type": ("should be text", "Put quotes around the value."),
    "bool_type": ("should be `true` or `false`", "Write it without quotes; `yes` is just text."),
    "int_type": ("should be a whole number", "Write a number, without quotes or a unit."),
    "float_type": ("should be a number", "Write a number, without quotes or a unit."),
    "list_type": ("should be a list", "Write it as `[first, second]`."),
    "dict_type": _MAP,
    "model_type": _MAP,
    "model_attributes_type": _MAP,
}
_WITHOUT_VALUE = {
    "missing": ("is missing", "Add it."),
    "no_value": ("has no value", "Give it one, or remove the key."),
    "string_too_short": ("is blank", "Give it some text."),
    "too_short": ("is empty", "Give it at least one entry."),
    "extra_forbidden": ("is not a known key", "Remove it."),
}


@cache
def keys_of(model: type[BaseModel]) -> Mapping[str, str]:
    """The model's field names, by the key that users write."""
    return {field.alias or name: name for name, field in model.model_fields.items()}


def validated(
    model: type[Model],
    place: Place,
    report: Report,
    *,
    what: str,
    also: Collection[str] = (),
    forgiven: Callable[[str], bool] = lambda key: False,
) -> tuple[Model | None, set[str]]:
    """The value as a model, without its bad keys, and those keys. None if they are vital.

    Keys in `also` are known, but not to the model. A `forgiven` key's errors are only warnings.
    """
    bad: set[str] = set()

    def check_keys(section: type[BaseModel], data: dict[str, Any]) -> None:
        top = data is place.value
        if not data.keys() <= keys_of(section).keys():
            known = (*keys_of(section), *(also if top else ()))
            meant = unknown_keys(Place(place.document, data, place.span), known, report)
            bad.update(meant if top else ())

    try:
        return model.model_validate(place.value, context=check_keys), bad
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    misspelt = set(bad)
    for error in errors:
        key = str(error["loc"][0]) if error["loc"] else ""
        bad.add(key)
        if not (forgiven(key) or key in misspelt):
            report.error(*explain(error, place, what))
        elif forgiven(key) and report.takes_warnings:
            where, message, fix = explain(error, place, what)
            report.warn(where, f"{message}; it is ignored", fix)
    if not isinstance(place.value, dict):
        return None, bad
    try:
        return model.model_validate({k: v for k, v in place.value.items() if k not in bad}), bad
    except ValidationError:
        return None, bad


def unknown_keys(place: Place, known: tuple[str, ...], report: Report) -> list[str]:
    """Reports the map's unknown keys. Returns the known keys that were misspelt."""
    misspelt = []
    for key in place.value:
        if key in known:
            continue
        meant = _near_miss(key[:100], known)
        if meant and meant not in place.value:
            report.error(place[key], f"unknown key `{key}`", f"Did you mean `{meant}`?")
            misspelt.append(meant)
        else:
            fix = "Remove it, unless another tool reads it."
            report.warn(place[key], f"unknown key `{key}` is ignored", fix)
    return misspelt


@lru_cache(maxsize=256)
def _near_miss(key: str, known: tuple[str, ...]) -> str | None:
    by_letters = {_letters(name): name for name in known}
    letters = _letters(key)
    matches = difflib.get_close_matches(letters, by_letters, 1, _NEAR_MISS)
    # In a short word, two swapped letters weigh too much for the ratio.
    matches += [name for name in by_letters if sorted(name) == sorted(letters)]
    return by_letters[matches[0]] if matches else None


def _letters(key: str) -> str:
    return re.sub(r"[-_\s]", "", key).casefold()


def explain(error: ErrorDetails, place: Place, what: str) -> tuple[Place, str, str]:
    """Where a pydantic error stands in the file, what it says and how to mend it."""
    path = ""
    for step in error["loc"]:
        if place.has(step) or (error["type"] == "missing" and step == error["loc"][-1]):
            place = place[step]
            path += f"[{step}]" if isinstance(step, int) else f".{step}"
    subject = f"`{path.removeprefix('.')}`" if path else what
    if error["loc"][-1:] == ("[key]",):
        subject = f"the key {subject}"
    if error["type"] in _WITHOUT_VALUE:
        claim, fix = _WITHOUT_VALUE[error["type"]]
        return place, f"{subject} {claim}", fix
    if error["type"] == "value_error":
        return place, f"{subject}: {error['msg'].removeprefix('Value error, ')}", "Correct it."
    claim, fix = _WORDING.get(error["type"]) or _own_words(error)
    return place, f"{subject} {claim}, not {_short(error['input'])}", fix


def _own_words(error: ErrorDetails) -> tuple[str, str]:
    claim = error["msg"].removeprefix("Input ").replace("'", "`")
    fix = "Change the value."
    if isinstance(error["input"], str):
        fix = did_you_mean(error["input"], re.findall(r"`([\w-]+)`", claim), fix)
    return claim, fix


def _short(value: Any) -> str:
    if isinstance(value, dict | list):
        return "this map" if isinstance(value, dict) else "this list"
    text = json_of(value)
    return text if len(text) <= 40 else text[:40] + "…"
