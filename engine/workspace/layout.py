"""Where a workspace keeps its folders, and under what names its processes see them."""

import functools
from dataclasses import dataclass
from pathlib import Path

from engine.workspace.bubblewrap import HOME, ROOT, Mount
from engine.workspace.contract import Places


@dataclass(frozen=True, kw_only=True)
class Layout:
    directory: Path
    shared: Path  # holds the artifacts and logs: a child uses its parent's
    state: Path
    sources: Path
    checkout: Path | None
    sandboxed: bool
    hidden: tuple[Path, ...]

    @property
    def worktree(self) -> Path:
        return self.checkout or self.directory / "worktree"

    @property
    def artifacts(self) -> Path:
        return self.shared / "artifacts"

    @property
    def logs(self) -> Path:
        return self.shared / "logs"

    @property
    def stage(self) -> Path:
        return self.directory / "stage"

    @property
    def keeper(self) -> Path:
        """The engine's own git directory. No agent sees it."""
        return self.directory / "keeper"

    @property
    def objects(self) -> Path:
        """A symlink to the mirror's objects, so that one relative path works inside and out."""
        return self.directory / "objects"

    @property
    def scratch(self) -> Path:
        """Emptied whenever the workspace closes."""
        return self.directory / "scratch"

    @functools.cached_property
    def places(self) -> Places:
        return Places(
            worktree=self.seen(self.worktree, "worktree"),
            artifacts=self.seen(self.artifacts, "artifacts"),
            state=self.seen(self.state, "state"),
            logs=self.seen(self.logs, "logs"),
            sources=self.seen(self.sources, "sources"),
            home=HOME if self.sandboxed else str(Path.home()),
            tmp="/tmp" if self.sandboxed else str(self.scratch),
        )

    def seen(self, path: Path, name: str) -> str:
        # A user's own folder keeps its name: its virtualenvs and build files refer to it.
        return f"{ROOT}/{name}" if self.sandboxed and path != self.checkout else str(path)

    def make_folders(self) -> None:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.stage.mkdir(mode=0o300, exist_ok=True)
        for folder in (self.artifacts, self.logs, self.scratch, self.state, self.sources):
            folder.mkdir(parents=True, exist_ok=True)

    def checkout_git_dirs(self) -> tuple[Path, Path]:
        """The checkout's own git directory and the one with its objects."""
        own = self.worktree / ".git"
        if own.is_file():
            own = (self.worktree / own.read_text().removeprefix("gitdir:").strip()).resolve()
        link = own / "commondir"
        return own, (own / link.read_text().strip()).resolve() if link.is_file() else own

    def tree_mounts(self) -> list[Mount]:
        """The worktree, its history and the artifacts."""
        mounts = [
            Mount(self.worktree, self.places.worktree, writable=True),
            Mount(self.artifacts, self.places.artifacts, writable=True),
        ]
        if self.checkout is None:
            return [*mounts, Mount(self.objects, f"{ROOT}/objects")]
        git_dirs = {self.checkout / ".git", *self.checkout_git_dirs()}
        return [*mounts, *(Mount(path, str(path)) for path in git_dirs)]

    def node_mounts(self, home: Path) -> list[Mount]:
        return [
            Mount(self.state, self.places.state, writable=True),
            Mount(self.logs, self.places.logs, writable=True),
            Mount(home, HOME, writable=True),
            Mount(self.sources, self.places.sources),
            Mount(self.stage, self.seen(self.stage, "stage")),
        ]
