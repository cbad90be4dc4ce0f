"""A pull request's diff, from git: GitHub's API stops at 3,000 files and drops large patches."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import PurePosixPath
from typing import NamedTuple

from engine.workspace.git import EMPTY_TREE
from engine.workspace.mirror import Mirror

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_KINDS = {"A": "added", "D": "deleted", "M": "changed", "T": "changed in type"}
_GENERATED = re.compile(r"(\.lock|-lock\.(json|yaml)|^go\.sum|\.min\.(js|css)|\.map|\.snap)$")
_ROOM = 200_000  # characters of a prompt
_LEAST_PART = 2_000  # characters of a file that is shown in part
_CUT = "\n(The rest of this file is left out.)"
_MOST_OPENED = 500  # files that git calls binary
_MOST_OPENED_BYTES = 20_000_000
_NO_TEXT = re.compile("[\x00-\x08\ufffd]")


class Line(NamedTuple):
    sign: str  # `+`, `-`, a space, or `@` where a hunk starts
    number: int  # in the old file for `-`, and otherwise in the new one
    text: str


@dataclass(frozen=True, slots=True)
class FileDiff:
    path: str
    kind: str
    patch: str
    binary: bool = False  # to git and GitHub, for which one NUL is enough
    opened: bool = False  # whether such a file was searched for text, which `patch` then has

    @property
    def has_lines(self) -> bool:
        return "\n@@ -" in self.patch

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
    left_out: list[str]  # in whole or in part, for lack of room
    binary: list[str]  # not shown either

    @property
    def unseen(self) -> bool:
        """Whether no line is shown of a change that has text, or may have."""
        files = self.files.values()
        may_have_text = any(file.has_lines or (file.binary and not file.opened) for file in files)
        return may_have_text and "\n@@ -" not in self.text


async def read(mirror: Mirror, base: str, head: str) -> Diff:
    """What `head` has changed since it left `base`."""
    fork = await mirror.git("merge-base", base, head)
    start = EMPTY_TREE if fork.code == 1 else fork.line()  # 1: the histories are unrelated
    files = {file.path: file for file in await _changes(mirror, "-M", start, head)}
    binary = [path for path, file in files.items() if file.binary][:_MOST_OPENED]
    if paths := await _smallest(mirror, binary, start, head):
        literal = (f":(literal){path}" for path in paths)
        for forced in await _changes(mirror, "--text", start, head, "--", *literal):
            if forced.path in paths:
                patch = await asyncio.to_thread(_if_text, forced.patch)
                files[forced.path] = replace(files[forced.path], patch=patch, opened=True)
    return await asyncio.to_thread(_fitted, files)


async def _changes(mirror: Mirror, *arguments: str) -> list[FileDiff]:
    listing, patch = await asyncio.gather(
        mirror.git("diff-tree", "-r", "-z", "--name-status", *arguments),
        mirror.git("diff-tree", "-r", "-p", *arguments),
    )
    return await asyncio.to_thread(_files, listing.checked(), patch.checked())


async def _smallest(mirror: Mirror, paths: list[str], *commits: str) -> list[str]:
    """As many of the files as may be opened."""
    sizes = dict.fromkeys(paths, 0)
    for commit in commits if paths else ():
        literal = (f":(literal){path}" for path in paths)
        listing = (await mirror.git("ls-tree", "-lz", commit, "--", *literal)).checked()
        for size, path in re.findall(r" (\d+)\t([^\0]*)\0", listing.decode(errors="replace")):
            if path in sizes:
                sizes[path] += int(size)
    ordered = sorted(paths, key=sizes.__getitem__)
    totals = accumulate(sizes[path] for path in ordered)
    return [p for p, total in zip(ordered, totals, strict=True) if total <= _MOST_OPENED_BYTES]


def _if_text(patch: str) -> str:
    """Text may have a few stray bytes; of compressed data, about half are."""
    sample = patch.partition("\n@@ -")[2].partition("\n")[2][:100_000]
    is_text = len(_NO_TEXT.findall(sample)) * 4 <= len(sample)
    return patch.replace("\0", "␀") if is_text else ""


def _files(listing: bytes, patch: bytes) -> list[FileDiff]:
    """Names come from the listing, which has the patch's order and needs no unquoting."""
    words = iter(listing.decode(errors="replace").split("\0")[:-1])
    patches = iter(f"\n{patch.decode(errors='replace')}".split("\ndiff --git ")[1:])
    files = []
    for status in words:
        kind = _KINDS.get(status) or f"renamed from {next(words)}"
        if status == "T":  # shown as a deletion, and then an addition
            next(patches)
        own = next(patches)
        files.append(FileDiff(next(words), kind, own, binary="\nBinary files " in own))
    return files


def _fitted(files: dict[str, FileDiff]) -> Diff:
    """Rank by rank: the files that fit whole, and then the first part of the others."""
    binary = {path: file for path, file in files.items() if file.binary and not file.has_lines}
    ranks: list[list[FileDiff]] = [[], [], []]
    for path, file in files.items():
        if path not in binary:
            ranks[_rank(file)].append(file)
    shown, left_out, room = [], [], _ROOM
    for rank in ranks:
        large = []
        for file in rank:
            if len(file.patch) <= room and len(numbered := file.numbered()) <= room:
                shown.append(numbered)
                room -= len(numbered)
            else:
                large.append(file)
        left_out += [file.path for file in large]
        share = max(room // max(len(large), 1), _LEAST_PART)
        for file in large[: room // share]:
            shown.append(replace(file, patch=file.patch[:share]).numbered()[:share] + _CUT)
            room -= share
    return Diff(files, "\n\n".join(shown), left_out, list(binary))


def _rank(file: FileDiff) -> int:
    """What people wrote, what a tool wrote, and what only has a new name or mode."""
    if not file.has_lines:
        return 2
    return 1 if _GENERATED.search(PurePosixPath(file.path).name) else 0
