"""Compares and combines the trees of a mirror."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from engine.workspace.git import AUTHOR, joined
from engine.workspace.mirror import Mirror

ABSENT = "000000"
SUBMODULE = "160000"


class Entry(NamedTuple):
    mode: str
    id: str


class Change(NamedTuple):
    path: str
    old: Entry
    new: Entry

    def __str__(self) -> str:
        verb = "deleted" if self.new.mode == ABSENT else "changed"
        # Any bytes can name a file, and the journal holds only Unicode.
        path = self.path if self.path.isprintable() else ascii(self.path)
        return f"{path} ({'added' if self.old.mode == ABSENT else verb})"


async def between(mirror: Mirror, old: str, new: str) -> list[Change]:
    """A rename is a deletion and an addition."""
    words = (await mirror.git("diff-tree", "-r", "-z", old, new, "--")).names()
    changes = []
    for how, path in zip(words[::2], words[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = how[1:].split()
        changes.append(Change(path, Entry(old_mode, old_id), Entry(new_mode, new_id)))
    return changes


async def overlaid(mirror: Mirror, tree: str, entries: Iterable[tuple[str, Entry]]) -> str:
    """`tree` with these paths replaced or removed."""
    listing = joined(f"{entry.mode} {entry.id}\t{path}" for path, entry in entries)
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        (await mirror.git("read-tree", tree, env=env)).checked()
        (await mirror.git("update-index", "-z", "--index-info", stdin=listing, env=env)).checked()
        return (await mirror.git("write-tree", env=env)).line()


async def inherited(mirror: Mirror, parents: Sequence[str]) -> str:
    """A commit with the files that merging `parents` gives. In a conflict, the later one's."""
    result, *others = parents
    for other in others:
        tree, conflicts = await mirror.merged_tree(result, other)
        if unsettled := set(conflicts):
            theirs = await between(mirror, tree, other)
            settled = [(change.path, change.new) for change in theirs if change.path in unsettled]
            tree = await overlaid(mirror, tree, settled)
        result = await mirror.commit(tree, [result, other], "Merge", AUTHOR)
    return result


async def with_merged(
    mirror: Mirror, parents: Sequence[str], commit: str, tip: str | None
) -> list[str]:
    """`parents`, and then as much of `tip`'s history as `commit` has and they lack."""
    shared = (await mirror.git("merge-base", commit, tip)).output.decode().strip() if tip else ""
    if shared and (await mirror.git("rev-list", "-1", shared, "--not", *parents)).line():
        return [*parents, shared]
    return list(parents)
