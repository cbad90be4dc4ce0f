"""The `when` language: comparisons joined by `&&` and `||`."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

from engine.language.references import NAME, Input, Output, Reference, Template
from engine.language.values import Resolver, render, text_of

_REFERENCE = re.compile(rf"\s*\$({NAME})((?:\.{NAME})+)", re.ASCII)
_OPERATOR = re.compile(r"\s*(==|!=|<=|>=|<|>)(?!=)")
_LITERAL = re.compile(r"\s*(?:'([^']*)'|(-?\d+(?:\.\d+)?|true|false)(?![\w.]))", re.ASCII)
_JOINER = re.compile(r"\s*(&&|\|\||\Z)")
_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class MalformedCondition(Exception):
    def __init__(self, message: str, *, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


@dataclass(frozen=True, slots=True)
class Comparison:
    left: Reference
    operator: str
    right: Template

    def holds(self, resolve: Resolver) -> bool:
        left, right = text_of(resolve(self.left)), render(self.right, resolve)
        if self.operator in ("==", "!="):
            return (left == right) == (self.operator == "==")
        if not (_NUMBER.fullmatch(left.strip()) and _NUMBER.fullmatch(right.strip())):
            return False
        return bool(_ORDERINGS[self.operator](float(left), float(right)))


@dataclass(frozen=True, slots=True)
class Condition:
    source: str
    clauses: tuple[tuple[Comparison, ...], ...]  # holds if all comparisons of any clause hold

    @classmethod
    def parse(cls, source: str) -> "Condition":
        """Raises `MalformedCondition`."""
        clauses: list[list[Comparison]] = [[]]
        position = 0
        while True:
            comparison, position = _comparison(source, position)
            clauses[-1].append(comparison)
            joiner = _expect(
                _JOINER, source, position, "`&&` or `||`", "Join comparisons with `&&` or `||`."
            )
            if not joiner[1]:
                return cls(source, tuple(map(tuple, clauses)))
            if joiner[1] == "||":
                clauses.append([])
            position = joiner.end()

    @property
    def references(self) -> tuple[Reference, ...]:
        return tuple(
            reference
            for clause in self.clauses
            for comparison in clause
            for reference in (comparison.left, *comparison.right.references)
        )

    def holds(self, resolve: Resolver) -> bool:
        """Short-circuits from left to right. Raises `BadValue`."""
        return any(all(each.holds(resolve) for each in clause) for clause in self.clauses)

    def renamed(self, rename: Callable[[Reference], Reference]) -> "Condition":
        def mapped(old: Comparison) -> Comparison:
            parts = tuple(p if isinstance(p, str) else rename(p) for p in old.right.parts)
            return Comparison(rename(old.left), old.operator, Template(parts))

        return Condition(self.source, tuple(tuple(map(mapped, each)) for each in self.clauses))

    def __str__(self) -> str:
        return self.source


def _comparison(source: str, position: int) -> tuple[Comparison, int]:
    left = _expect(
        _REFERENCE,
        source,
        position,
        "a reference",
        "Start each comparison with `$node.output`, `$node.output.field` or `$INPUTS.name`. "
        "There are no parentheses and no `!`; `&&` binds more tightly than `||`.",
    )
    sign = _expect(
        _OPERATOR,
        source,
        left.end(),
        "one of ==, !=, <, <=, >, >=",
        f"Compare the value, as in `{left[0].strip()} == 'yes'`.",
    )
    right = _expect(
        _LITERAL,
        source,
        sign.end(),
        "a value",
        "Write text in single quotes ('yes'), or a number, `true` or `false`.",
    )
    reference = _reference(left[1], left[2].split(".")[1:])
    return Comparison(reference, sign[1], _literal(right[2] or right[1])), right.end()


def _expect(
    pattern: re.Pattern[str], source: str, position: int, wanted: str, fix: str
) -> re.Match[str]:
    if match := pattern.match(source, position):
        return match
    rest = source[position:].strip()
    found = f"`{rest[:40]}`" if rest else "the end of the condition"
    raise MalformedCondition(f"expected {wanted}, found {found}", fix=fix)


def _reference(name: str, path: list[str]) -> Reference:
    if name == "INPUTS" and len(path) == 1:
        return Input(path[0])
    if name not in ("INPUTS", "LOOP_PREV"):
        if path[0] == "output":
            return Output(name, tuple(path[1:]))
        if len(path) == 1:
            return Output(name, (path[0],))
    raise MalformedCondition(
        f"a condition cannot read `${'.'.join((name, *path))}`",
        fix="Use `$node.output`, `$node.output.field`, `$node.field` or `$INPUTS.name`.",
    )


def _literal(text: str) -> Template:
    """Of all references, only `$INPUTS.name` is replaced inside a literal."""
    parts = Template.parse(text).parts
    return Template(tuple(part if isinstance(part, Input) else str(part) for part in parts))
