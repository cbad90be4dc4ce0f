"""Puts a run's tree on a remote branch: only forwards, once, and never over a person's work."""

from collections.abc import Mapping
from typing import Any

from engine.retries import retrying
from engine.runtime import events as ev
from engine.runtime.context import Context
from engine.runtime.signals import Halt, Retest
from engine.workspace.mirror import PushRefused, Remote

_INTENT = "push"


async def publish(
    context: Context, remote: Remote, branch: str, message: str, author: tuple[str, str]
) -> bool:
    """Commit and push what is unpublished. Returns whether the run has anything on the branch.

    Commits that others have added are merged in first, and then this raises `Retest`.
    """
    return await retrying(lambda: _attempt(context, remote, branch, message, author))


async def _attempt(
    context: Context, remote: Remote, branch: str, message: str, author: tuple[str, str]
) -> bool:
    run, site = context.run, context.site
    state, mirror = run.state, run.mirror
    async with site.alone():
        found = await mirror.fetch(remote, f"refs/heads/{branch}")
        await _recover(context, branch, found)
        if found and found != state.head:
            before = (await site.checkpoint()).tree
            await merge_pushed(context, branch, found)
            if (await site.checkpoint()).tree != before or not _checked(context, before):
                raise Retest
        tree = (await site.checkpoint()).tree
        if tree != state.head_tree:
            assert state.head
            parents = [state.head, *state.merged]
            commit = await mirror.commit(tree, parents, message, author)
            await mirror.pin(f"{state.id}/published", commit)
            intent = {"commit": commit, "tree": tree, "parents": parents}
            context.note(_INTENT, intent, lasting=True)
            await context.flush()
            await _push(context, remote, branch, commit)
            await _record(context, branch, intent)
        elif state.published and not found:  # the branch was deleted meanwhile
            await _push(context, remote, branch, state.published[-1].commit)
    return bool(state.published)


async def _push(context: Context, remote: Remote, branch: str, commit: str) -> None:
    try:
        await context.run.mirror.push(remote, commit, branch)
    except PushRefused as refusal:
        raise Halt("publish_refused", str(refusal)) from None


async def _record(context: Context, branch: str, intent: Mapping[str, Any]) -> None:
    await context.site.workspace.adopt(intent["commit"])
    context.record(ev.Published, branch=branch, **intent)


async def _recover(context: Context, branch: str, found: str | None) -> None:
    """A push may have landed although its answer, or the process, was lost."""
    intent = context.step.notes.get(_INTENT)
    if not intent or any(done.commit == intent["commit"] for done in context.run.state.published):
        return
    if found and await context.run.mirror.is_ancestor(intent["commit"], found):
        await _record(context, branch, intent)


async def merge_pushed(context: Context, branch: str, found: str) -> None:
    """Take in what others have pushed to the branch that the run publishes to."""
    state, mirror, site = context.run.state, context.run.mirror, context.site
    assert state.head
    if not await mirror.is_ancestor(state.head, found):
        raise Halt(
            "publish_refused",
            f"`{branch}` no longer contains {state.head[:7]}, which this run builds on; it was "
            "probably force-pushed. Nothing was overwritten. Restore that commit and retry, or "
            "cancel and start a new run.",
        )
    await mirror.pin(f"{state.id}/merged", found)
    if conflicts := await site.workspace.merge(found):
        raise Halt(
            "publish_refused",
            f"New commits on `{branch}` conflict with this run's work in: "
            f"{', '.join(conflicts[:20])}. Nothing was overwritten. Undo the conflicting part of "
            "those commits and retry, or cancel and apply the run's work by hand.",
        )
    context.record(ev.Published, branch=branch, commit=found, tree=await mirror.tree_of(found))


async def merge_base(context: Context, commit: str) -> None:
    """Take in a newer commit of the branch that the run began on, unless it conflicts."""
    run = context.run
    await run.mirror.pin(f"{run.state.id}/merged-base", commit)
    async with context.site.alone():
        conflicts = await context.site.workspace.merge(commit)
    if conflicts:
        names = ", ".join(conflicts[:10])
        context.notice(
            f"The worktree lacks {commit[:7]}, which conflicts with its work in {names}."
        )
    elif commit != run.state.base:
        run.journal.record(ev.BaseMerged(commit=commit, tree=await run.mirror.tree_of(commit)))


async def is_own_head(context: Context, commit: str) -> bool:
    """Whether the run put `commit` on its branch, by publishing or by a node's `git push`."""
    state, mirror = context.run.state, context.run.mirror
    intents = (step.notes.get(_INTENT, {}).get("commit") for step in state.steps.values())
    if commit == state.head:
        return True
    if not (state.head and await mirror.is_ancestor(state.head, commit)):
        return False
    return commit in intents or await mirror.is_ancestor(
        commit, (await context.site.checkpoint()).commit
    )


def _checked(context: Context, tree: str) -> bool:
    """False after a crash between a merge and its retest, when the tree has moved already."""
    checks = context.run.state.checks
    return not checks or checks[-1].tree == tree
