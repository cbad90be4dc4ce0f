"""`on.ci_failure`: a bounded number of tries at a pull request's failing CI."""

import asyncio
from contextlib import suppress
from itertools import takewhile

from engine.errors import Refused
from engine.language.model import Approval
from engine.language.schema.triggers import CiFailureSpec
from engine.runtime.events import Answer
from engine.runtime.scope import segment
from engine.runtime.state import RunState
from github_app.github.failed_jobs import failures
from github_app.github.repository import marker
from github_app.intake import payloads
from github_app.intake.desk import Desk
from github_app.intake.triggers import start_all
from github_app.origin import Origin

MAX_FIXES = 3  # in a row, each on the push of the one before
_BY = "GitHub Actions"  # no login has a space


async def failed(desk: Desk, number: int, event: payloads.WorkflowRun) -> str:
    head, (catalog, _) = event.workflow_run.head_sha, await desk.trusted()
    ci = event.workflow_run.name or ""
    names = [name for name, on in catalog.triggers.items() if _covers(on.ci_failure, ci)]
    if not names:
        return "ignored: no workflow has `on.ci_failure` for it"
    pull = await desk.pull(number)
    if pull.is_fork or not await desk.is_insider(event.sender):
        return "ignored: the commit comes from outside"
    if (pull.state, pull.head.sha) != ("open", head):
        return "ignored: the pull request has moved on"
    key = f"ci/{number}/{head}"  # several failures on one commit are one try
    states = await desk.states(number)
    started = (s.created.base for s in states if Origin.of(s).trigger == "ci_failure")
    if head in started or any(key in state.answer_keys for state in states):
        return "ignored: a run has been told of this commit's CI"
    owner = next((state for state in states if state.wait and state.wait.commit == head), None)
    if owner and not await asyncio.to_thread(_reworks, desk, owner):
        owner = None
    tries = 0
    if await desk.is_ours(event.sender):
        tries = _returns_in_a_row(owner) if owner else _runs_in_a_row(states, event.sender.login)
    if tries >= MAX_FIXES:
        way = "reject" if owner else names[0]
        body = (
            f"CI still fails after {MAX_FIXES} automatic fixes in a row, so no more is tried. "
            f"`/archon {way}` with a hint tries again."
        )
        await desk.repository.comment_once(number, marker(key), body, desk.received_at)
        return "declined: too many fixes in a row"
    if owner is None:
        fields = {"sender": event.sender.login, "head": head, "trigger": "ci_failure"}
        return await start_all(desk, names, pull, key=key, **fields)
    assert owner.wait
    _, logs = await failures(desk.repository, head)
    answer = Answer(verb="reject", by=_BY, text=f"CI fails on this commit.\n\n{logs}", key=key)
    with suppress(Refused):  # a person was quicker
        await desk.engine.answer(owner.id, answer, owner.wait.id)
    return f"sent back the work of run {owner.id}"


def _covers(spec: CiFailureSpec | None, name: str) -> bool:
    return spec is not None and name.casefold() in map(str.casefold, spec.workflows or [name])


def _reworks(desk: Desk, state: RunState) -> bool:
    """Whether a rejection of the open gate sends the work back, and does not end the run."""
    nodes = desk.engine.frozen_catalog(state).load(state.created.workflow).graph.nodes.values()
    wait = state.wait
    gates = (node.work for node in nodes if wait and wait.is_gate and segment(node.id) == wait.path)
    return any(isinstance(g, Approval) and g.on_reject and g.on_reject.back_to for g in gates)


def _returns_in_a_row(state: RunState) -> int:
    # An approval of a held push belongs to the try.
    rejections = (
        w.answer for w in reversed(state.answered) if w.answer and w.answer.verb == "reject"
    )
    return len(list(takewhile(lambda answer: answer.by == _BY, rejections)))


def _runs_in_a_row(states: list[RunState], app: str) -> int:
    """Back to the last run that a person set off."""
    count = 0
    for state in states:
        trigger = Origin.of(state).trigger
        count += trigger == "ci_failure"
        if state.created.requested_by != app:
            break
    return count
