"""What a program that embeds the engine may add to it."""

from typing import TYPE_CHECKING

from engine.language.catalog import Dialect
from engine.language.model import Node
from engine.runtime.events import Event
from engine.runtime.state import RunState

if TYPE_CHECKING:
    from engine.agents.contract import Chunk
    from engine.evidence.source import Source
    from engine.runtime.context import Context, Runner
    from engine.runtime.run import Run
    from engine.workspace.forge import Forge
    from engine.workspace.mirror import Remote


class Host:
    """A host drives only the runs that carry its name."""

    name: str
    dialect: Dialect
    # Whether a run's folder outlives the run. Its last checkpoint always does.
    keeps_folders = True

    def runner(self, context: "Context") -> "Runner | None":
        """The runner for a kind that the host registered, or one that replaces the engine's."""
        return None

    def forge(self, state: RunState) -> "Forge | None":
        """What nodes with `permissions` reach through the proxy."""
        return None

    def is_foreign(self, state: RunState) -> bool:
        """Whether the run's code is a stranger's, which gets no token and no lasting state."""
        return False

    async def check_push(self, run: "Run", remote: "Remote", old: str | None, new: str) -> None:
        """Raises `Refused` unless a node's `git push` may move a branch from `old` to `new`."""
        from engine.runtime import protection  # which imports this module

        await protection.check_push(run, remote, old, new)

    def source(self, run: "Run", kind: str) -> "Source":
        """One of the kinds of evidence that the dialect lists."""
        raise NotImplementedError

    def context(self, run: "Run") -> str:
        """`$CONTEXT`."""
        return run.blobs.text(run.state.created.context)

    async def opened(self, run: "Run") -> None:
        """The worktree is ready, and no node has started."""

    async def closing_node(self, run: "Run") -> Node | None:
        """A last step for a run whose nodes have all succeeded."""
        return None

    async def stopping(self, run: "Run") -> None:
        """The run is about to pause or end, and its checkpoint is taken."""

    def on_request(self) -> None:
        """A run was created, answered or asked to stop, so a driver has work."""

    def on_event(self, state: RunState, event: Event) -> None:
        """An event was recorded. It may not be durable yet."""

    def on_commit(self, state: RunState) -> None:
        """Some events became durable."""

    def on_chunk(self, path: str, chunk: "Chunk") -> None:
        """An agent said or did something."""
