"""`on.pull_request`: each new head gets a run or a conclusion from every such workflow."""

import asyncio
from contextlib import suppress

from engine.errors import Refused
from engine.language.model import Workflow
from engine.language.problems import Invalid
from engine.runtime.state import RunState
from github_app.github.pacing import Urgency
from github_app.github.repository import Object
from github_app.intake import endings, filters, moves, payloads, starts, traits, validation
from github_app.intake.desk import Declined, Desk
from github_app.intake.exchange import Exchange
from github_app.intake.intents import Postponed
from github_app.intake.verdicts import Head
from github_app.origin import Origin
from github_app.reporting import text
from github_app.reporting.checks import run_check_name

_PRESS = " A maintainer can press **Run** to run it on this very commit."


async def new_head(desk: Desk, key: str, event: payloads.PullRequest) -> str:
    # Events come in any order. Only the commit is taken from this one, as its sender pushed it.
    pull = await desk.pull(event.pull_request.number)
    if pull.state != "open":
        return "ignored: the pull request is closed"
    pull.head.sha = event.pull_request.head.sha
    event = event.model_copy(update={"pull_request": pull})
    if not await desk.is_ours(event.sender):
        await _retest_gates(desk, key, event)
    head = Head(desk, pull.number, pull.head.sha, key)
    present = await head.checks()
    vouched = await desk.is_insider(event.sender)
    vouched &= not pull.is_fork or await desk.is_insider(pull.user)
    # Strangers must not be able to spend the writes that runs need, or to keep an outdated skip.
    pace, skips = desk.repository.pace, any(c["conclusion"] == "skipped" for c in present.values())
    if not (vouched or skips) and (pace.is_tight or not pace.has_room(Urgency.NEWS)):
        raise Postponed
    catalog, _ = await desk.trusted()
    names = [name for name, on in catalog.triggers.items() if on.pull_request]
    try:
        at = await starts.pull_head(desk, pull, head.commit, event.before)
    except starts.Moved:
        for name in (name for name in names if run_check_name(name) not in present):
            summary = "The pull request went on to a newer commit."
            await head.conclude(name, run_check_name(name), "cancelled", "Superseded", summary)
        return "ignored: the pull request has moved on"
    arrival = _Arrival(head, event, at, vouched, present)
    earlier = await _supersede(desk, event)
    outcomes = [f"{name}: {await arrival.serve(name, earlier)}" for name in names]
    await arrival.conclude_named_checks()
    if validation.NAME not in present and await validation.check(head, at):
        outcomes.append("validated .archon/")
    return "; ".join(outcomes) or "ignored: no workflow has `on.pull_request`"


class _Arrival:
    """Checks belong to a commit, and several pull requests or base branches can share one."""

    def __init__(
        self,
        head: Head,
        event: payloads.PullRequest,
        at: starts.Start,
        vouched: bool,
        present: dict[str, Object],
    ) -> None:
        self._head, self._desk = head, head.desk
        self._event = event
        self._at = at
        self._vouched = vouched
        self._present = present
        self._promised: set[str] = set()  # named checks that a run will conclude
        self._unrun: dict[str, tuple[str, str, str, str]] = {}

    async def serve(self, name: str, earlier: list[RunState]) -> str:
        catalog, _ = await self._desk.trusted()
        try:
            workflow = await asyncio.to_thread(catalog.load, name)
        except Invalid as invalid:
            cause = str(starts.broken(self._desk, name, invalid))
            await self._conclude(run_check_name(name), name, "failure", "It has errors", cause)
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
                outcome = await self._start(workflow)
            except (Declined, Refused) as refusal:
                wait = str(refusal)
            else:
                self._promised.update(traits.check_names(workflow))
                return outcome
        return await self._without_run(workflow, "action_required", "Not run yet", wait + _PRESS)

    async def conclude_named_checks(self) -> None:
        """Last, because workflows can share a check's name."""
        for check, how in self._unrun.items():
            if check not in self._promised or how[1] != "skipped":
                await self._conclude(check, *how)

    async def _conclude(self, check: str, workflow: str, conclusion: str, *words: str) -> None:
        """Nothing hides a verdict, and a skip replaces nothing."""
        old = self._present.get(text.line(check))
        if old is None or (
            old["conclusion"] in ("skipped", "cancelled") and conclusion != "skipped"
        ):
            await self._head.conclude(workflow, check, conclusion, *words)

    def _is_covered_by(self, state: RunState, name: str) -> bool:
        created = state.created
        same = (created.workflow, state.head, created.base_branch)
        return state.status != "cancelled" and same == (name, self._at.commit, self._at.base_branch)

    async def _start(self, workflow: Workflow) -> str:
        name = workflow.name
        for check in (run_check_name(name), *traits.check_names(workflow)):
            if self._present.get(text.line(check), {}).get("conclusion") == "skipped":
                why = "The workflow applies to this commit now, and its result will follow."
                await self._head.conclude(name, check, "cancelled", "No longer skipped", why)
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
        await self._conclude(run_check_name(name), name, conclusion, title, why)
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
    for state in await desk.states(event.pull_request.number, "paused"):
        if head := await moves.new_head(desk, state):
            with suppress(Refused):  # it has been answered meanwhile
                await moves.follow(desk, state, head, event.sender.login, key)
