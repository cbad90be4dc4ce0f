"""Puts a run's tree on a remote branch: only forwards, once, and never over a person's work."""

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
            await _merge(context, branch, found)
        tree = (await site.checkpoint()).tree
        if tree != state.head_tree:
            assert state.head
            commit = await mirror.commit(tree, [state.head], message, author)
            await mirror.pin(f"{state.id}/published", commit)
            context.note(_INTENT, {"commit": commit, "tree": tree}, lasting=True)
            await context.flush()
            await _push(context, remote, branch, commit)
            await _record(context, branch, commit, tree)
        elif state.published and not found:  # the branch was deleted meanwhile
            await _push(context, remote, branch, state.published[-1].commit)
    return bool(state.published)


async def _push(context: Context, remote: Remote, branch: str, commit: str) -> None:
    try:
        await context.run.mirror.push(remote, commit, branch)
    except PushRefused as refusal:
        raise Halt("publish_refused", str(refusal)) from None


async def _record(context: Context, branch: str, commit: str, tree: str) -> None:
    await context.site.workspace.adopt(commit)
    context.record(ev.Published, branch=branch, commit=commit, tree=tree)


async def _recover(context: Context, branch: str, found: str | None) -> None:
    """A push may have landed although its answer, or the process, was lost."""
    intent = context.step.notes.get(_INTENT)
    if not intent or any(done.commit == intent["commit"] for done in context.run.state.published):
        return
    if found and await context.run.mirror.is_ancestor(intent["commit"], found):
        await _record(context, branch, intent["commit"], intent["tree"])


async def _merge(context: Context, branch: str, found: str) -> None:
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
    before = (await site.checkpoint()).tree
    if conflicts := await site.workspace.merge(found):
        raise Halt(
            "publish_refused",
            f"New commits on `{branch}` conflict with this run's work in: "
            f"{', '.join(conflicts[:20])}. Nothing was overwritten. Undo the conflicting part of "
            "those commits and retry, or cancel and apply the run's work by hand.",
        )
    context.record(ev.Published, branch=branch, commit=found, tree=await mirror.tree_of(found))
    if (await site.checkpoint()).tree != before or not _checked(context, before):
        raise Retest


def _checked(context: Context, tree: str) -> bool:
    """False after a crash between a merge and its retest, when the tree has moved already."""
    checks = context.run.state.checks
    return not checks or checks[-1].tree == tree
