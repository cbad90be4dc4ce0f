"""Brings newer commits of the branch that a run began on into its worktree."""

from engine.evidence.source import OutOfReach
from engine.runtime import events as ev
from engine.runtime.context import Context
from engine.workspace.git import AUTHOR


async def move_base(context: Context, commit: str) -> None:
    """Afterwards the worktree is `commit` plus the run's own changes. Raises `OutOfReach`."""
    state, mirror, workspace = context.run.state, context.run.mirror, context.site.workspace
    if not state.base or commit == state.base:
        return
    tree, bridge = await mirror.tree_of(commit), commit
    rewritten = not await mirror.is_ancestor(state.base, commit)
    if rewritten:
        if state.published:
            raise OutOfReach("its branch was force-pushed after this run had pushed its own work")
        # Merged as it is, what a force-push removed would come back as the run's work.
        bridge = await mirror.commit(tree, [state.base], "Follow a force-push", AUTHOR)
    await mirror.pin(f"{state.id}/merged-base", commit)
    async with context.site.alone():
        if conflicts := await workspace.merge(bridge):
            raise OutOfReach(f"it conflicts with the run's work in {', '.join(conflicts[:10])}")
        if rewritten:
            await workspace.adopt(commit)
    context.run.journal.record(ev.BaseMerged(commit=commit, tree=tree))
