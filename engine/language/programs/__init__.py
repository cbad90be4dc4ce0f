"""Bash and script text in which every reference is data.

At load each reference is rewritten into code that reads a private variable. At invocation the
values travel beside the source, in the environment or by file, and never in it.
"""

from collections.abc import Sequence
from typing import Literal

from engine.language.programs.bash_rewrite import rewrite_bash
from engine.language.programs.compiled import Compiled
from engine.language.programs.contract import Invocation, Program, Stage, UnsafeReference
from engine.language.programs.launchers import Bash, Bun, Uv
from engine.language.programs.script_rewrite import rewrite_python, rewrite_typescript

__all__ = [
    "Invocation",
    "Program",
    "Stage",
    "UnsafeReference",
    "bash",
    "inline_script",
    "named_script",
]


def bash(text: str, in_rows: bool = False) -> Program:
    """Raises `UnsafeReference`."""
    return rewrite_bash(text, in_rows).compiled(Bash())


def inline_script(
    text: str, runtime: Literal["bun", "uv"], deps: Sequence[str], in_rows: bool = False
) -> Program:
    """Raises `UnsafeReference`."""
    if runtime == "bun":
        return rewrite_typescript(text, in_rows).compiled(Bun())
    return rewrite_python(text, in_rows).compiled(Uv(tuple(deps)))


def named_script(source_key: str, deps: Sequence[str]) -> Program:
    """A frozen file, run without substitution. Its extension picks the runtime."""
    launcher = Uv(tuple(deps), source_key) if source_key.endswith(".py") else Bun(source_key)
    return Compiled(text=source_key, source="", launcher=launcher)
