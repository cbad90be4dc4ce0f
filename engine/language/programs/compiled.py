"""A program after rewriting, and the record of the rewrite that makes one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from engine.language.programs.contract import Invocation, Stage
from engine.language.programs.guards import Rule
from engine.language.programs.transport import PRIVATE, Cargo
from engine.language.references import Reference, Variable, scan
from engine.language.values import Resolver, Value

# The variables that also work inside literal text. The others are only in the environment.
PASTED = ("WORKFLOW_ID", "ARTIFACTS_DIR", "STATE_DIR", "BASE_BRANCH", "DOCS_DIR")
BASE_BRANCH = Variable("BASE_BRANCH")

Subject = Reference | str  # a string names an environment variable


class Launcher(Protocol):
    def command(self, source: str, cargo: Cargo, stage: Stage) -> list[str]: ...


@dataclass(frozen=True, slots=True)
class Guard:
    subject: Subject
    rule: Rule
    line: int


@dataclass(frozen=True, slots=True)
class Compiled:
    text: str
    source: str
    launcher: Launcher
    slots: tuple[Reference, ...] = ()  # the source reads slot N from the variable PRIVATE + N
    guards: tuple[Guard, ...] = ()

    @property
    def references(self) -> tuple[Reference, ...]:
        return tuple(dict.fromkeys(self.slots))

    def renamed(self, rename: Callable[[Reference], Reference]) -> "Compiled":
        guards = tuple(
            guard
            if isinstance(guard.subject, str)
            else replace(guard, subject=rename(guard.subject))
            for guard in self.guards
        )
        return replace(self, slots=tuple(map(rename, self.slots)), guards=guards)

    def invocation(self, resolve: Resolver, env: Mapping[str, Value], stage: Stage) -> Invocation:
        values = {reference: resolve(reference) for reference in self.references}
        for guard in self.guards:
            if isinstance(guard.subject, str):
                guard.rule.enforce(env.get(guard.subject, ""), f"${guard.subject}", guard.line)
            else:
                guard.rule.enforce(values[guard.subject], str(guard.subject), guard.line)
        cargo = Cargo(stage)
        cargo.add_environment(env)
        for number, reference in enumerate(self.slots):
            cargo.add(f"{PRIVATE}{number}", values[reference], str(reference))
        return Invocation(self.launcher.command(self.source, cargo, stage), cargo.env)


class Rewrite:
    """Edits to a text, none of which adds or removes a line."""

    def __init__(self, text: str, in_rows: bool) -> None:
        self.text = text
        self.found = list(scan(text, in_rows=in_rows))
        self._edits: dict[tuple[int, int], str] = {}
        self._slots: dict[Reference, int] = {}
        self._guards: dict[tuple[Subject, Rule], Guard] = {}

    def slot(self, reference: Reference) -> int:
        return self._slots.setdefault(reference, len(self._slots))

    def replace(self, start: int, end: int, new: str) -> None:
        self._edits[start, end] = new

    def guard(self, subject: Subject, rule: Rule, offset: int) -> None:
        if (subject, rule) not in self._guards:
            self._guards[subject, rule] = Guard(subject, rule, self.text.count("\n", 0, offset) + 1)

    def compiled(self, launcher: Launcher) -> Compiled:
        pieces, position = [], 0
        for (start, end), new in sorted(self._edits.items()):
            if start >= position:  # of two edits that overlap, the first wins
                pieces += [self.text[position:start], new]
                position = end
        source = "".join(pieces) + self.text[position:]
        guards = tuple(self._guards.values())
        return Compiled(self.text, source, launcher, tuple(self._slots), guards)


def run_before(text: str, offset: int, character: str) -> int:
    """How many times `character` repeats just before `offset`."""
    start = offset
    while start and text[start - 1] == character:
        start -= 1
    return offset - start


def escaped(text: str, offset: int) -> bool:
    return run_before(text, offset, "\\") % 2 == 1
