"""Gathers the problems of one load, so that the user sees them all at once."""

from collections import Counter
from collections.abc import Iterable

from engine.language import limits
from engine.language.document import Place
from engine.language.problems import Invalid, Problem


class Report:
    """Raises `Invalid` as soon as going on is pointless: too many errors, or past a limit."""

    def __init__(self) -> None:
        # Dicts keep the order and drop repeats, as from a file that is included twice.
        self._errors: dict[Problem, None] = {}
        self._warnings: dict[Problem, None] = {}
        self._spent: Counter[str] = Counter()

    @property
    def errors(self) -> list[Problem]:
        return _in_order(self._errors)

    @property
    def warnings(self) -> list[Problem]:
        return _in_order(self._warnings)

    @property
    def takes_warnings(self) -> bool:
        return len(self._warnings) < limits.PROBLEMS

    def error(self, place: Place, message: str, fix: str, *, near: str = "") -> None:
        self.add([place.problem(message, fix, near=near)])

    def warn(self, place: Place, message: str, fix: str, *, near: str = "") -> None:
        if self.takes_warnings:
            self.add([place.problem(message, fix, near=near, severity="warning")])

    def add(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            (self._errors if problem.severity == "error" else self._warnings)[problem] = None
            if len(self._errors) >= limits.PROBLEMS:
                message = f"stopped after {limits.PROBLEMS} errors"
                self._stop(Problem(path=problem.path, message=message, fix="Mend these first."))

    def spend(self, what: str, amount: int, place: Place) -> None:
        self._spent[what] += amount
        most, unit = limits.EXPANDED[what]
        if self._spent[what] > most:
            message = f"the workflow expands to more than {most:,} {unit}"
            self._stop(place.problem(message, "Repeat work with `fan_out` or a loop instead."))

    def _stop(self, reason: Problem) -> None:
        self._errors[reason] = None
        raise Invalid(self.errors)


def _in_order(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda each: (each.path, not each.line, each.line, each.column))
