"""Checks who is asking, and routes the request."""

from collections.abc import Awaitable

from engine.errors import Refused
from engine.workspace.mirror import GitError
from github_app.github.client import GitHubError
from github_app.intake import answers, starts
from github_app.intake.commands import VERBS, Command, NearMiss
from github_app.intake.desk import Declined
from github_app.intake.exchange import Exchange
from github_app.intake.intents import HINT
from github_app.reporting import text
from github_app.reporting.render import render


async def handle(exchange: Exchange) -> str:
    desk, intent = exchange.desk, exchange.intent
    if intent.implied and not await answers.unfinished(exchange):
        return "ignored: no run waits on this pull request"
    if not await desk.can_write(intent.sender):
        # Strangers must not be able to spend the writes that runs need.
        asked = isinstance(intent.command, Command) and not intent.implied
        if asked and desk.repository.pace.has_spare:
            await exchange.reply(
                "Nothing was done: `/archon` needs write access to this repository."
            )
        return f"refused: {intent.sender} has no write access"
    return await replying(exchange, _route(exchange))


async def replying(exchange: Exchange, work: Awaitable[str]) -> str:
    """The outcome of `work`. If it is refused, the reason is posted in the thread."""
    try:
        return await work
    except Declined as declined:
        reply = str(declined)
    except (Refused, GitError, GitHubError) as error:
        if not isinstance(error, Refused) and error.transient:
            raise
        reply = f"Nothing was done. {text.prose(str(error))}"
    await exchange.reply(reply)
    return f"declined: {text.line(reply)}"


async def _route(exchange: Exchange) -> str:
    command = exchange.intent.command
    if isinstance(command, NearMiss):
        raise Declined(f"Nothing was done. {command.advice}")
    if command is HINT:
        return await answers.hint(exchange)
    if await answers.is_decision(exchange, command.word):
        return await answers.answer(exchange, command)
    if command.word == "help":
        catalog, _ = await exchange.desk.trusted()
        await exchange.reply(render("help", entries=catalog.entries()))
        return "answered: help"
    if command.word == "status":
        await exchange.reply(await _status(exchange))
        return "answered: status"
    if command.word in VERBS:
        return await answers.answer(exchange, command)
    return await starts.start(exchange)


async def _status(exchange: Exchange) -> str:
    desk = exchange.desk
    lines = [
        f"- {text.code(row.workflow)}, {await desk.link_to(row.id)}: {row.status}, ${row.usd:.2f}"
        for row in (await desk.rows(exchange.intent.thread.number))[:20]
    ]
    return "\n".join(lines) or "No run has been started here. `/archon help` lists the workflows."
