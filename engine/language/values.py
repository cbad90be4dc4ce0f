"""What references resolve to, and how a value reads as text."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeAlias

from engine.language.references import Reference, Template

Json: TypeAlias = str | int | float | bool | list[Any] | dict[str, Any] | None


@dataclass(frozen=True, slots=True)
class LargeText:
    """Text that stays in a host file, so that passing it on costs no memory."""

    path: Path


Value: TypeAlias = Json | LargeText
Resolver: TypeAlias = Callable[[Reference], Value]


class BadValue(Exception):
    """A reference has no usable value. It fails the node that holds it, without a retry."""


def text_of(value: Value) -> str:
    """A string is itself; anything else is compact JSON as JavaScript writes it."""
    if isinstance(value, LargeText):
        return value.path.read_bytes().decode(errors="replace")
    return value if isinstance(value, str) else json_of(value)


def json_of(value: Json) -> str:
    if isinstance(value, float):
        return _number(value)
    if isinstance(value, list):
        return "[" + ",".join(map(json_of, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{json_of(k)}:{json_of(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _number(value: float) -> str:
    if not math.isfinite(value):
        return "null"
    if value == 0:
        return "0"
    return format(Decimal(repr(value)).normalize(), "f" if 1e-6 <= abs(value) < 1e21 else "e")


def render(template: Template, resolve: Resolver) -> str:
    return "".join(p if isinstance(p, str) else text_of(resolve(p)) for p in template.parts)
