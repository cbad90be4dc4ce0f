"""Decides whether a round of work passes: first the gates, which are free, then the review."""

import time
from dataclasses import asdict

from engine.checks import gates, review
from engine.checks.fingerprints import edited_since, files_now, ignored_paths
from engine.language.model import BashGate, ChangedGate
from engine.runtime import events as ev
from engine.runtime.context import Context
from engine.runtime.seizure import times_failed

_IGNORED = "ignored"
_IGNORED_AT = "ignored at"
_SEVERITIES = ("high", "mid", "low")
_UNCHANGED = "The work has not changed since it was last reviewed, so that review stands."


async def take_baseline(context: Context) -> None:
    node = context.node
    if _shows_tests(context) and _IGNORED_AT not in context.step.notes:
        await _note_ignored_files(context)
    if context.step.now.baseline:
        return
    if node.review:
        context.record(ev.Baselined, **asdict(await files_now(context)))
    elif any(isinstance(gate.test, ChangedGate) for gate in node.gates):
        context.record(ev.Baselined, tree=(await context.site.checkpoint()).tree)


async def rejection(context: Context, output: ev.NodeOutput) -> str | None:
    """Why the work is rejected, with what has failed most often first; None if it passes."""
    step, preface = context.step, []
    defects = await _gates(context, output)
    # Work that is only rechecked has passed its review, and a person's commits need none.
    if not defects and context.node.review and not step.now.rechecking:
        earlier = step.review
        latest = await review.run(context, context.node.review, output)
        if not latest.passed:
            defects = _defects(latest)
        if earlier and earlier.fingerprint == latest.fingerprint and earlier.round != latest.round:
            preface.append(_UNCHANGED)
    if not defects:
        return None
    times = times_failed(step)
    return "\n\n".join(
        preface
        + [
            (f"Failed {times[name]} times now, so do this first. " if times[name] > 1 else "")
            + defects[name]
            for name in sorted(defects, key=lambda name: -times[name])
        ]
    )


async def _gates(context: Context, output: ev.NodeOutput) -> dict[str, str]:
    """A check speaks for a commit, and ignored files can sway it without being in that commit."""
    if not _shows_tests(context):
        return await gates.run(context, output)
    notes, ignored = context.step.notes, set(await ignored_paths(context))
    old = sorted(ignored.intersection(notes[_IGNORED]))
    _tell(context, "new files that git ignores", sorted(ignored.difference(old)))
    edited = await edited_since(context, old, notes[_IGNORED_AT])
    _tell(context, "edits to files that git ignores or that `setup` or a check made", edited)
    defects = await gates.run(context, output)
    await _note_ignored_files(context)
    return defects


def _tell(context: Context, what: str, paths: list[str]) -> None:
    if paths:
        context.notice(
            f"The checks ran with {what}, which are in no commit: "
            f"{', '.join(paths[:10])}{' and more' if paths[10:] else ''}."
        )


def _shows_tests(context: Context) -> bool:
    return any(gate.check and isinstance(gate.test, BashGate) for gate in context.node.gates)


async def _note_ignored_files(context: Context) -> None:
    context.note(_IGNORED, list(await ignored_paths(context)), lasting=True)
    context.note(_IGNORED_AT, time.time(), lasting=True)


def _defects(reviewed: ev.Reviewed) -> dict[str, str]:
    failed = [finding for finding in reviewed.findings if not finding.passed]
    return {
        finding.id: f"The review failed `{finding.id}` ({finding.severity}): {finding.evidence}"
        + (finding.fix and f"\nWhat must change: {finding.fix}")
        for finding in sorted(failed, key=lambda finding: _SEVERITIES.index(finding.severity))
    }
