"""The files that a pull request changes, and where a review comment sits in their diffs."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from github_app.testing.github.bare import BareRepository
from github_app.testing.github.errors import invalid

_HEADER = re.compile(r"@@ -(?P<LEFT>\d+)\S* \+(?P<RIGHT>\d+)")
_SPANS = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))?", re.MULTILINE)
_SHOWN = {"LEFT": (" ", "-"), "RIGHT": (" ", "+")}
_STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}


@dataclass(frozen=True)
class Change:
    """`patch` starts at the first hunk header; a binary file has none."""

    path: str
    old_path: str
    status: str
    blob: str
    patch: str

    def count(self, sign: str) -> int:
        return self.patch.count(f"\n{sign}")


@lru_cache(maxsize=16)
def changes(git: BareRepository, base: str, head: str) -> dict[str, Change]:
    """By path, from the two commits' merge base."""

    def diff(*options: str) -> str:
        output = git.run("diff", "-M", *options, f"{base}...{head}", check=False)
        return output.decode(errors="replace")

    fields = iter(diff("--raw", "-z", "--no-abbrev").split("\0"))
    # A file that changes its type has two sections under one heading.
    sections = groupby(f"\n{diff()}".split("\ndiff --git ")[1:], lambda s: s.partition("\n")[0])
    found = {}
    for _, parts in sections:
        *_modes, before, after, status = next(fields).split()
        old_path = next(fields)
        path = next(fields) if status[0] == "R" else old_path
        patch = "".join(part[part.index("\n@@") :] for part in parts if "\n@@" in part).strip("\n")
        blob = before if status == "D" else after
        found[path] = Change(path, old_path, _STATUSES[status[0]], blob, patch)
    return found


def locate(patch: str, line: int, side: str) -> tuple[int, str]:
    """The line's position below the first hunk header, and its hunk down to that line."""
    rows = patch.split("\n")
    start = number = 0
    for position, row in enumerate(rows):
        if header := _HEADER.match(row):
            start, number = position, int(header[side])
        elif row.startswith(_SHOWN[side]):
            if number == line:
                return position, "\n".join(rows[start : position + 1])
            number += 1
    raise invalid(f"Line {line} must be part of the diff")


def follow(git: BareRepository, path: str, line: int, old: str, new: str) -> int | None:
    """Where a line of one commit is in another, or None if it was changed."""
    moved = line
    for first, removed, added in _SPANS.findall(
        git.text("diff", "-U0", old, new, "--", f":(literal){path}")
    ):
        start, gone = int(first), int(removed or 1)
        if start <= line < start + gone:
            return None
        if start < line:
            moved += int(added or 1) - gone
    return moved
