"""`on.pull_request`: each new head gets a run or a conclusion from every such workflow."""

import asyncio
from contextlib import suppress

from engine.errors import Refused
from engine.language.model import Workflow
from engine.language.problems import Invalid
from engine.runtime import halts
from engine.runtime.events import Answer
from engine.runtime.state import RunState
from github_app.github.pacing import Urgency
from github_app.intake import endings, filters, payloads, starts, traits, validation
from github_app.intake.desk import Declined, Desk
from github_app.intake.exchange import Exchange
from github_app.intake.intents import Postponed
from github_app.intake.verdicts import Head
from github_app.origin import Origin
from github_app.reporting import text
from github_app.reporting.checks import run_check_name

_PRESS = " A maintainer can press **Run** to run it on this very commit."


async def new_head(desk: Desk, key: str, event: payloads.PullRequest) -> str:
    pull = event.pull_request
    if not await desk.is_ours(event.sender):
        await _retest_gates(desk, key, event)
    vouched = await desk.is_insider(event.sender)
    vouched &= not pull.is_fork or await desk.is_insider(pull.user)
    pace = desk.repository.pace
    if not vouched and (pace.is_tight or not pace.has_room(Urgency.NEWS)):
        raise Postponed  # strangers must not be able to spend the writes that runs need
    catalog, _ = await desk.trusted()
    names = [name for name, on in catalog.triggers.items() if on.pull_request]
    head = Head(desk, pull.number, pull.head.sha, key)
    try:
        at = await starts.pull_head(desk, pull, head.commit, event.before)
    except starts.Moved:
        for name in names:
            summary = "The pull request went on to a newer commit."
            await head.conclude(name, run_check_name(name), "cancelled", "Superseded", summary)
        return "ignored: the pull request has moved on"
    arrival = _Arrival(head, event, at, vouched)
    earlier = await _supersede(desk, event)
    outcomes = [f"{name}: {await arrival.serve(name, earlier)}" for name in names]
    await arrival.conclude_named_checks()
    if await validation.check(head, at):
        outcomes.append("validated .archon/")
    return "; ".join(outcomes) or "ignored: no workflow has `on.pull_request`"


class _Arrival:
    def __init__(
        self, head: Head, event: payloads.PullRequest, at: starts.Start, vouched: bool
    ) -> None:
        self._head, self._desk = head, head.desk
        self._event = event
        self._at = at
        self._vouched = vouched
        self._promised: set[str] = set()  # named checks that a run will conclude
        self._unrun: dict[str, tuple[str, str, str, str]] = {}

    async def serve(self, name: str, earlier: list[RunState]) -> str:
        catalog, _ = await self._desk.trusted()
        try:
            workflow = await asyncio.to_thread(catalog.load, name)
        except Invalid as invalid:
            cause = str(starts.broken(self._desk, name, invalid))
            await self._head.conclude(name, run_check_name(name), "failure", "It has errors", cause)
            return "it has errors"
        spec, pull = catalog.triggers[name].pull_request, self._event.pull_request
        assert spec
        if any(self._is_covered_by(state, name) for state in earlier):
            self._promised.update(traits.check_names(workflow))
            return "a run has this commit already"
        if reason := await filters.reason_to_skip(self._desk.mirror, spec, self._at):
            return await self._without_run(workflow, "skipped", "Not needed", reason)
        if not self._vouched:
            wait = "This commit comes from outside, so nothing runs on it by itself."
        elif pull.draft and not spec.drafts:
            wait = "It runs once the pull request is ready for review."
        elif traits.may_push(workflow) and await self._desk.is_ours(self._event.sender):
            wait = "The App's own push starts no workflow that could push again."
        else:
            try:
                outcome = await self._start(name)
            except (Declined, Refused) as refusal:
                wait = str(refusal)
            else:
                self._promised.update(traits.check_names(workflow))
                return outcome
        return await self._without_run(workflow, "action_required", "Not run yet", wait + _PRESS)

    async def conclude_named_checks(self) -> None:
        """Workflows can share a check's name. Then a skip must not hide another's verdict."""
        unrun = {name: how for name, how in self._unrun.items() if name not in self._promised}
        present = await self._head.checks() if unrun else {}
        for name, (workflow, conclusion, title, summary) in unrun.items():
            old = present.get(text.line(name))
            if old is None or old["conclusion"] == "skipped" != conclusion:
                await self._head.conclude(workflow, name, conclusion, title, summary)

    def _is_covered_by(self, state: RunState, name: str) -> bool:
        created = state.created
        same = (created.workflow, state.head, created.base_branch)
        return state.status != "cancelled" and same == (name, self._at.commit, self._at.base_branch)

    async def _start(self, name: str) -> str:
        exchange = Exchange.of_event(
            self._desk,
            self._event.pull_request,
            name,
            key=self._head.key,
            sender=self._event.sender.login,
            trigger="pull_request",
        )
        return await starts.start(exchange, self._at)

    async def _without_run(self, workflow: Workflow, conclusion: str, title: str, why: str) -> str:
        name = workflow.name
        await self._head.conclude(name, run_check_name(name), conclusion, title, why)
        for check in traits.check_names(workflow):
            if check not in self._unrun or conclusion != "skipped":
                self._unrun[check] = name, conclusion, title, why
        return conclusion


async def _supersede(desk: Desk, event: payloads.PullRequest) -> list[RunState]:
    """Ends automatic runs on an older head or another base. Returns the thread's other runs."""
    pull, ours, kept = event.pull_request, await desk.is_ours(event.sender), []
    for state in await desk.states(pull.number):
        origin = Origin.of(state)
        # Its journal may not have its own push yet.
        pushing = ours and state.created.holds and state.status in endings.OPEN
        current = (state.head, state.created.base_branch) == (pull.head.sha, pull.base.ref)
        if origin.trigger != "pull_request" or current or pushing:
            kept.append(state)
        elif state.status in endings.OPEN:
            why = f"{pull.head.sha[:7]} supersedes it"
            await endings.cancel(desk.engine, state, event.sender.login, why)
            if state.created.holds:
                await endings.until_stopped(desk.engine, state)
    return kept


async def _retest_gates(desk: Desk, key: str, event: payloads.PullRequest) -> None:
    """A gate whose commit is no longer the head tests the new one, and asks again."""
    pull = event.pull_request
    for state in await desk.states(pull.number, "paused"):
        wait, automatic = state.wait, Origin.of(state).trigger == "pull_request"
        if automatic or not (wait and wait.is_gate and wait.commit):
            continue
        branch = state.published[-1].branch
        if await desk.mirror.remote_head(desk.repository.remote(), branch) not in (
            None,
            wait.commit,
        ):
            refresh = Answer(verb=halts.REFRESH, by=event.sender.login, key=key)
            with suppress(Refused):  # it has been answered meanwhile
                await desk.engine.answer(state.id, refresh, wait.id)
