"""What the rest of the engine knows of a sandbox."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


class SandboxUnavailable(Exception):
    """The sandbox cannot start, or has died. The message says how to fix it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Places:
    """Folders under the names that a sandboxed process sees."""

    worktree: str
    artifacts: str
    state: str
    logs: str
    home: str
    tmp: str
    sources: str  # read-only


@dataclass(frozen=True, slots=True, kw_only=True)
class Exit:
    code: int  # 128 + N after signal N; 127 if the program is missing
    timed_out: bool = False
    # What the sandbox refused meanwhile, each a sentence that says what to add to allow it.
    refusals: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Captured:
    exit: Exit
    output: bytes  # stdout and stderr, interleaved; past the limit, its start and its end
    size: int  # of the whole output


@dataclass(frozen=True, slots=True)
class Checkpoint:
    commit: str  # HEAD, or a child of HEAD that holds the uncommitted work
    tree: str
    artifacts: str  # a tree
    # Paths with work that is on disk but that a tree cannot hold, such as edits in a submodule.
    unsaved: tuple[str, ...] = field(default=(), compare=False)


class Sandbox(Protocol):
    """Paths given as `str` are the sandbox's; paths given as `Path` are the host's."""

    @property
    def places(self) -> Places: ...

    async def run(
        self,
        argv: Sequence[str],
        *,
        stdout: Path,
        stderr: Path,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        linger: float = 0,
    ) -> Exit:
        """Run in the worktree with stdin closed. `stdout` and `stderr` may be one file.

        A timeout, or cancelling the call, ends the command's whole process tree. What it leaves
        in the background lives on until the workspace closes, and its output is kept for `linger`
        seconds after the command's exit.
        """

    async def capture(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        limit: int = 1_000_000,
    ) -> Captured:
        """`run`, with the output in memory."""

    async def read(self, path: str, *, limit: int) -> bytes:
        """At most `limit` bytes of a regular file. Raises `OSError` as `open` would."""

    async def write(self, path: str, data: bytes) -> None:
        """Create or replace a file, making its folders. Raises `OSError` as `open` would."""
