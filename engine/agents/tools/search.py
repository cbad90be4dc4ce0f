"""The Glob and Grep tools, on git, find and GNU grep."""

import asyncio
import os
import posixpath
import re
from typing import Literal

from pydantic import Field

from engine.agents.tools.globs import matching
from engine.agents.tools.read import FilePath
from engine.agents.tools.tool import MOST_CHARACTERS, Bench, Input, Output, ToolFailed, define

_SECONDS = 60
_MOST_LISTING_BYTES = 50_000_000
_MOST_FILES = 200
_NOT_A_FOLDER = 20
# Each name comes behind a letter and a space, as `git ls-files -t` has it: R is a deleted file.
# A folder that git ignores or does not know is listed in full, since it was asked for by name.
_LIST = rf"""
[ -e "$1" ] || exit 1
[ -d "$1" ] || exit {_NOT_A_FOLDER}
cd "$1" 2>/dev/null || exit 1
git() {{ command git -c core.fsmonitor=false "$@" 2>/dev/null; }}
git check-ignore -q .
[ $? = 1 ] && git ls-files -ztcod --exclude-standard && exit
find . -name .git -prune -o ! -type d -printf '? %P\0' 2>/dev/null
exit 0
"""
# The first grep only checks the pattern, since xargs would hide its exit code.
_SEARCH = """
export LC_ALL=C
grep "$@" /dev/null >/dev/null; [ $? = 2 ] && exit 2
xargs -0r grep -sIH -d skip -D skip "$@" -- 2>/dev/null | cut -b 1-500 | head -c 2000000
exit 0
"""
_FIXED_FOLDERS = re.compile(r"[^*?\[{]*/")


class GlobInput(Input, frozen=True):
    pattern: str = Field(
        pattern=r"^[^\x00]+$", description="Such as `src/**/*.{ts,tsx}` or `**/test_*.py`."
    )
    path: FilePath = Field(".", description="The folder that the pattern starts from.")


class GrepInput(Input, frozen=True):
    pattern: str = Field(pattern=r"^[^\x00\n]+$", description="A Perl-style regular expression.")
    path: FilePath = Field(".", description="A file or a folder to search.")
    glob: str = Field("", description="Only files like `*.py` (at any depth) or `src/**/*.go`.")
    output_mode: Literal["content", "files_with_matches", "count"] = "content"
    ignore_case: bool = False
    context: int = Field(0, ge=0, le=100, description="Lines to show on each side of a match.")
    head_limit: int = Field(200, ge=1, description="The most lines to return.")


async def _glob(given: GlobInput, bench: Bench) -> Output:
    fixed = found[0] if (found := _FIXED_FOLDERS.match(given.pattern)) else ""
    folder = posixpath.join(given.path, fixed)
    files = await _files(folder, given.pattern.removeprefix(fixed) or "*", bench)
    if not files:
        deeper = "" if "**" in given.pattern else " Only `**/` reaches into subfolders."
        return Output(f"No files match.{deeper}")
    return Output(_first(files, _MOST_FILES, "Narrow the pattern or the path."))


async def _grep(given: GrepInput, bench: Bench) -> Output:
    pattern = given.glob if "/" in given.glob else f"**/{given.glob or '*'}"
    files = await _files(given.path, pattern, bench)
    flags = {"content": "-n", "files_with_matches": "-l", "count": "-c"}[given.output_mode]
    options = [flags + "i" * given.ignore_case, *[f"-C{given.context}"] * bool(given.context)]
    done = await bench.sandbox.capture(
        ["bash", "-c", _SEARCH, "bash", *options, "-P", "-e", given.pattern],
        stdin=os.fsencode("\0".join(files)),
        timeout=_SECONDS,
        limit=2_000_000,
    )
    text = done.output.decode(errors="replace")
    if done.exit.timed_out:
        raise ToolFailed(f"The search took over {_SECONDS} seconds. Narrow the path or the glob.")
    if done.exit.code:
        raise ToolFailed(f"{text.strip()}. Put a backslash before a literal ( ) [ ] {{ }} + * ?")
    lines = [line.removesuffix("\r") for line in text.split("\n") if line]
    if given.output_mode == "count":
        lines = [line for line in lines if not line.endswith(":0")]
    if not lines:
        return Output(f"No matches in {len(files):,} files.")
    return Output(_first(lines, given.head_limit, "Narrow the search, or list only the files."))


async def _files(path: str, pattern: str, bench: Bench) -> list[str]:
    """The files under `path` that match, named as Read takes them; or `path`, if it is a file."""
    place = posixpath.normpath(bench.locate(path))
    done = await bench.sandbox.capture(
        ["bash", "-c", _LIST, "bash", place], timeout=_SECONDS, limit=_MOST_LISTING_BYTES
    )
    if done.exit.code == _NOT_A_FOLDER:
        return [path]
    if done.exit.timed_out or done.size > _MOST_LISTING_BYTES:
        raise ToolFailed(f"{path} holds too many files. Name a folder inside it.")
    if done.exit.code:
        raise ToolFailed(f"{posixpath.normpath(path)} does not exist, or cannot be read.")
    prefix = posixpath.join(place, "").removeprefix(bench.sandbox.places.worktree + "/")

    def choose() -> list[str]:
        entries = os.fsdecode(done.output).split("\0")[:-1]
        names = {e[2:] for e in entries} - {e[2:] for e in entries if e.startswith("R")}
        return [prefix + name for name in sorted(matching(names, pattern))]

    return await asyncio.to_thread(choose)


def _first(lines: list[str], most: int, advice: str) -> str:
    text = "\n".join(lines[:most]).encode(errors="replace").decode()
    if len(text) > MOST_CHARACTERS:
        text = text[:MOST_CHARACTERS].rpartition("\n")[0]
    shown = text.count("\n") + 1
    if shown >= len(lines):
        return text
    return f"{text}\n[The first {shown:,} of at least {len(lines):,}. {advice}]"


GLOB = define(
    "Glob",
    "List files by name, sorted. `*` stays within one folder and `**` goes to any depth. Files "
    "that git ignores are left out, unless the path or the pattern starts with their folder.",
    GlobInput,
    _glob,
    subject="pattern",
    writes=False,
)
GREP = define(
    "Grep",
    "Search the contents of files, line by line. Gives `path:line:text` for each match, or only "
    "the paths, or a count for each file. Skips binary files, and files that git ignores unless "
    "the path names them or their folder.",
    GrepInput,
    _grep,
    subject="pattern",
    writes=False,
)
