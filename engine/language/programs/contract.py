"""What the rest of the engine knows of a program."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from engine.language.references import Reference
from engine.language.values import Resolver, Value


class UnsafeReference(Exception):
    """A reference stands where its value would become code."""

    def __init__(self, message: str, *, offset: int, fix: str) -> None:
        super().__init__(message)
        self.offset = offset  # in the program's text
        self.fix = fix


class Stage(Protocol):
    """Read-only files for one execution, under the paths that the program sees."""

    @property
    def sources(self) -> str:
        """The folder that holds the run's frozen sources, each under its key."""

    def put(self, value: Value) -> str:
        """Write the value's text to a file and return its path."""


@dataclass(frozen=True, slots=True)
class Invocation:
    argv: list[str]
    env: dict[str, str]


class Program(Protocol):
    @property
    def text(self) -> str:
        """The program as its author wrote it."""

    @property
    def references(self) -> tuple[Reference, ...]: ...

    def renamed(self, rename: Callable[[Reference], Reference]) -> "Program":
        """The same program with its references mapped, for an `include`."""

    def invocation(self, resolve: Resolver, env: Mapping[str, Value], stage: Stage) -> Invocation:
        """The command that runs the program with `env` set. Raises `BadValue`."""
