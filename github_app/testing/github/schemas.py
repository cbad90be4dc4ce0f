"""Request bodies, held to GitHub's OpenAPI description and to the limits that it leaves out."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from githubkit_schemas.latest import models
from pydantic import ValidationError

from github_app.testing.github.errors import Violation

_MAX_BYTES = {
    "body": 65_536,
    "summary": 65_535,
    "text": 65_535,
    "message": 65_536,
    "raw_details": 65_536,
}
_MAX_TITLE_CHARACTERS = 255
# githubkit lets every optional field be null; GitHub allows it only in these.
_NULLABLE = {"milestone", "sha", "type"}


def check(body: Any, choices: Sequence[str]) -> None:
    """Refuse a body that fits none of the named githubkit models."""
    problems = min((_problems(body, name) for name in choices), key=len)
    if problems:
        raise Violation(422, "Invalid request", "; ".join(problems))
    check_values(body)


def check_values(body: Any) -> None:
    for key, value in _fields(body):
        if problem := _value_problem(key, value):
            raise Violation(422, "Validation Failed", f"{key} {problem}")


def _problems(body: Any, model: str) -> list[str]:
    try:
        getattr(models, model).model_validate_json(json.dumps(body), strict=True, extra="forbid")
    except ValidationError as error:
        return [
            f"{'.'.join(str(part) for part in e['loc'] if '[' not in str(part))}: {e['msg']}"
            for e in error.errors()
            if "UNSET" not in e["msg"]
        ] or [str(error)]
    return []


def _fields(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _fields(item)


def _value_problem(key: str, value: Any) -> str | None:
    if value is None and key not in _NULLABLE:
        return "may be left out, but may not be null"
    if not isinstance(value, str):
        return None
    if key == "title" and len(value) > _MAX_TITLE_CHARACTERS:
        return f"is too long (maximum is {_MAX_TITLE_CHARACTERS} characters)"
    if key in _MAX_BYTES and len(value.encode()) > _MAX_BYTES[key]:
        return f"is too long (maximum is {_MAX_BYTES[key]} bytes)"
    return None


def check_filled(name: str, text: str | None) -> str:
    if not text or text.isspace():
        raise Violation(422, "Validation Failed", f"{name} cannot be blank")
    return text
