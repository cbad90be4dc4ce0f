"""Runs a bash or script program in a sandbox, and keeps what it printed."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from engine.language.programs import Program
from engine.runtime.context import Context
from engine.store.blobs import Blobs, Stored
from engine.workspace.contract import Exit, Sandbox

_LINGER = 3  # seconds for a child, such as a `tee`, to finish printing after the program exits
_LOG_LIMIT = 4_000_000  # bytes kept of a log, from its end


@dataclass(frozen=True, slots=True)
class Ran:
    exit: Exit
    timeout: float
    stdout: Stored  # less one final newline
    log: Stored

    @property
    def ok(self) -> bool:
        return self.exit.code == 0 and not self.exit.timed_out

    @property
    def summary(self) -> str:
        if self.exit.timed_out:
            return f"timed out after {self.timeout:g} s"
        return f"exited with code {self.exit.code}"

    def explain(self, subject: str, blobs: Blobs, limit: int = 2000) -> str:
        """What happened, what the sandbox refused meanwhile, and the log's useful part."""
        log = blobs.excerpt(self.log, limit).strip()
        lines = [f"{subject} {self.summary}.", *self.exit.refusals]
        return "\n".join(lines) + (f"\n\n{log}" if log else "")


async def run(
    context: Context,
    program: Program,
    timeout: float,
    *,
    one_log: bool,
    sandbox: Sandbox | None = None,
) -> Ran:
    """With `one_log`, stdout goes to the log along with stderr."""
    sandbox = sandbox or await context.sandbox()
    log = context.run.scratch / secrets.token_hex(8)
    stdout = log if one_log else log.with_suffix(".out")
    blobs = context.run.blobs
    try:
        with context.site.workspace.stage() as stage:
            invocation = program.invocation(context.resolve, context.environment(), stage)
            await context.flush()  # that it began is on record before it can have any effect
            exit_ = await sandbox.run(
                invocation.argv,
                env=invocation.env,
                stdout=stdout,
                stderr=log,
                timeout=timeout,
                linger=_LINGER,
            )
        output = Stored() if one_log else await _store_output(blobs, stdout)
        return Ran(exit_, timeout, output, await _store_log(blobs, log))
    finally:
        log.unlink(missing_ok=True)
        stdout.unlink(missing_ok=True)


async def _store_output(blobs: Blobs, path: Path) -> Stored:
    if not (size := path.stat().st_size):
        return Stored()
    with path.open("rb") as file:
        final_newline = os.pread(file.fileno(), 1, size - 1) == b"\n"
        return await blobs.put_stream(file, size - final_newline)


async def _store_log(blobs: Blobs, path: Path) -> Stored:
    if not (size := path.stat().st_size):
        return Stored()
    with path.open("rb") as file:
        return await blobs.put_stream(file, size - file.seek(max(size - _LOG_LIMIT, 0)))
