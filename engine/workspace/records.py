"""What a workspace must remember across a crash. No sandbox sees these files."""

import functools
import json
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from engine.workspace.files import replace_file
from engine.workspace.git import joined, split


@dataclass(frozen=True, slots=True, kw_only=True)
class Reset:
    """Put the worktree's files at `tree` and its branch at `head`. It is safe to repeat."""

    tree: str
    head: str | None
    new_files: Literal["delete", "leave_out", "allow"]
    folders: list[str] = field(default_factory=list)  # untracked, and there beforehand
    ignored: list[str] = field(default_factory=list)  # likewise


@dataclass(frozen=True, slots=True)
class Ignored:
    """What `setup`, gates and checks made where git ignored it. A folder stands for its files."""

    made: frozenset[str] = frozenset()
    but: frozenset[str] = frozenset()

    def __contains__(self, path: str) -> bool:
        folders = (path[: end + 1] for end, letter in enumerate(path) if letter == "/")
        return path not in self.but and (path in self.made or not self.made.isdisjoint(folders))


class Records:
    def __init__(self, directory: Path) -> None:
        self._path = directory / "state.json"
        self._left_out_path = directory / "left-out"
        self._ignored_path = directory / "ignored.json"
        self.head: str | None = None  # the last HEAD that was sound
        self.pending: Reset | None = None
        self.last: list[str] = []  # the last checkpoint's HEAD, commit, tree and artifacts

    def load(self) -> bool:
        """False until the first `save`, which marks the workspace as built."""
        if not self._path.exists():
            return False
        saved = json.loads(self._path.read_bytes())
        self.head, self.last = saved["head"], saved["last"]
        self.pending = saved["pending"] and Reset(**saved["pending"])
        return True

    def save(self) -> None:
        pending = self.pending and asdict(self.pending)
        saved = {"head": self.head, "last": self.last, "pending": pending}
        replace_file(self._path, json.dumps(saved).encode())

    def discard(self) -> None:
        """Mark the workspace as not built, before its files go."""
        for path in (self._path, self._left_out_path, self._ignored_path):
            path.unlink(missing_ok=True)
        self.head, self.pending, self.last, self.left_out = None, None, [], frozenset()
        self.ignored = Ignored()

    @functools.cached_property
    def left_out(self) -> frozenset[str]:
        """Files that stay on disk but out of every checkpoint."""
        if not self._left_out_path.exists():
            return frozenset()
        return frozenset(split(self._left_out_path.read_bytes()))

    @functools.cached_property
    def ignored(self) -> Ignored:
        """These stay out when .gitignore stops covering them, though `git add -f` takes them."""
        if not self._ignored_path.exists():
            return Ignored()
        return Ignored(*map(frozenset, json.loads(self._ignored_path.read_bytes())))

    def keeps_out(self, untracked: str) -> bool:
        return untracked in self.left_out or untracked in self.ignored

    def keep_ignoring(self, paths: Iterable[str]) -> None:
        self._set_ignored(replace(self.ignored, made=self.ignored.made.union(paths)))

    def leave_out(self, paths: Iterable[str]) -> None:
        self._set_left_out(self.left_out.union(paths))

    def let_in(self, paths: Collection[str]) -> None:
        if found := self.left_out.intersection(paths):
            self._set_left_out(self.left_out - found)
        if covered := {path for path in paths if path in self.ignored}:
            self._set_ignored(replace(self.ignored, but=self.ignored.but | covered))

    def _set_ignored(self, ignored: Ignored) -> None:
        self.ignored = ignored
        replace_file(self._ignored_path, json.dumps([[*ignored.made], [*ignored.but]]).encode())

    def _set_left_out(self, paths: frozenset[str]) -> None:
        self.left_out = paths
        replace_file(self._left_out_path, joined(paths))
