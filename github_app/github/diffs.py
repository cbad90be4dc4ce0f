"""A pull request's diff, from git: GitHub's API stops at 3,000 files and drops large patches."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from engine.workspace.git import EMPTY_TREE
from engine.workspace.mirror import Mirror

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_KINDS = {"A": "added", "D": "deleted", "M": "changed", "T": "changed in type"}
_GENERATED = re.compile(r"(\.lock|-lock\.(json|yaml)|^go\.sum|\.min\.(js|css)|\.map|\.snap)$")
_ROOM = 200_000  # characters of a prompt


class Line(NamedTuple):
    sign: str  # `+`, `-`, a space, or `@` where a hunk starts
    number: int  # in the old file for `-`, and otherwise in the new one
    text: str


@dataclass(frozen=True, slots=True)
class FileDiff:
    path: str
    kind: str
    patch: str

    def lines(self) -> Iterator[Line]:
        old = new = 0
        for row in self.patch.split("\n"):
            sign, content = row[:1], row[1:].removesuffix("\r")
            if hunk := _HUNK.match(row):
                old, new = int(hunk[1]), int(hunk[2])
                yield Line("@", 0, row)
            elif (old or new) and sign in ("+", "-", " "):
                yield Line(sign, old if sign == "-" else new, content)
                old, new = old + (sign != "+"), new + (sign != "-")

    def numbered(self) -> str:
        rows = [
            line.text if line.sign == "@" else f"{line.number} {line.sign}{line.text}"
            for line in self.lines()
        ]
        return "\n".join([f"=== {self.path} ({self.kind})", *(rows or ["(no lines to show)"])])


@dataclass(frozen=True, slots=True)
class Diff:
    files: dict[str, FileDiff]
    text: str  # as much as a prompt has room for
    left_out: list[str]


async def read(mirror: Mirror, base: str, head: str) -> Diff:
    """What `head` has changed since it left `base`."""
    fork = await mirror.git("merge-base", base, head)
    start = EMPTY_TREE if fork.code == 1 else fork.line()  # 1: the histories are unrelated
    command = ("diff-tree", "-r", "-M", start, head)
    listing, patch = await asyncio.gather(
        mirror.git(*command, "-z", "--name-status"), mirror.git(*command, "-p")
    )
    return await asyncio.to_thread(lambda: _fitted(_files(listing.checked(), patch.checked())))


def _files(listing: bytes, patch: bytes) -> list[FileDiff]:
    """Names come from the listing, which has the patch's order and needs no unquoting."""
    words = iter(listing.decode(errors="replace").split("\0")[:-1])
    patches = iter(f"\n{patch.decode(errors='replace')}".split("\ndiff --git ")[1:])
    files = []
    for status in words:
        kind = _KINDS.get(status) or f"renamed from {next(words)}"
        if status == "T":  # shown as a deletion, and then an addition
            next(patches)
        files.append(FileDiff(next(words), kind, next(patches)))
    return files


def _fitted(files: list[FileDiff]) -> Diff:
    """Whole files only, and those that a tool wrote come last."""
    shown, left_out, room = [], [], _ROOM
    for file in sorted(files, key=lambda f: bool(_GENERATED.search(PurePosixPath(f.path).name))):
        if len(file.patch) <= room and len(numbered := file.numbered()) <= room:
            shown.append(numbered)
            room -= len(numbered)
        else:
            left_out.append(file.path)
    return Diff({file.path: file for file in files}, "\n\n".join(shown), left_out)
