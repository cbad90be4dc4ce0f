"""What is wrong with a user's file, where, and how to mend it."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Literal

_MOST_CANDIDATES = 500  # comparing is slow, and a generated workflow can have thousands of ids


@dataclass(frozen=True, slots=True, kw_only=True)
class Problem:
    severity: Literal["error", "warning"] = "error"
    path: str
    line: int = 0  # from 1; 0 if the problem has no line
    column: int = 0
    message: str
    text: str = ""  # the offending source line
    fix: str = ""

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        label = "warning: " if self.severity == "warning" else ""
        lines = [f"{place}: {label}{self.message}"]
        if self.text:
            lines.append(f"    {self.text.strip()}")
        if self.fix:
            lines.append(f"  {self.fix}")
        return "\n".join(lines)


class Invalid(Exception):
    """Nothing may run. `problems` holds every error that was found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class UnknownWorkflow(Invalid):
    def __init__(self, problems: Iterable[Problem], suggestions: Iterable[str] = ()) -> None:
        super().__init__(problems)
        self.suggestions = list(suggestions)


def closest(word: str, known: Iterable[str]) -> list[str]:
    """The known names that `word` most resembles, best first."""
    return list(_closest(word[:100].casefold(), tuple(islice(known, _MOST_CANDIDATES))))


@lru_cache(maxsize=64)  # many nodes may share a command file, and so its mistakes
def _closest(word: str, known: tuple[str, ...]) -> list[str]:
    by_folded = {name.casefold(): name for name in known}
    return [by_folded[name] for name in difflib.get_close_matches(word, by_folded)]


def did_you_mean(word: str, known: Iterable[str], otherwise: str) -> str:
    matches = closest(word, known)
    return f"Did you mean `{matches[0]}`?" if matches else otherwise


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
