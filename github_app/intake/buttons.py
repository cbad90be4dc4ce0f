"""The buttons of check runs, and GitHub's own Re-run."""

from dataclasses import replace

from engine.runtime import halts
from engine.runtime.state import ENDED, RunState
from engine.store import runs
from github_app.intake import answers, handler, payloads, queue, starts, validation, verdicts
from github_app.intake.commands import Command
from github_app.intake.desk import Declined, Desk
from github_app.intake.exchange import Exchange
from github_app.origin import Origin, conversation, own_pull


async def pressed(desk: Desk, key: str, event: payloads.CheckRun | payloads.CheckSuite) -> str:
    sender = event.sender
    if sender.type != "User" or not await desk.can_write(sender.login):
        return f"refused: {sender.login} has no write access"
    if isinstance(event, payloads.CheckRun):
        button = event.requested_action.identifier if event.requested_action else ""
        return await _press(desk, key, sender.login, event.check_run, button)
    commit = event.check_suite.head_sha
    found = (await verdicts.Head(desk, 0, commit, key).checks()).values()
    owners = {verdicts.subject(each := check["external_id"] or "") or each: each for check in found}
    checks = [payloads.Check(head_sha=commit, external_id=owner) for owner in owners.values()]
    outcomes = [await _press(desk, key, sender.login, check, "") for check in checks]
    return "; ".join(outcomes) or "ignored: the commit has no check of ours"


async def _press(desk: Desk, key: str, sender: str, check: payloads.Check, button: str) -> str:
    """With no `button`, it is Re-run."""
    owner = check.external_id or ""
    if subject := verdicts.subject(owner):
        return await _first_run(desk, key, sender, check.head_sha, *subject)
    row = await desk.engine.database.read(lambda db: runs.get(db, owner))
    if row is None or row.project != desk.repository.ref.project:
        return "ignored: the check belongs to no run here"
    state = await desk.engine.load(row.id)
    pull = await desk.pull(conversation(state))
    verb, _, stop = button.partition(":")
    exchange = Exchange.of_event(
        desk, pull, verb, key=f"{key}/{state.id}", sender=sender, commit=check.head_sha
    )
    if exchange.intent.key in state.answer_keys:
        return f"already answered run {state.id}"
    work = _answer(exchange, state, verb, stop) if button else _rerun(exchange, state, pull)
    return await handler.replying(exchange, work)


async def _first_run(desk: Desk, key: str, sender: str, commit: str, number: int, name: str) -> str:
    pull = await desk.pull(number)
    exchange = Exchange.of_event(
        desk, pull, name, key=key, sender=sender, head=commit, trigger="pull_request"
    )

    async def start() -> str:
        if not name:
            at = await starts.pull_head(desk, pull, commit)
            await validation.check(verdicts.Head(desk, number, commit, key), at)
            return "validated .archon/"
        return await _start_unless_running(exchange, name)

    return await handler.replying(exchange, start())


async def _answer(exchange: Exchange, state: RunState, verb: str, stop: str) -> str:
    now = state.wait.id if state.wait else state.seq
    ways = {} if answers.is_cleared(exchange.desk, state) else halts.ways_out(state)
    if verb not in ways or (stop != str(now) and not halts.cancels(state, verb)):
        link = await exchange.desk.link_to(state.id)
        raise Declined(f"That button is out of date: {link} has moved on, and is {state.status}.")
    return await answers.decide(exchange, state, verb)


async def _rerun(exchange: Exchange, state: RunState, pull: payloads.Pull) -> str:
    """A halt is retried. A run that has ended starts anew, on the same commit."""
    desk, intent, origin = exchange.desk, exchange.intent, Origin.of(state)
    created, ways = state.created, halts.ways_out(state)
    resumable = state.wait or (own_pull(state) and not answers.is_cleared(desk, state))
    if "retry" in ways and resumable:
        return await answers.decide(exchange, state, "retry")
    if state.status not in ENDED:
        commands = ", ".join(f"`/archon {way}`" for way in ways)
        link = await desk.link_to(state.id)
        raise Declined(f"Nothing was re-run: {link} is {state.status}. It takes {commands}.")
    if origin.trigger == "merge_queue":
        group = payloads.Group(head_sha=created.base or "", head_ref=origin.pull_branch or "")
        return await queue.run(desk, intent.key, pull, created.workflow, group, intent.sender)
    if own_pull(state):
        raise Declined(
            f"Nothing was re-run: {await desk.link_to(state.id)} made this pull request, and has "
            "ended. `/archon test` runs the tests again."
        )
    command = Command(created.workflow, created.arguments)
    again = replace(intent, command=command, head=intent.commit, trigger=origin.trigger)
    return await _start_unless_running(Exchange(desk, again), created.workflow)


async def _start_unless_running(exchange: Exchange, name: str) -> str:
    """A second press, or Re-run on several checks of one run, starts no second run."""
    for state in await exchange.desk.states(exchange.intent.thread.number):
        same = (state.created.workflow, state.created.base) == (name, exchange.intent.head)
        if same and state.status not in ENDED:
            return f"ignored: run {state.id} has this commit already"
    return await starts.start(exchange)
