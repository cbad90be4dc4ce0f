"""Takes checkpoints of a worktree, and puts it back to one."""

import asyncio
import contextlib
import glob
from collections.abc import AsyncIterator
from dataclasses import replace

from engine.workspace.contract import Checkpoint
from engine.workspace.git import AUTHOR, EMPTY_TREE, GitError, identity, joined
from engine.workspace.history import History
from engine.workspace.layout import Layout
from engine.workspace.mirror import Mirror
from engine.workspace.records import Records, Reset
from engine.workspace.repository import PrivateRepository, make_keeper
from engine.workspace.snapshot import Folder, KeeperGit, LeftOut

SUBJECT = "Checkpoint of uncommitted work"

_ATTEMPTS = 3  # another node can replace a file between the listing and the reading
_MAX_PATTERNS = 200
_MAX_IGNORED_PATTERNS = 5000


class Keeper:
    """`repository` is None in a user's own folder, where nothing is exported or put back."""

    def __init__(
        self,
        name: str,
        git: KeeperGit,
        layout: Layout,
        records: Records,
        repository: PrivateRepository | None,
    ) -> None:
        self._name = name
        self._git = git
        self._layout = layout
        self._records = records
        self._repository = repository
        self._history = History(git, layout, repository.base if repository else None)
        self._worktree = Folder(git, "worktree", layout.places.worktree, ignoring=True)
        self._artifacts = Folder(git, "artifacts", layout.places.artifacts, ignoring=False)
        self._tracked: tuple[str | None, frozenset[str]] | None = None
        self._guard: Checkpoint | None = None
        self._ready = False
        self.lock = asyncio.Lock()

    async def checkpoint(self) -> Checkpoint:
        async with self._turn():
            return self._guard or await self._checkpoint()

    @contextlib.asynccontextmanager
    async def guarded(self, keep_new: bool) -> AsyncIterator[Checkpoint]:
        async with self._turn():
            checkpoint = await self._checkpoint()
            deleting = self._repository is not None and not keep_new
            others = await self._worktree.outside_snapshot() if deleting else []
            await self._plan(
                Reset(
                    tree=checkpoint.tree,
                    head=self._records.head,
                    new_files="delete" if deleting else "leave_out",
                    folders=[path for path in others if path.endswith("/")],
                    ignored=await self._worktree.ignored(),
                )
            )
            self._guard = checkpoint
        try:
            yield checkpoint
        finally:
            self._guard = None
            await asyncio.shield(self.finish())

    async def finish(self) -> None:
        """Carry out the reset that is on record, if there is one."""
        async with self._turn():
            pass

    async def not_saved(self, paths: list[str]) -> list[str]:
        async with self._turn():
            if not self._guard:
                await self._checkpoint()
            return sorted(set(paths).difference(await self._worktree.paths()))

    async def keep_side_branches(self) -> dict[str, str]:
        if self._repository is None:
            return {}
        mirror, base = self._repository.mirror, self._repository.base
        async with self._turn():
            branches = await self._history.side_branches(base, self._records.head or base)
            for commit in branches.values():
                await self.export(mirror, [commit, f"^{base}"], "--local", "--window=0")
                await mirror.pin(f"{self._name}/branches/{commit}", commit)
        return branches

    async def describe_changes(self, old: str, new: str, limit: int, first: str | None) -> str:
        async with self._turn():
            with (await self._git.sandbox()).scratch_file() as path:
                options = ("-r", "-M", "--patch-with-stat", "--stat=200", "-O/dev/stdin")
                word = glob.escape(first or "")
                order = f"{word}.*\n*/{word}.*\n*{word}*\n".encode(errors="replace")
                (
                    await self._git("diff-tree", *options, old, new, stdin=order, stdout=path)
                ).checked()
                with path.open("rb") as file:
                    text, more = file.read(limit).decode(errors="replace"), file.read(1)
        return text + (
            "\n[The diff is cut here. Read the other files listed above.]" if more else ""
        )

    async def adopt(self, commit: str) -> None:
        if self._repository:
            async with self._turn():
                await self._repository.move_to(commit)
                self._records.head = commit
                if pending := self._records.pending:
                    self._records.pending = replace(pending, head=commit)
                await asyncio.to_thread(self._records.save)

    async def merge(self, commit: str) -> list[str]:
        if self._repository is None:
            raise GitError("A run without a worktree cannot merge into your folder.")
        mirror = self._repository.mirror
        async with self._turn():
            ours = await self._checkpoint()
            head = self._records.head or self._repository.base
            if await mirror.is_ancestor(commit, head):
                return []
            tree, conflicts = await mirror.merged_tree(ours.commit, commit)
            if conflicts:
                return conflicts
            if not await mirror.is_ancestor(head, commit):
                committed, conflicts = await mirror.merged_tree(head, commit)
                commit = await mirror.commit(
                    tree if conflicts else committed, [head, commit], f"Merge {commit}", AUTHOR
                )
            self._records.let_in(await mirror.changed_paths(ours.tree, tree))
            await self._plan(Reset(tree=tree, head=commit, new_files="allow"))
            self._worktree.forget()
        await asyncio.shield(self.finish())
        return []

    async def export(self, mirror: Mirror, revisions: list[str], *options: str) -> None:
        with (await self._git.sandbox()).scratch_file() as pack:
            await self._history.pack(pack, revisions, *options)
            await mirror.receive(pack)

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        async with self.lock:
            if not self._ready:
                await self._prepare()
            self._ready = False
            if self._records.pending and not self._guard:
                await self._reset(self._records.pending)
            yield
            self._ready = True

    async def _prepare(self) -> None:
        """Start afresh: the last turn may have been killed halfway."""
        if self._repository is None and not self._records.load():
            await asyncio.to_thread(make_keeper, self._layout, None)
            await asyncio.to_thread(self._records.save)
        await self._git.shell('rm -f "$1"/*.lock')
        self._tracked = None
        await self._artifacts.track(EMPTY_TREE, plus=(), minus=())

    async def _plan(self, reset: Reset | None) -> None:
        self._records.pending = reset
        await asyncio.to_thread(self._records.save)

    async def _checkpoint(self) -> Checkpoint:
        records = self._records
        head = await self._follow()
        tree = await self._snapshot(self._worktree, records.keeps_out)
        artifacts = EMPTY_TREE
        if any(self._layout.artifacts.iterdir()):
            artifacts = await self._snapshot(self._artifacts, lambda _: False)
        same = records.last[:1] == [head or ""] and records.last[2] == tree
        commit = records.last[1] if same else await self._commit(head, tree)
        if records.last != (last := [head or "", commit, tree, artifacts]):
            await self._publish(commit, artifacts)
            records.head, records.last = head, last
            await asyncio.to_thread(records.save)
        submodules = await self._repository.unsaved_submodules() if self._repository else []
        return Checkpoint(commit, tree, artifacts, (*self._worktree.unsaved, *submodules))

    async def _follow(self) -> str | None:
        """Bring the tracked paths up to date with the agent's repository, and give its HEAD."""
        records = self._records
        head = await self._history.head(records.head)
        staged = await self._history.staged(head)
        if self._tracked != (head, staged):
            misplaced = await self._history.misplaced(head, records.left_out)
            # A merge, checkout or cherry-pick can put a real file in the place of one left out.
            claimed = records.left_out & staged.union(misplaced)
            records.let_in(brought := await self._history.from_others(claimed))
            plus, minus = staged - records.left_out, set(misplaced) - brought
            await self._worktree.track(head or EMPTY_TREE, plus=plus, minus=minus)
            self._tracked = (head, staged)
        return head

    async def _snapshot(self, folder: Folder, left_out: LeftOut) -> str:
        for _ in range(_ATTEMPTS - 1):
            with contextlib.suppress(GitError):
                return await folder.snapshot(left_out)
        return await folder.snapshot(left_out)

    async def _commit(self, head: str | None, tree: str) -> str:
        if head and (await self._git("rev-parse", f"{head}^{{tree}}")).line() == tree:
            return head
        parents = ["-p", head] if head else []
        result = await self._git("commit-tree", *parents, "-m", SUBJECT, tree, env=identity(AUTHOR))
        return result.line()

    async def _publish(self, commit: str, artifacts: str) -> None:
        if self._repository is None:
            return
        mirror, known = self._repository.mirror, [self._repository.base, *self._records.last]
        if commit not in known or artifacts not in (*known, EMPTY_TREE):
            revisions = [commit, artifacts, *(f"^{name}" for name in known)]
            await self.export(mirror, revisions, "--local", "--window=0")
        pins = {"checkpoint": commit, "artifacts": artifacts}
        await mirror.pin_all({f"{self._name}/{pin}": target for pin, target in pins.items()})

    async def _reset(self, reset: Reset) -> None:
        if self._repository:
            await self._worktree.reset(reset.tree)
            if reset.head and await self._history.claimed_head() != reset.head:
                await self._repository.move_to(reset.head)
            self._records.head = reset.head
        if reset.new_files == "delete":
            await self._delete_new(reset)
        elif reset.new_files == "leave_out":
            await self._leave_new_out()
        if reset.new_files != "allow":
            await self._keep_ignoring(reset.ignored)
        await self._plan(None)

    async def _delete_new(self, reset: Reset) -> None:
        # Deleting a new .gitignore can bring more files to light.
        for _ in range(_ATTEMPTS):
            files, nested = await self._worktree.new_files(self._records.keeps_out)
            if made := [f"{path}.git" for path in nested if not path.startswith((*reset.folders,))]:
                await self._git.shell("xargs -0 rm -rf --", joined(made))
            if not files:
                return
            await self._worktree.delete(files, reset.tree)
            if reset.folders:
                await self._git.shell("xargs -0 mkdir -p -- || true", joined(reset.folders))
            if not any(path.endswith(".gitignore") for path in files):
                return

    async def _keep_ignoring(self, before: list[str]) -> None:
        made = set(await self._worktree.ignored()).difference(before, self._records.ignored.made)
        if not made:
            return
        if self._repository:
            folders_first = sorted(made, key=lambda path: not path.endswith("/"))
            await self._repository.exclude(folders_first[:_MAX_IGNORED_PATTERNS])
        await asyncio.to_thread(self._records.keep_ignoring, made)

    async def _leave_new_out(self) -> None:
        files, _ = await self._worktree.new_files(self._records.keeps_out)
        if not files:
            return
        await asyncio.to_thread(self._records.leave_out, files)
        if self._repository:
            # Git slows with each pattern, so only a long list is cut down to its folders.
            few = len(files) <= _MAX_PATTERNS
            await self._repository.exclude(
                files if few else await self._worktree.outside_snapshot()
            )
