"""Fingerprints the evidence that a node declares, and rechecks it before each dependent node."""

import asyncio
from collections.abc import Iterable

from engine.evidence.files import Artifact
from engine.evidence.source import OutOfReach, Source, Unreadable
from engine.language.model import PlanStep
from engine.runtime import events as ev
from engine.runtime.context import Context
from engine.runtime.scope import Footing
from engine.runtime.signals import Halt, SendBack
from engine.runtime.state import Step
from engine.workspace.mirror import GitError

_SHOWN = 6000  # characters of one change
_REDO = (
    "What this task rests on has changed ({names}), so it starts again. The worktree may still "
    "hold work that was done for the earlier version."
)


async def require_fresh(context: Context) -> None:
    """Returns only if all that the node rests on is as it was read, or as a person adopted it."""
    state, scope, node = context.run.state, context.scope, context.node
    # A row or an iteration is part of the node around it, which has been checked.
    is_part = scope.path == context.step.path and not isinstance(node.work, PlanStep)
    around = () if is_part else scope.footings
    footings = (*around, *context.footings_above)
    read = dict.fromkeys((f.reader, name) for f in footings for name in _names(context, f))
    held = [(state.step(reader), name) for reader, name in read]
    held += [(context.step, name) for name in node.evidence]
    if not held or context.step.last_decision == "reject":
        return  # a no needs no evidence, and must not wait for any
    await _redo_if_asked(context, held)
    # All reads start at one moment, so that those of one source can share a request.
    known = [await _known(context, reader, name) for reader, name in held]
    checks = (_check(context, *pair, version) for pair, version in zip(held, known, strict=True))
    results = await asyncio.gather(*checks, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    if changes := [change for change in results if isinstance(change, ev.Change)]:
        raise await _halt(context, changes)


async def take_in(context: Context, names: Iterable[str]) -> list[str]:
    """Add to what the node has read. Returns those of `names` that exist."""
    found = []
    for name in names:
        if name not in context.step.now.evidence:
            known = await _known(context, context.step, name)
            version = known or await _read(context, context.step, name, None)
            if version.fingerprint is None:
                continue
            context.record(ev.EvidenceRead, source=name, version=version)
        found.append(name)
    return found


def _names(context: Context, footing: Footing) -> Iterable[str]:
    read = context.run.state.step(footing.reader).now.evidence
    return [name for name in footing.names if name in read]


async def _check(
    context: Context, reader: Step, name: str, known: ev.Version | None
) -> ev.Change | None:
    journal, held = context.run.journal, reader.now.evidence.get(name)
    current = await _read(context, reader, name, known)
    if held is None:
        journal.record(
            ev.EvidenceRead(address=reader.address, source=name, version=known or current)
        )
        held = reader.now.evidence[name]
    same = current.fingerprint == held.version.fingerprint
    _set(
        context,
        reader,
        name,
        "missing" if current.fingerprint is None else "fresh" if same else "stale",
    )
    if same and (current.fingerprint or held.adopted):
        return None
    return ev.Change(reader=reader.path, source=name, version=current)


async def _known(context: Context, reader: Step, name: str) -> ev.Version | None:
    """The version that the reader has read or, if it has not, the one that the run sees."""
    if held := reader.now.evidence.get(name):
        return held.version
    source, argument = _source(context, name)
    adopted = context.run.state.adopted.get(name) if source.one_per_run else None
    return reader.adopted.get(name) or adopted or await source.at_start(context, argument)


async def _read(context: Context, reader: Step, name: str, known: ev.Version | None) -> ev.Version:
    source, argument = _source(context, name)
    try:
        return await source.read(context, argument, known)
    except (Unreadable, GitError) as error:
        _set(context, reader, name, "unknown")
        raise Halt("unavailable", f"`{name}` cannot be read, so it may be stale: {error}") from None


def _set(context: Context, reader: Step, name: str, freshness: ev.Freshness) -> None:
    held = reader.now.evidence.get(name)
    if held and held.freshness != freshness:
        event = ev.EvidenceChecked(address=reader.address, source=name, freshness=freshness)
        context.run.journal.record(event)


async def _halt(context: Context, changes: list[ev.Change]) -> Halt:
    missing = [change for change in changes if change.version.fingerprint is None]
    shown: dict[str, str] = {}
    for change in missing or changes:
        source, argument = _source(context, change.source)
        what = f"`{change.source}`, which `{change.reader}` rests on,"
        if missing:
            shown.setdefault(change.source, f"{what} does not exist.")
        elif change.source not in shown:
            old = context.run.state.step(change.reader).now.evidence[change.source].version
            described = await source.describe(context, argument, old, change.version)
            more = "\n[The rest of the change is left out.]" if described[_SHOWN:] else ""
            shown[change.source] = f"{what} has changed:\n\n{described[:_SHOWN]}{more}"
    code: ev.HaltCode = "missing_source" if missing else "stale_context"
    return Halt(code, "\n\n".join(shown.values()), changes=tuple(missing or changes))


async def _redo_if_asked(context: Context, held: list[tuple[Step, str]]) -> None:
    """After a retry, work starts again from the node that first read what changed."""
    redo = [(r, name) for r, name in held if name in r.now.evidence and r.now.evidence[name].redo]
    if not redo:
        return
    for reader, name in redo:
        source, argument = _source(context, name)
        version = reader.now.evidence[name].version
        try:
            await source.bring_in(context, argument, version)
        except OutOfReach as reason:
            _set(context, reader, name, "stale")
            raise Halt(
                "stale_context",
                f"The work cannot be done again on the new `{name}`, because {reason}. To work on "
                "it, cancel this run and start another.",
                changes=(ev.Change(reader=reader.path, source=name, version=version),),
            ) from None
    now, names = context.step.now, ", ".join(dict.fromkeys(name for _, name in redo))
    unheard = now.rejection and not now.rejection_heard and context.run.blobs.text(now.rejection)
    guidance = "\n\n".join(filter(None, (_REDO.format(names=names), unheard or "", now.guidance)))
    raise SendBack(context.step.path, redo[0][0].path, None, guidance)


def _source(context: Context, name: str) -> tuple[Source, str]:
    kind, _, argument = name.partition(":")
    source = Artifact() if kind == "artifact" else context.run.host.source(context.run, kind)
    return source, argument
