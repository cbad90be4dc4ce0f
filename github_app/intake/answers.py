"""Takes a person's word to the run that it is meant for, if it counts."""

from engine.errors import Held
from engine.runtime import halts
from engine.runtime.events import Answer
from engine.runtime.state import ENDED, RunState
from github_app.intake import briefs
from github_app.intake.commands import Command
from github_app.intake.exchange import Declined, Exchange
from github_app.origin import Origin, conversation, own_pull
from github_app.reporting import text
from github_app.reporting.memory import Announcement
from github_app.reporting.report import need


async def unfinished(exchange: Exchange) -> list[RunState]:
    """This thread's runs that can still go on. A failed one can, until a newer one starts."""
    rows = await exchange.thread_runs()
    states = [
        await exchange.engine.load(row.id)
        for row in rows
        if row.status not in ENDED or (row.status == "failed" and row is rows[0])
    ]
    if exchange.intent.implied:  # a review is about its own pull request, not one that builds on it
        return [state for state in states if conversation(state) == exchange.intent.thread.number]
    return states


async def is_decision(exchange: Exchange, word: str) -> bool:
    """Whether `word` is one of the `decisions` of an open gate."""
    waits = (state.wait for state in await unfinished(exchange))
    return any(wait and word in wait.opened.choices for wait in waits)


async def answer(exchange: Exchange, command: Command) -> str:
    intent, engine, verb = exchange.intent, exchange.engine, command.word
    for row in (await exchange.thread_runs())[:5]:
        if intent.key in (await engine.load(row.id)).answer_keys:
            return f"already answered run {row.id}"
    state, said = await _addressee(exchange, command)
    cancels = halts.cancels(state, verb)
    wait = None if cancels else state.wait
    if not cancels:
        await _require_announced(exchange, state)
    if wait and wait.is_gate:
        await _require_shown_commit(exchange, state)
    quotes: list[str] = []
    if intent.on_pull and verb == "reject":
        heard = {key for w in state.answered if w.answer for key in w.answer.quotes}
        said, quotes = await briefs.feedback(exchange, said, heard)
    word = Answer(verb=verb, by=intent.sender, text=said, key=intent.key, quotes=tuple(quotes))
    try:
        await engine.answer(state.id, word, wait.id if wait else None)
    except Held as held:
        link = await exchange.link_to(held.run_id)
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
    state = states[0]
    ways = ", ".join(f"`/archon {way}`" for way in halts.ways_out(state))
    raise Declined(
        f"That did not count: {await exchange.link_to(state.id)} is {state.status}, and does not "
        f"take {text.code(verb)} now. It takes {ways}."
    )


async def _require_announced(exchange: Exchange, state: RunState) -> None:
    shown = await exchange.reporter.report(state.id)
    announcement = shown.announcements.get(need(state) or "")
    if announcement is None or not _came_after(exchange, announcement):
        raise Declined(
            f"That did not count: it was written before {await exchange.link_to(state.id)} asked "
            "its current question. Please read that, and answer again."
        )


def _came_after(exchange: Exchange, announcement: Announcement) -> bool:
    intent = exchange.intent
    if intent.made_at != announcement.at:
        return intent.made_at > announcement.at
    # GitHub's times are in whole seconds, so a tie needs something finer.
    if intent.source == "issues/comments":
        return intent.source_id > announcement.comment_id
    return exchange.received_at > announcement.sent_at


async def _require_shown_commit(exchange: Exchange, state: RunState) -> None:
    assert state.wait
    intent, origin, commit = exchange.intent, Origin.of(state), state.wait.commit
    if commit:
        mirror = exchange.engine.mirror(state.created.project)
        remote = exchange.repository.remote(fresh=True)
        head = await mirror.remote_head(remote, state.published[-1].branch)
        if head and head != commit:
            refresh = Answer(verb=halts.REFRESH, by=intent.sender, key=intent.key)
            await exchange.engine.answer(state.id, refresh, state.wait.id)
            raise Declined(
                f"That did not count: the gate showed {commit[:7]}, and the branch has moved to "
                f"{head[:7]}. The run now tests the new commits, and will ask again. Changes "
                "that a review has requested are passed on with the next `/archon reject`."
            )
    elif origin.pull_branch and not own_pull(state):
        commit = state.base
    if commit and intent.commit and intent.commit != commit:
        raise Declined(
            f"That did not count: it was written on commit {intent.commit[:7]}, and the gate shows "
            f"{commit[:7]}. Please look at that commit, and answer again."
        )
