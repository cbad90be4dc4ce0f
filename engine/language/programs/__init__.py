"""Bash and script text in which every reference is data.

At load each reference is rewritten into code that reads a private variable. At invocation the
values travel beside the source, in the environment or by file, and never in it.
"""

from collections.abc import Sequence
from typing import Literal

from engine.language.programs.bash_rewrite import rewrite_bash
from engine.language.programs.contract import Invocation, Program, Stage, UnsafeReference
from engine.language.programs.launchers import Bash

__all__ = [
    "Invocation",
    "Program",
    "Stage",
    "UnsafeReference",
    "bash",
    "inline_script",
    "named_script",
]


def bash(text: str) -> Program:
    """Raises `UnsafeReference`."""
    return rewrite_bash(text).compiled(Bash())


def inline_script(text: str, runtime: Literal["bun", "uv"], deps: Sequence[str]) -> Program:
    """Raises `UnsafeReference`."""
    raise NotImplementedError


def named_script(source_key: str, deps: Sequence[str]) -> Program:
    """A frozen file, run without substitution. Its extension picks the runtime."""
    raise NotImplementedError
