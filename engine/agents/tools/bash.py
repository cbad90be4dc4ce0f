"""The Bash tool."""

import re

from pydantic import Field

from engine.agents.tools.tool import Bench, Input, Output, define, scratch_path, shorten

_DEFAULT_MS = 300_000
_LONGEST_MS = 1_800_000
_MOST_BYTES = 4_000_000
# The command arrives on stdin, because one argument can hold only 128 KiB.
_FOREGROUND = 'eval "$(cat)" </dev/null'
_BACKGROUND = """
__command=$(cat) __log=$1; shift; : >"$__log" || exit; set -m
{ set +m; (eval "$__command"); echo "[exit code $?]"; } >>"$__log" 2>&1 </dev/null &
echo $!
"""
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_UNATTENDED = {"GIT_EDITOR": "true", "PAGER": "cat"}


class BashInput(Input, frozen=True):
    command: str = Field(min_length=1)
    timeout: int = Field(_DEFAULT_MS, ge=1, description=f"Milliseconds, at most {_LONGEST_MS}.")
    run_in_background: bool = Field(
        False, description="Return at once, with the output going to a file. For servers."
    )
    description: str = Field("", description="What the command is for, in a few words.")


async def _bash(given: BashInput, bench: Bench) -> Output:
    log = scratch_path(bench.sandbox, "background")
    script = [_BACKGROUND, "bash", log] if given.run_in_background else [_FOREGROUND]
    seconds = min(given.timeout, _LONGEST_MS) / 1000
    done = await bench.sandbox.capture(
        ["bash", "-c", *script],
        stdin=given.command.encode(errors="replace"),
        env={**_UNATTENDED, **bench.env},
        timeout=seconds,
        limit=_MOST_BYTES,
    )
    text = _COLOURS.sub("", done.output.decode(errors="replace")).rstrip()
    failed = done.exit.timed_out or done.exit.code != 0
    if given.run_in_background and not failed:
        return Output(
            f"Started. Its output goes to {log}, which ends with the exit code once it is over. "
            f"To stop it: kill -- -{text}"
        )
    lines = [await shorten(text, bench)]
    if done.size > _MOST_BYTES:
        lines.append(f"[Of {done.size:,} bytes of output, only the start and end were kept.]")
    if done.exit.timed_out:
        lines.append(
            f"[Stopped after {seconds:g} seconds. If it needs longer, raise timeout; if it never "
            "ends by itself, set run_in_background.]"
        )
    elif failed:
        lines.append(f"[exit code {done.exit.code}]")
    lines += [f"[Sandbox: {refusal}]" for refusal in done.exit.refusals]
    return Output("\n".join(filter(None, lines)), failed)


BASH = define(
    "Bash",
    "Run a bash command and get its output, stderr included, and its exit code if that is not 0. "
    "Each call is a new shell in the repository's root: `cd` and variables do not carry over. "
    "There is no terminal and no input, so use non-interactive flags. Long output is cut to its "
    "start and end and saved in a file, so there is no need to pipe it through head or tail. "
    "Prefer the file tools, where you have them, for reading, searching and editing.",
    BashInput,
    _bash,
    subject="command",
    writes=True,
)
