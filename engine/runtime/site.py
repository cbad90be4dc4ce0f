"""A worktree as the nodes of a run share it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import asdict

from engine.runtime import events as ev
from engine.workspace.contract import Checkpoint
from engine.workspace.workspace import Workspace


class Site:
    """Workers share the tree with workers, and checks with checks, but never with each other.

    So a verdict is true of the tree that it names, and clearing up after a check cannot undo a
    neighbour's work.
    """

    def __init__(self, workspace: Workspace, name: str, record: Callable[[ev.Event], None]) -> None:
        self.workspace = workspace
        self.name = name
        self._record = record
        self._last: Checkpoint | None = None
        self._turn = asyncio.Condition()
        self._group: object = None
        self._members = 0
        self._guard = AsyncExitStack()

    async def checkpoint(self) -> Checkpoint:
        return self._note(await self.workspace.checkpoint())

    def working(self) -> AbstractAsyncContextManager[None]:
        return self._join("working", None)

    def checking(self) -> AbstractAsyncContextManager[None]:
        """For `setup` and checks. Files that they make stay, but are never committed."""
        return self._join("checking", True)

    def gating(self) -> AbstractAsyncContextManager[None]:
        """For a gate, which has the tree to itself and leaves nothing in it."""
        return self._join(object(), False)

    def alone(self) -> AbstractAsyncContextManager[None]:
        return self._join(object(), None)

    @property
    def tree(self) -> str:
        """Inside `checking` or `gating`, the tree under test."""
        assert self._last
        return self._last.tree

    def _note(self, checkpoint: Checkpoint) -> Checkpoint:
        if checkpoint != self._last:
            self._last = checkpoint
            self._record(ev.Checkpointed(worktree=self.name, **asdict(checkpoint)))
        return checkpoint

    @asynccontextmanager
    async def _join(self, group: object, keep_new: bool | None) -> AsyncIterator[None]:
        async with self._turn:
            await self._turn.wait_for(lambda: not self._members or self._group == group)
            if not self._members and keep_new is not None:
                self._note(await self._guard.enter_async_context(self.workspace.guarded(keep_new)))
            self._group = group
            self._members += 1
        try:
            yield
        finally:
            async with self._turn:
                self._members -= 1
                if not self._members:
                    self._turn.notify_all()
                    await self._guard.aclose()
