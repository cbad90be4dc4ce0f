"""References to values (`$plan.output`, `$INPUTS.x`, `$ARGUMENTS`) and the text that holds them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

NAME = r"[A-Za-z_][A-Za-z0-9_-]*"
CONTEXT_VARIABLES = ("CONTEXT", "EXTERNAL_CONTEXT", "ISSUE_CONTEXT")
VARIABLES = (
    "WORKFLOW_ID",
    "ARTIFACTS_DIR",
    "STATE_DIR",
    "BASE_BRANCH",
    "DOCS_DIR",
    "ARGUMENTS",
    "USER_MESSAGE",
    "LOOP_USER_INPUT",
    "LOOP_PREV_OUTPUT",
    "REJECTION_REASON",
)

_REFERENCE = re.compile(
    rf"""\$(?:
        INPUTS\.(?P<input>{NAME})
      | (?P<previous>LOOP_PREV\.)?(?P<node>{NAME})\.output(?P<fields>(?:\.[A-Za-z_]\w*)*)
      | (?P<variable>{"|".join(VARIABLES)}|(?:{"|".join(CONTEXT_VARIABLES)})\b)
    )""",
    re.VERBOSE | re.ASCII,
)
# Only in a `for_each`: elsewhere `$ITEM` is free to be a shell variable.
ITEM_KEY = "_KEY"
_IN_ROWS = re.compile(
    _REFERENCE.pattern + rf"|\$ITEM(?P<item>{ITEM_KEY}(?![A-Za-z0-9])|\b(?u:\.[\w-]+)*)",
    _REFERENCE.flags,
)


@dataclass(frozen=True, slots=True)
class Output:
    """`$node.output.a.b`; with `previous`, `$LOOP_PREV.node.output.a.b`."""

    node: str
    fields: tuple[str, ...] = ()
    previous: bool = False

    def __str__(self) -> str:
        prefix = "$LOOP_PREV." if self.previous else "$"
        return prefix + ".".join((self.node, "output", *self.fields))


@dataclass(frozen=True, slots=True)
class Input:
    name: str

    def __str__(self) -> str:
        return f"$INPUTS.{self.name}"


@dataclass(frozen=True, slots=True)
class Variable:
    name: str

    def __str__(self) -> str:
        return f"${self.name}"


@dataclass(frozen=True, slots=True)
class Item:
    """`$ITEM` and what follows it. Where a column's name ends is known only at run time."""

    rest: str = ""  # such as `.name`, or ITEM_KEY

    def __str__(self) -> str:
        return f"$ITEM{self.rest}"


Reference = Output | Input | Variable | Item


@dataclass(frozen=True, slots=True)
class Template:
    """Text split once, at load, so that an inserted value is never scanned again."""

    parts: tuple[str | Reference, ...]

    @classmethod
    def parse(cls, text: str, *, in_rows: bool = False) -> "Template":
        parts: list[str | Reference] = []
        position = 0
        for start, end, reference in scan(text, in_rows=in_rows):
            parts += [text[position:start], reference]
            position = end
        parts.append(text[position:])
        return cls(tuple(part for part in parts if part != ""))

    @property
    def references(self) -> tuple[Reference, ...]:
        return tuple(part for part in self.parts if not isinstance(part, str))

    def __str__(self) -> str:
        return "".join(map(str, self.parts))


def scan(text: str, *, in_rows: bool = False) -> Iterator[tuple[int, int, Reference]]:
    """Each reference in `text`, with its start and end."""
    for match in (_IN_ROWS if in_rows else _REFERENCE).finditer(text):
        reference: Reference
        if match["input"]:
            reference = Input(match["input"])
        elif match["node"]:
            fields = tuple(match["fields"].split(".")[1:])
            reference = Output(match["node"], fields, bool(match["previous"]))
        elif match["variable"]:
            reference = Variable(match["variable"])
        else:
            reference = Item(match["item"])
        yield match.start(), match.end(), reference


def input_variable(name: str) -> str:
    """The environment variable that carries an input."""
    return "INPUTS_" + name.upper().replace("-", "_")
