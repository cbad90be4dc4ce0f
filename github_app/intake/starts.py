"""Starts a run. Its files come from the default branch, and its task from what the sender saw."""

import asyncio
import time
from dataclasses import dataclass

from engine.errors import Held
from engine.language.model import Workflow
from engine.language.problems import Invalid
from engine.service import Request, new_run_id
from engine.store import runs
from github_app.github.client import GitHubError
from github_app.intake import briefs, names, payloads, traits
from github_app.intake.commands import Command
from github_app.intake.desk import Declined, Desk
from github_app.intake.exchange import Exchange
from github_app.markdown import visible
from github_app.origin import Origin, thread_link
from github_app.reporting import text
from github_app.reporting.render import render

PATIENCE = 30  # seconds for a pull request's ref to catch up with its event


class Moved(Declined):
    """The pull request no longer has the head that the request was about."""


class Broken(Declined):
    """The workflow or the config has errors."""


@dataclass(frozen=True, slots=True)
class Start:
    commit: str
    base_branch: str
    pull_branch: str | None = None
    fork: bool = False


async def start(exchange: Exchange, at: Start | None = None) -> str:
    engine, intent = exchange.desk.engine, exchange.intent
    assert isinstance(intent.command, Command)
    if existing := await engine.database.read(lambda db: runs.requested_as(db, intent.key)):
        return f"already started run {existing}"
    reaction = asyncio.create_task(exchange.react("eyes"))
    try:
        run_id = await engine.create(await _request(exchange, intent.command, at))
    except Invalid as invalid:
        raise broken(exchange.desk, intent.command.word, invalid) from None
    except Held as held:
        raise Declined(
            f"Nothing was started, because {await exchange.desk.link_to(held.run_id)} is still "
            f"working on {text.code(held.name)}. Let it finish, or end it with `/archon cancel`."
        ) from None
    finally:
        await reaction
    return f"started run {run_id}"


def broken(desk: Desk, name: str, invalid: Invalid) -> Broken:
    errors = [problem for problem in invalid.problems if problem.severity == "error"]
    branch = desk.repository.ref.default_branch
    return Broken(render("invalid", name=name, branch=branch, problems=errors))


async def pull_head(desk: Desk, pull: payloads.Pull, seen: str, before: str | None = None) -> Start:
    """By the pull ref, since a fork's branch name means nothing here. Raises `Moved`."""
    commit = await desk.fetch(f"refs/pull/{pull.number}/head")
    if commit != seen:
        lags = commit == before or (await desk.pull(pull.number)).head.sha == seen
        if lags and time.time() - desk.received_at < PATIENCE:
            raise GitHubError(f"GitHub does not serve {seen[:7]} yet.", None)
        raise Moved(
            f"Nothing was started: the pull request has moved from {seen[:7]} to {commit[:7]}. "
            "Please look at the new commits, and ask again."
        )
    await desk.fetch(f"refs/heads/{pull.base.ref}")
    return Start(commit, pull.base.ref, pull.head.ref, pull.is_fork)


async def _request(exchange: Exchange, command: Command, at: Start | None) -> Request:
    desk, intent, run_id = exchange.desk, exchange.intent, new_run_id()
    ref, thread = intent.repository, intent.thread
    (catalog, tip), brief = await asyncio.gather(desk.trusted(), briefs.write(exchange))
    name, arguments = names.resolve(catalog, command)
    workflow = await asyncio.to_thread(catalog.load, name)
    at = at or await _start(exchange, catalog.config.base_branch or ref.default_branch, tip)
    family = f"archon/{'pr' if intent.on_pull else 'issue'}-{thread.number}"
    branch = f"{family}-{run_id[:6]}"
    promises = intent.on_pull and catalog.triggers[workflow.name].pull_request
    origin = Origin(
        repository=ref,
        number=thread.number,
        title=thread.title,
        body=visible(thread.body),
        pull_branch=at.pull_branch,
        fork=at.fork,
        outsiders=brief.outsiders or at.fork,
        trigger=intent.trigger,
        review_thread=intent.review_thread,
        promised_checks=traits.check_names(workflow) if promises else (),
    )
    return Request(
        id=run_id,
        project=ref.project,
        sources=catalog.sources,
        workflow=workflow.name,
        context=brief.text,
        base=at.commit,
        key=intent.key,
        links=[thread_link(thread.number)],
        facts={
            "subject": f"{ref.full_name}#{thread.number}",
            "requested_by": intent.sender,
            "arguments": arguments,
            "conversation": str(thread.number),
            "base_branch": at.base_branch,
            "branch": branch,
            "holds": (at.pull_branch or family, branch) if _writes(workflow, origin) else (),
            "origin": origin.model_dump(),
        },
    )


def _writes(workflow: Workflow, origin: Origin) -> bool:
    if origin.fork or (origin.trigger and origin.pull_branch and not traits.may_push(workflow)):
        return False
    return workflow.mutates_checkout


async def _start(exchange: Exchange, base_branch: str, default_tip: str) -> Start:
    desk, intent = exchange.desk, exchange.intent
    if not intent.on_pull:
        if base_branch == intent.repository.default_branch:
            return Start(default_tip, base_branch)
        return Start(await desk.fetch(f"refs/heads/{base_branch}"), base_branch)
    pull = await desk.pull(intent.thread.number)
    if pull.state != "open":
        raise Declined("Nothing was started, because this pull request is closed.")
    # A comment's event names no commit, so the fork's last push stands in for it.
    pushed_at = pull.head.repo and pull.head.repo.pushed_at
    typed = pull.is_fork and intent.source != "events"
    late = bool(pushed_at and pushed_at.timestamp() > intent.made_at)
    if typed and (late or (intent.source == "reviews" and intent.commit != pull.head.sha)):
        raise Moved(
            "Nothing was started: the fork was pushed to while you wrote. Please look at the "
            "pull request, and ask again."
        )
    return await pull_head(desk, pull, intent.head or pull.head.sha)
