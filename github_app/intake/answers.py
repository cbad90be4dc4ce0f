"""Takes a person's word to the run that it is meant for, if it counts."""

from engine.errors import Held
from engine.runtime import halts
from engine.runtime.events import Answer
from engine.runtime.state import ENDED, RunState
from github_app.github.repository import marker
from github_app.intake import approvers, briefs, commands, moves
from github_app.intake.commands import Command
from github_app.intake.desk import Declined, Desk
from github_app.intake.exchange import Exchange
from github_app.origin import conversation
from github_app.reporting import text
from github_app.reporting.memory import Announcement
from github_app.reporting.report import need


async def unfinished(exchange: Exchange) -> list[RunState]:
    """This thread's runs that can still go on. A failed one can, until a newer one starts."""
    rows = await exchange.desk.rows(exchange.intent.thread.number)
    states = [
        await exchange.desk.engine.load(row.id)
        for row in rows
        if row.status not in ENDED or (row.status == "failed" and row is rows[0])
    ]
    states = [state for state in states if not is_cleared(exchange.desk, state)]
    if exchange.intent.implied:  # a review is about its own pull request, not one that builds on it
        return [state for state in states if conversation(state) == exchange.intent.thread.number]
    return states


def is_cleared(desk: Desk, state: RunState) -> bool:
    """A failed run loses its folder when its thread closes or a push supersedes it."""
    had_folder = state.status == "failed" and state.checkpoint is not None
    return had_folder and not desk.engine.layout.run(state.id).exists()


async def hint(exchange: Exchange) -> str:
    """A review that only comments decides nothing. The first one at each gate is told so."""
    intent, repository = exchange.intent, exchange.desk.repository
    waiting = [s for s in await unfinished(exchange) if s.wait and "approve" in halts.ways_out(s)]
    if not waiting:
        return "ignored: no gate is open"
    async for comment in repository.review_comments(intent.thread.number):
        own = comment["pull_request_review_id"] == intent.source_id
        if own and commands.parse(comment["body"] or ""):
            return "ignored: its inline comment holds a command"
    state = waiting[0]
    body = (
        "A Comment review leaves the gate open: choose **Approve** or **Request changes**, or "
        "write `/archon reject` to pass your inline comments on."
    )
    mark = marker(state.id, "hint", need(state))
    await repository.comment_once(intent.thread.number, mark, body, state.created_at)
    return "answered: hint"


async def is_decision(exchange: Exchange, word: str) -> bool:
    """Whether `word` is one of the `decisions` of an open gate."""
    waits = (state.wait for state in await unfinished(exchange))
    return any(wait and word in wait.opened.choices for wait in waits)


async def answer(exchange: Exchange, command: Command) -> str:
    desk, intent = exchange.desk, exchange.intent
    for state in await desk.states(intent.thread.number, limit=5):
        if intent.key in state.answer_keys:
            return f"already answered run {state.id}"
    state, said = await _addressee(exchange, command)
    if not halts.cancels(state, command.word):
        await _require_announced(exchange, state)
    return await decide(exchange, state, command.word, said)


async def decide(exchange: Exchange, state: RunState, verb: str, said: str = "") -> str:
    """The answer is meant for this run, at the stop that it is at now."""
    intent, engine, by = exchange.intent, exchange.desk.engine, exchange.intent.sender
    wait = None if halts.cancels(state, verb) else state.wait
    if await approvers.is_dismissed(exchange, f"{intent.source}/{intent.source_id}"):
        return "ignored: the review has been dismissed"
    if wait:
        await _require_shown_commit(exchange, state)
        # `accept` can take a run past a gate that has been rejected too often.
        if verb == "accept" or (wait.is_gate and verb != "reject"):
            by = await approvers.tally(exchange, state, verb)
    quotes: list[str] = []
    if intent.on_pull and verb == "reject":
        heard = {key for w in state.answered if w.answer for key in w.answer.quotes}
        said, quotes = await briefs.feedback(exchange, said, heard)
    word = Answer(verb=verb, by=by, text=said, key=intent.key, quotes=tuple(quotes))
    try:
        await engine.answer(state.id, word, wait.id if wait else None)
    except Held as held:
        link = await exchange.desk.link_to(held.run_id)
        raise Declined(f"Nothing was done, because {link} is working on the same branch.") from None
    await exchange.react("+1")
    return f"{verb} for run {state.id}"


async def _addressee(exchange: Exchange, command: Command) -> tuple[RunState, str]:
    """The run that is meant, and the text for it. A run's id may come first in the text."""
    states, verb, said = await unfinished(exchange), command.word, command.text
    first, *rest = said.split(maxsplit=1) or [""]
    if named := [state for state in states if state.id == first.lower()]:
        states, said = named, "".join(rest)
    takers = [state for state in states if verb in halts.ways_out(state)]
    if len(takers) == 1:
        return takers[0], said
    if takers:
        options = [f"- `/archon {verb} {s.id}` for {text.code(s.created.workflow)}" for s in takers]
        raise Declined("Several runs here could take that. Say which:\n\n" + "\n".join(options))
    if not states:
        raise Declined(
            "Nothing was done: no run here is waiting. `/archon help` lists the commands."
        )
    state, link = states[0], await exchange.desk.link_to(states[0].id)
    ways = ", ".join(f"`/archon {way}`" for way in halts.ways_out(state))
    raise Declined(
        f"That did not count: {link} is {state.status}, and does not "
        f"take {text.code(verb)} now. It takes {ways}."
    )


async def _require_announced(exchange: Exchange, state: RunState) -> None:
    shown = await exchange.desk.reporter.report(state.id)
    announcement = shown.announcements.get(need(state) or "")
    if announcement is None or not _came_after(exchange, announcement):
        link = await exchange.desk.link_to(state.id)
        raise Declined(
            f"That did not count: it was written before {link} asked "
            "its current question. Please read that, and answer again."
        )


def _came_after(exchange: Exchange, announcement: Announcement) -> bool:
    intent = exchange.intent
    if intent.made_at != announcement.at:
        return intent.made_at > announcement.at
    # GitHub's times are in whole seconds, so a tie needs something finer.
    if intent.source == "issues/comments":
        return int(intent.source_id) > announcement.comment_id
    return exchange.desk.received_at > announcement.sent_at


async def _require_shown_commit(exchange: Exchange, state: RunState) -> None:
    desk, intent, commit = exchange.desk, exchange.intent, moves.shown_commit(state)
    if commit is None:
        return
    if head := await moves.new_head(desk, state):
        then = "End this run with `/archon cancel`, and start another."
        if await moves.follow(desk, state, head, intent.sender, intent.key):
            then = (
                "The run now tests the new commits, and will ask again. Changes that a review has "
                "requested are passed on with the next `/archon reject`."
            )
        raise Declined(
            f"That did not count: the gate showed {commit[:7]}, and the branch has moved to "
            f"{head[:7]}. {then}"
        )
    if intent.commit and intent.commit != commit:
        raise Declined(
            f"That did not count: it was written on commit {intent.commit[:7]}, and the gate shows "
            f"{commit[:7]}. Please look at that commit, and answer again."
        )
