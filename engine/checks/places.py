"""Finds the repository's file and line in what a tool or a reviewer wrote."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from engine.runtime.context import Context

_LISTING_LIMIT = 20_000_000
# a.py:12, a.cs(12,3), a.py#L12, `a.py`, line 12, and a.cs:line 12
_PLACE = re.compile(
    r"(?<![\w./\\@+-])([\w./\\@+-]{1,300})[`\"']?"
    r"(?::|\(|#L|[,:]? ?(?:at |on )?lines? )([1-9]\d{0,6})"
)


class Files:
    def __init__(self, root: str, paths: Iterable[str]) -> None:
        self._root = root.rstrip("/") + "/"
        self._by_name: dict[str, set[str]] = defaultdict(set)
        for path in paths:
            self._by_name[posixpath.basename(path)].add(path)

    @classmethod
    async def of(cls, context: Context) -> "Files":
        sandbox = await context.sandbox()
        command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        listing = await sandbox.capture(command, timeout=60, limit=_LISTING_LIMIT)
        return cls(sandbox.places.worktree, listing.output.decode(errors="replace").split("\0"))

    def find(self, written: str) -> str | None:
        """A tool that ran in a subfolder gives only a path's end. That counts if one file fits."""
        path = posixpath.normpath(re.sub("^/+", "/", written.replace("\\", "/")))
        path = path.removeprefix(self._root)
        named = self._by_name.get(posixpath.basename(path), set())
        if path in named:
            return path
        fitting = [each for each in named if each.endswith("/" + path)]
        return fitting[0] if len(fitting) == 1 else None

    def named_in(self, text: str) -> Iterator[tuple[str, int]]:
        for match in _PLACE.finditer(text):
            if path := self.find(match[1]):
                yield path, int(match[2])
