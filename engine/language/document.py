"""A user's file, and places in it that a message can point to."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from engine.language.problems import Problem

_LONGEST_QUOTE = 200


class Span(NamedTuple):
    """Counted from 0, as the YAML parser counts."""

    line: int
    column: int
    last_line: int


def decode(raw: bytes) -> str:
    """The text of a file, without its byte-order mark and with plain line ends."""
    return io.TextIOWrapper(io.BytesIO(raw), json.detect_encoding(raw), errors="replace").read()


@dataclass(eq=False)
class Document:
    path: str
    raw: bytes
    data: Any = None
    problems: list[Problem] = field(default_factory=list)
    readable: bool = True
    # Where each entry of each list and map in `data` stands, by the container's `id`.
    spans: dict[int, dict[Any, Span]] = field(default_factory=dict)
    containers: list[Any] = field(default_factory=list)  # kept alive, so that no `id` is reused

    @cached_property
    def lines(self) -> list[str]:
        return decode(self.raw).split("\n")

    @property
    def root(self) -> "Place":
        first = next(iter(self.spans.get(id(self.data), {}).values()), None)
        return Place(self, self.data, first or Span(0, 0, len(self.raw)))


@dataclass(frozen=True, slots=True, eq=False)
class Place:
    document: Document
    value: Any
    span: Span

    def __getitem__(self, key: str | int) -> "Place":
        """The place of an entry. A missing entry has no value, and points at its parent."""
        span = self.document.spans.get(id(self.value), {}).get(key)
        if span is None:
            return Place(self.document, None, self.span)
        return Place(self.document, self.value[key], span)

    def has(self, key: str | int) -> bool:
        return key in self.document.spans.get(id(self.value), ())

    def items(self) -> Mapping[Any, "Place"]:
        """The entries of a list or map; nothing for a scalar."""
        return {key: self[key] for key in self.document.spans.get(id(self.value), ())}

    def problem(
        self,
        message: str,
        fix: str,
        *,
        near: str = "",
        severity: Literal["error", "warning"] = "error",
    ) -> Problem:
        """`near` picks the line within a text of several lines."""
        line, column = self._find(near)
        lines = self.document.lines
        text = lines[line] if line < len(lines) else ""
        start = max(0, column - _LONGEST_QUOTE // 2) if len(text) > _LONGEST_QUOTE else 0
        return Problem(
            severity=severity,
            path=self.document.path,
            line=line + 1,
            column=column + 1,
            message=message,
            text=text[start : start + _LONGEST_QUOTE],
            fix=fix,
        )

    def _find(self, near: str) -> tuple[int, int]:
        first, column, last = self.span
        if near:
            for line, text in enumerate(self.document.lines[first : last + 1], first):
                if near in text:
                    return line, text.index(near)
        return first, column
