"""One run's worktree, sandboxes and checkpoints."""

import asyncio
import contextlib
import hashlib
import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from engine.rights import Rights
from engine.workspace.contract import Checkpoint, Places, Sandbox
from engine.workspace.files import remove_tree, replace_file
from engine.workspace.forge import Forge, Names
from engine.workspace.git import checked_ref, in_thread
from engine.workspace.keeper import SUBJECT, Keeper
from engine.workspace.layout import Layout
from engine.workspace.mirror import Mirror, Remote
from engine.workspace.push_rules import PushCheck
from engine.workspace.records import Records
from engine.workspace.repository import PrivateRepository
from engine.workspace.sandboxes import Isolation, Sandboxes
from engine.workspace.snapshot import KeeperGit
from engine.workspace.stage import Stage

__all__ = ["Isolation", "Workspace"]


class Workspace:
    """With `checkout`, a user's own folder is the worktree, and `mirror` and `base` are None."""

    def __init__(
        self,
        *,
        name: str,
        directory: Path,
        mirror: Mirror | None,
        base: str | None,
        branch: str,
        base_branch: str | None,
        state_dir: Path,
        sources_dir: Path,
        isolation: Isolation,
        checkout: Path | None = None,
        forge: Forge | None = None,
        parent: "Workspace | None" = None,
    ) -> None:
        self.name = name
        self.branch = branch
        self._base_branch = base_branch
        self._isolation = isolation
        self._forge = forge
        self._layout: Layout = Layout(
            directory=directory.resolve(),
            shared=parent._layout.shared if parent else directory.resolve(),
            state=state_dir.resolve(),
            sources=sources_dir.resolve(),
            checkout=checkout.resolve() if checkout else None,
            sandboxed=isolation.enabled,
            hidden=(*isolation.hidden, directory),
        )
        # A user's folder needs a mirror only for a child or a push, and gets one of its own.
        self._mirror = mirror or Mirror(self._layout.directory / "mirror.git")
        self._records = Records(self._layout.directory)
        self._sandboxes = Sandboxes(self._layout, isolation, forge, self._mirror, self._note_write)
        self._sandboxes.check_push = parent._sandboxes.check_push if parent else None
        self._repository = None
        if checkout is None:
            if mirror is None or base is None:
                raise ValueError("A workspace needs either a mirror and a base, or a checkout.")
            self._repository = PrivateRepository(
                layout=self._layout,
                mirror=mirror,
                base=base,
                branch=branch,
                base_branch=base_branch,
                origin=forge.clone_url if forge else Names.of(None).git_url,
                sandbox=self._sandboxes.default,
            )
        git = KeeperGit(self._sandboxes.keeper, self._layout.seen(self._layout.keeper, "keeper"))
        self._keeper = Keeper(name, git, self._layout, self._records, self._repository)
        self._children: dict[str, Workspace] = {}
        self._opening = asyncio.Lock()
        self._open = False

    @property
    def places(self) -> Places:
        return self._layout.places

    def check_pushes(self, check: PushCheck) -> None:
        """Have `check` judge each `git push` of a node, children's included. Call it first."""
        self._sandboxes.check_push = check

    async def open(self, restore: Checkpoint | None = None) -> None:
        """Reuse the directory if it is whole, else build it from the base and `restore`."""
        async with self._opening:
            if self._open:
                return
            self._layout.make_folders()
            built = self._records.load()
            if repository := self._repository:
                self._layout.objects.unlink(missing_ok=True)
                self._layout.objects.symlink_to(self._mirror.path / "objects")
                if built and self._layout.worktree.is_dir():
                    await repository.recover(self._records.head or repository.base)
                else:
                    await self._build(repository, restore)
            if self._records.pending:
                await self._keeper.finish()
            self._open = True

    async def sandbox(self, rights: Rights, *, setup: bool = False) -> Sandbox:
        """The one sandbox for these rights. That for `setup` has the default home."""
        return await self._sandboxes.for_node(rights, setup=setup)

    async def end_setup(self) -> None:
        await self._sandboxes.end_setup()

    async def share_setup(self, everyone: Iterable[Rights]) -> None:
        """Let the sandboxes for these rights have what `setup` installed in its home."""
        await self._sandboxes.share_setup(everyone)

    @contextlib.contextmanager
    def stage(self) -> Iterator[Stage]:
        folder = self._layout.stage
        stage = Stage(folder, self._layout.seen(folder, "stage"), self.places.sources)
        try:
            yield stage
        finally:
            stage.clear()

    async def checkpoint(self) -> Checkpoint:
        """Snapshot the files and artifacts into the mirror. In a guard, that guard's checkpoint."""
        return await self._keeper.checkpoint()

    def guarded(self, keep_new: bool) -> AbstractAsyncContextManager[Checkpoint]:
        """Undo what the block does to the checkpoint's files, and never commit its new ones."""
        return self._keeper.guarded(keep_new)

    async def not_saved(self, paths: list[str]) -> list[str]:
        """Those of these files that a checkpoint does not have."""
        return await self._keeper.not_saved(paths)

    async def keep_side_branches(self) -> dict[str, str]:
        """Export the branches that hold commits which no checkpoint has. Gives their commits."""
        return await self._keeper.keep_side_branches()

    async def describe_changes(self, old: str, new: str, limit: int, first: str | None) -> str:
        """How two checkpoints' trees differ, to be read: a summary, then a diff cut at `limit`.

        Files whose path holds the word `first` come first.
        """
        return await self._keeper.describe_changes(old, new, limit, first)

    async def adopt(self, commit: str) -> None:
        """Move the branch and index to a mirror commit that has the current tree."""
        await self._keeper.adopt(commit)

    async def merge(self, commit: str) -> list[str]:
        """Merge a mirror commit under the uncommitted work, or give the paths that conflict."""
        return await self._keeper.merge(commit)

    async def copy_in(self, files: Mapping[str, Path]) -> None:
        """Copy host files or folders to paths that the worktree lacks, never to be committed."""
        if self._repository is None:
            return
        sources = await asyncio.to_thread(lambda: dict(_each_file(files)))
        missing = await self._repository.lacking(sources)
        await asyncio.to_thread(self._records.leave_out, missing)
        await self._repository.exclude(missing)
        for path in missing:
            await self._repository.copy(sources[path], path)

    async def child(self, name: str) -> "Workspace":
        """An open workspace that starts from this one's files and shares its artifacts."""
        async with self._opening:
            if name not in self._children:
                self._children[name] = await self._new_child(name)
        await self._children[name].open()
        return self._children[name]

    async def close(self) -> None:
        """End every process. The files stay, and `open` carries on with them."""
        await asyncio.gather(*(child.close() for child in self._children.values()))
        async with self._keeper.lock:
            await self._sandboxes.close()
        self._open = False
        await asyncio.to_thread(remove_tree, self._layout.scratch)

    async def remove(self) -> None:
        """Delete the directory. The checkpoints stay pinned in the mirror."""
        await self.close()
        self._records.discard()
        await asyncio.to_thread(remove_tree, self._layout.directory)

    async def _build(self, repository: PrivateRepository, restore: Checkpoint | None) -> None:
        self._records.discard()
        head = await self._head_of(restore) if restore else repository.base
        tree, artifacts = (restore.tree, restore.artifacts) if restore else (None, None)
        results = await asyncio.gather(
            in_thread(lambda: repository.build(head, tree, artifacts)),
            self._mirror.pin(f"{self.name}/base", repository.base),
            return_exceptions=True,
        )
        for error in filter(None, results):
            raise error
        self._records.head = head
        await asyncio.to_thread(self._records.save)

    async def _head_of(self, checkpoint: Checkpoint) -> str:
        shown = await self._mirror.git("log", "-1", "--format=%P%n%s", checkpoint.commit, "--")
        parent, _, subject = shown.line().partition("\n")
        return parent if subject == SUBJECT else checkpoint.commit

    async def _new_child(self, name: str) -> "Workspace":
        branch = checked_ref(f"archon/{name}")
        key = hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
        start = self._layout.directory / "children" / f"{key}.start"
        if not start.exists():
            commit = (await self.checkpoint()).commit
            if checkout := self._layout.checkout:
                known = [f"^{head}" for head in [self._records.head] if head]
                if known:
                    await self._mirror.fetch(Remote(str(checkout)), "HEAD")
                await self._keeper.export(self._mirror, [commit, *known])
            start.parent.mkdir(exist_ok=True)
            await asyncio.to_thread(replace_file, start, commit.encode())
        return Workspace(
            name=f"{self.name}/children/{key}",
            directory=start.with_suffix(""),
            mirror=self._mirror,
            base=start.read_text(),
            branch=branch,
            base_branch=self._base_branch,
            state_dir=self._layout.state,
            sources_dir=self._layout.sources,
            isolation=self._isolation,
            forge=self._forge,
            parent=self,
        )

    def _note_write(self, path: str) -> None:
        worktree = self.places.worktree
        self._records.let_in([posixpath.relpath(posixpath.join(worktree, path), worktree)])


def _each_file(files: Mapping[str, Path]) -> Iterator[tuple[str, Path]]:
    for name, source in files.items():
        path = posixpath.normpath(name)
        if path.split("/")[0] in ("", "..", ".git"):
            raise ValueError(f"Cannot copy to {name!r}: give a path inside the worktree.")
        if not source.is_dir():
            yield path, source
        for file in filter(Path.is_file, source.rglob("*")):
            yield posixpath.normpath(f"{path}/{file.relative_to(source)}"), file
