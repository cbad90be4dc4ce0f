"""Puts a run's tree on a remote branch: only forwards, once, and never over a person's work."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from engine.retries import retrying
from engine.runtime import events as ev
from engine.runtime.context import Context
from engine.runtime.signals import Halt, Retest
from engine.workspace import changes
from engine.workspace.mirror import PushRefused, Remote

_INTENT = "push"


@dataclass(frozen=True, slots=True)
class Draft:
    """A commit that is yet to be made."""

    context: Context
    tree: str
    parents: list[str]
    start: str  # a commit with the parents' files, so without the run's own changes
    branch_exists: bool

    async def intend(self, commit: str) -> None:
        """Put on record that the branch is about to move to `commit`."""
        intent = {"commit": commit, "tree": self.tree, "parents": self.parents}
        self.context.note(_INTENT, intent, lasting=True)
        await self.context.flush()


class Delivery(Protocol):
    """The host's way to a branch."""

    branch: str
    remote: Remote

    async def admit(self, draft: Draft) -> None:
        """Raises a signal unless the draft may be pushed now."""

    async def deliver(self, draft: Draft) -> None:
        """Make the commit, call `intend`, and move the branch. The mirror then has the commit."""


async def publish(context: Context, delivery: Delivery) -> bool:
    """Commit and push what is unpublished. Returns whether the run has a commit on the branch.

    Commits that others have added are merged in first, and then this raises `Retest`.
    """
    try:
        return await retrying(lambda: _attempt(context, delivery))
    except PushRefused as refusal:
        raise Halt("publish_refused", str(refusal)) from None


async def _attempt(context: Context, delivery: Delivery) -> bool:
    run, site, remote, branch = context.run, context.site, delivery.remote, delivery.branch
    state, mirror = run.state, run.mirror
    async with site.alone():
        found = await mirror.fetch(remote, f"refs/heads/{branch}")
        await _recover(context, branch, found)
        if found and found != state.head:
            before = (await site.checkpoint()).tree
            await merge_pushed(context, branch, found)
            if (await site.checkpoint()).tree != before or not _checked(context, before):
                raise Retest
        checkpoint = await site.checkpoint()
        parents = await _parents(context, remote, checkpoint.commit)
        if len(parents) > 1 or checkpoint.tree != await mirror.tree_of(parents[0]):
            start = await changes.inherited(mirror, parents)
            draft = Draft(context, checkpoint.tree, parents, start, found is not None)
            await delivery.admit(draft)
            await delivery.deliver(draft)
            await _record(context, branch, context.step.notes[_INTENT])
        elif state.own_commit and not found:  # the branch was deleted meanwhile
            await mirror.push(remote, state.published[-1].commit, branch)
    return state.own_commit is not None


async def _parents(context: Context, remote: Remote, work: str) -> list[str]:
    """The run's head, and what the engine or a node has merged from the base branch."""
    state, mirror = context.run.state, context.run.mirror
    assert state.head
    parents = [state.head, *state.merged]
    committed = (await mirror.git("rev-list", "-2", work, "--not", *parents)).line().split()
    if len(committed) > 1 and (base_branch := state.created.base_branch):
        tip = await mirror.fetch(remote, f"refs/heads/{base_branch}")
        parents = await changes.with_merged(mirror, parents, work, tip)
    if len(parents) == 1:
        return parents
    needed = (await mirror.git("merge-base", "--independent", *parents)).line().split()
    return [parent for parent in dict.fromkeys(parents) if parent in needed]


async def _record(context: Context, branch: str, intent: Mapping[str, Any]) -> None:
    await context.run.mirror.pin(f"{context.run.state.id}/published", intent["commit"])
    await context.site.workspace.adopt(intent["commit"])
    context.record(ev.Published, branch=branch, **intent)


async def _recover(context: Context, branch: str, found: str | None) -> None:
    """A push may have landed although its answer, or the process, was lost."""
    intent, mirror = context.step.notes.get(_INTENT), context.run.mirror
    if not intent or any(done.commit == intent["commit"] for done in context.run.state.published):
        return
    # A commit that the host made elsewhere is in the mirror only if it has landed.
    is_here = not (await mirror.git("cat-file", "-e", intent["commit"])).code
    if found and is_here and await mirror.is_ancestor(intent["commit"], found):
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
