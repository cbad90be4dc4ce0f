"""Checks who is asking, and routes the request."""

from engine.errors import Refused
from engine.service import Engine
from engine.workspace.mirror import GitError
from github_app.github.client import GitHub, GitHubError
from github_app.github.repository import Repository
from github_app.intake import answers, starts
from github_app.intake.commands import VERBS, Command, NearMiss
from github_app.intake.exchange import Declined, Exchange
from github_app.intake.intents import Intent
from github_app.reporting import text
from github_app.reporting.render import render
from github_app.reporting.reporter import Reporter


async def handle(
    engine: Engine, github: GitHub, reporter: Reporter, intent: Intent, received_at: float
) -> str:
    repository = Repository(github, intent.repository)
    exchange = Exchange(engine, reporter, repository, intent, received_at)
    if intent.implied and not await answers.unfinished(exchange):
        return "ignored: no run waits on this pull request"
    if not await repository.can_write(intent.sender):
        # Strangers must not be able to spend the writes that runs need.
        if isinstance(intent.command, Command) and not intent.implied and repository.pace.has_spare:
            await exchange.reply(
                "Nothing was done: `/archon` needs write access to this repository."
            )
        return f"refused: {intent.sender} has no write access"
    try:
        return await _route(exchange)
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
    if await answers.is_decision(exchange, command.word):
        return await answers.answer(exchange, command)
    if command.word == "help":
        sources, _ = await starts.trusted_sources(exchange)
        await exchange.reply(render("help", entries=exchange.engine.catalog(sources).entries()))
        return "answered: help"
    if command.word == "status":
        await exchange.reply(await _status(exchange))
        return "answered: status"
    if command.word in VERBS:
        return await answers.answer(exchange, command)
    return await starts.start(exchange, command)


async def _status(exchange: Exchange) -> str:
    lines = [
        f"- {text.code(row.workflow)}, {await exchange.link_to(row.id)}: "
        f"{row.status}, ${row.usd:.2f}"
        for row in (await exchange.thread_runs())[:20]
    ]
    return "\n".join(lines) or "No run has been started here. `/archon help` lists the workflows."
