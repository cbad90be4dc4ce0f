"""Rules for a value that stands where not every text is harmless."""

import re
from dataclasses import dataclass

from engine.language.values import BadValue, LargeText, Value, text_of

_INTEGER = r"\s*[+-]?[0-9]+\s*"
_ARITHMETIC = "is used in shell arithmetic, so it must be an integer"


@dataclass(frozen=True, slots=True)
class Rule:
    pattern: str
    demand: str

    def enforce(self, value: Value, label: str, line: int) -> None:
        if isinstance(value, LargeText):
            found = "a large text"
        elif re.fullmatch(self.pattern, text := text_of(value), re.ASCII):
            return
        else:
            found = repr(text[:60]) + "..." * (len(text) > 60)
        raise BadValue(f"{label} is {found}, but on line {line} it {self.demand}.")


INTEGER = Rule(_INTEGER, _ARITHMETIC)
# A shell variable may be empty: arithmetic reads that as 0, and `${n:-1}` replaces it.
INTEGER_OR_EMPTY = Rule(f"(?:{_INTEGER})?", _ARITHMETIC)
BOOLEAN = Rule("true|false", "is run as a command, so it must be `true` or `false`")
PLAIN = Rule(
    r"[\w.,:/@+-]*",
    "is part of another program's code, so it may hold only letters, digits and _.,:/@+- "
    "(pass it to that program as an argument or in the environment instead)",
)
