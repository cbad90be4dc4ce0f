"""`protected_paths`: what a run may change in its worktree, but never push."""

import re
from collections.abc import Sequence

from engine.agents.tools.globs import matching
from engine.agents.tools.tool import ToolFailed
from engine.runtime import events as ev
from engine.runtime import halts, rework
from engine.runtime.context import Context
from engine.runtime.run import Run
from engine.runtime.signals import Halt, Retest
from engine.store.blobs import Stored
from engine.workspace import changes
from engine.workspace.addresses import Refused
from engine.workspace.changes import Change
from engine.workspace.git import AUTHOR, GitError, in_thread
from engine.workspace.mirror import Remote

_LISTED = 20
_LEFT_OUT = "left_out"
_SETTING = "`protected_paths` in .archon/config.yaml"


def protected(paths: Sequence[str], patterns: Sequence[str]) -> set[str]:
    """The paths that the patterns cover. The last one that fits a path decides."""
    lowered = {path: path.lower() for path in paths}
    found: set[str] = set()
    for written in patterns:
        pattern = written.strip().lower().removeprefix("!")
        rooted = re.sub(r"^(\.(/|$)|/)+", "", pattern).rstrip("/")
        glob = rooted if "/" in pattern or not rooted else f"**/{rooted}"
        try:
            fitting = set(matching(lowered.values(), f"{glob}/**".lstrip("/")))
        except ToolFailed as error:
            raise GitError(f"{_SETTING} cannot use {written!r}. {error}") from None
        # A name such as `app/[id]` means itself too.
        fitting |= {path for path in lowered.values() if f"{path}/".startswith(f"{rooted}/")}
        found = found - fitting if written.strip().startswith("!") else found | fitting
    return {path for path in paths if lowered[path] in found}


async def require_untouched(context: Context, start: str, tree: str, advice: str) -> None:
    """Halt if `tree` differs from `start` in a protected path. A retry gets past that."""
    if not (found := await _changes(context.run, start, tree)):
        if context.step.now.notes.get(_LEFT_OUT):  # and a crash came before the retest
            raise Retest
        return
    summary = (
        f"Nothing was pushed, because the run changed what {_SETTING} protects:\n\n"
        + "".join(f"  {line}\n" for line in _listed(found))
        + "\nTo let runs change these, edit that setting on the default branch and start a new "
        f"run. {advice}"
    )
    retry = _retry_of(context, await context.run.blobs.put(summary))
    if retry is None:
        raise Halt("publish_refused", summary, limit=halts.PROTECTED)
    if retry.text.strip() and (maker := rework.maker(context)):
        reason = f"You changed protected files. Put them back as they were: {_named(found)}."
        raise rework.send_back(context, maker, reason, halts.MAX_RETRIES)
    await _leave_out(context, tree, found)
    raise Retest


async def check_push(run: Run, remote: Remote, old: str | None, new: str) -> None:
    """Refuse a node's `git push` from `old` to `new` if it changes a protected path."""
    mirror, base, branch = run.mirror, run.state.base, run.state.created.base_branch
    if not (base and run.config.protected_paths):
        return
    parents = await changes.with_merged(mirror, [old or base], new, base)
    if await _changes(run, await changes.inherited(mirror, parents), new):
        tip = await mirror.fetch(remote, f"refs/heads/{branch}") if branch else None
        parents = await changes.with_merged(mirror, parents, new, tip)
        if found := await _changes(run, await changes.inherited(mirror, parents), new):
            raise Refused(
                f"A run cannot push changes to what {_SETTING} protects: {_named(found)}. "
                "Undo them in a new commit, and push again."
            )


async def _changes(run: Run, old: str, new: str) -> list[Change]:
    every = await changes.between(run.mirror, old, new)
    paths = [change.path for change in every]
    found = await in_thread(lambda: protected(paths, run.config.protected_paths))
    return [change for change in every if change.path in found]


def _retry_of(context: Context, message: Stored) -> ev.Answer | None:
    """The person's answer to this very halt."""
    for wait in reversed(context.run.state.answered):
        if wait.opened.address[:2] == context.step.address[:2] and wait.opened.message == message:
            return wait.answer
    return None


async def _leave_out(context: Context, tree: str, found: list[Change]) -> None:
    """Move the changes from the worktree to a commit of their own."""
    run, mirror = context.run, context.run.mirror
    base, name = run.state.created.base, f"protected-{tree[:7]}"
    assert base
    theirs = await changes.overlaid(mirror, base, [(each.path, each.new) for each in found])
    kept = await mirror.commit(theirs, [base], "Change protected paths", AUTHOR)
    await mirror.pin(f"{run.state.id}/branches/{kept}", kept)
    run.journal.record(ev.BranchKept(name=name, commit=kept))
    context.notice(
        f"Changes to protected paths were left out, and are kept as `{name}`: {_named(found)}."
    )
    context.note(_LEFT_OUT, True)
    await context.flush()
    rest = await changes.overlaid(mirror, tree, [(each.path, each.old) for each in found])
    now = (await context.site.checkpoint()).commit
    undone = await mirror.commit(rest, [now], "Leave out protected paths", AUTHOR)
    await context.site.workspace.merge(undone)
    await context.site.checkpoint()


def _listed(found: list[Change]) -> list[str]:
    more = [f"{len(found) - _LISTED} more"] if len(found) > _LISTED else []
    return [*map(str, found[:_LISTED]), *more]


def _named(found: list[Change]) -> str:
    return ", ".join(_listed(found))
