"""Starts a run. Its files come from the default branch, and its task from what the sender saw."""

import asyncio
import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine.errors import Held
from engine.language.catalog import Catalog, UnknownWorkflow
from engine.language.problems import Invalid
from engine.language.sources import Sources, collect
from engine.service import Request, new_run_id
from engine.store import runs
from engine.workspace.mirror import GitError, Mirror
from github_app.dialect import BUNDLED
from github_app.intake import briefs
from github_app.intake.commands import VERBS, Command
from github_app.intake.exchange import Declined, Exchange
from github_app.markdown import visible
from github_app.origin import Origin, thread_link
from github_app.reporting import text
from github_app.reporting.render import render


@dataclass(frozen=True, slots=True)
class _CommitTree:
    mirror: Mirror
    commit: str

    def read(self, paths: Sequence[str]) -> Mapping[str, bytes]:
        return self.mirror.read_files(self.commit, paths)


async def start(exchange: Exchange, command: Command) -> str:
    engine, intent = exchange.engine, exchange.intent
    if existing := await engine.database.read(lambda db: runs.requested_as(db, intent.key)):
        return f"already started run {existing}"
    reaction = asyncio.create_task(exchange.react("eyes"))
    try:
        run_id = await engine.create(await _request(exchange, command))
    except Invalid as invalid:
        errors = [problem for problem in invalid.problems if problem.severity == "error"]
        branch = intent.repository.default_branch
        raise Declined(
            render("invalid", name=command.word, branch=branch, problems=errors)
        ) from None
    except Held as held:
        raise Declined(
            f"Nothing was started, because {await exchange.link_to(held.run_id)} is still working "
            f"on {text.code(held.name)}. Let it finish, or end it with `/archon cancel`."
        ) from None
    finally:
        await reaction
    return f"started run {run_id}"


async def trusted_sources(exchange: Exchange) -> tuple[Sources, str]:
    """The workflow files of the default branch, and its commit."""
    ref = exchange.intent.repository
    commit = await _fetch(exchange, f"refs/heads/{ref.default_branch}")
    tree = _CommitTree(exchange.engine.mirror(ref.project), commit)
    return await asyncio.to_thread(collect, tree, home=None, bundled=BUNDLED), commit


async def _request(exchange: Exchange, command: Command) -> Request:
    intent, run_id = exchange.intent, new_run_id()
    ref, thread = intent.repository, intent.thread
    (sources, base), brief = await asyncio.gather(trusted_sources(exchange), briefs.write(exchange))
    catalog = exchange.engine.catalog(sources)
    try:
        workflow = await asyncio.to_thread(catalog.load, command.word)
    except UnknownWorkflow:
        raise Declined(_suggestion(catalog, command.word)) from None
    base_branch, pull_branch = catalog.config.base_branch or ref.default_branch, None
    if intent.on_pull:
        base, base_branch, pull_branch = await _pull_head(exchange)
    elif base_branch != ref.default_branch:
        base = await _fetch(exchange, f"refs/heads/{base_branch}")
    family = f"archon/{'pr' if intent.on_pull else 'issue'}-{thread.number}"
    branch = f"{family}-{run_id[:6]}"
    origin = Origin(
        repository=ref,
        number=thread.number,
        title=thread.title,
        body=visible(thread.body),
        pull_branch=pull_branch,
    )
    return Request(
        id=run_id,
        project=ref.project,
        sources=sources,
        workflow=workflow.name,
        context=brief,
        base=base,
        key=intent.key,
        links=[thread_link(thread.number)],
        facts={
            "subject": f"{ref.full_name}#{thread.number}",
            "requested_by": intent.sender,
            "arguments": command.text,
            "conversation": str(thread.number),
            "base_branch": base_branch,
            "branch": branch,
            "holds": (pull_branch or family, branch) if workflow.mutates_checkout else (),
            "origin": origin.model_dump(),
        },
    )


async def _pull_head(exchange: Exchange) -> tuple[str, str, str]:
    """A pull request's head commit, base branch and head branch."""
    intent = exchange.intent
    pull = await exchange.repository.pull(intent.thread.number)
    if pull["state"] != "open":
        raise Declined("Nothing was started, because this pull request is closed.")
    if (pull["head"]["repo"] or {}).get("id") != intent.repository.id:
        raise Declined("Nothing was started: workflows do not run on pull requests from forks.")
    commit = await _fetch(exchange, f"refs/pull/{intent.thread.number}/head")
    await _fetch(exchange, f"refs/heads/{pull['base']['ref']}")
    return commit, pull["base"]["ref"], pull["head"]["ref"]


async def _fetch(exchange: Exchange, ref: str) -> str:
    mirror = exchange.engine.mirror(exchange.intent.repository.project)
    try:
        commit = await mirror.fetch(exchange.repository.remote(), ref)
    except GitError:  # GitHub may have revoked the token that we held
        commit = await mirror.fetch(exchange.repository.remote(fresh=True), ref)
    if commit is None:
        name = text.code(ref.removeprefix("refs/heads/"))
        raise Declined(f"Nothing was started: this repository has no commit on {name}.")
    return commit


def _suggestion(catalog: Catalog, word: str) -> str:
    names = {entry.name.lower(): entry.name for entry in catalog.entries()}
    close = difflib.get_close_matches(word[:100], [*VERBS, *names], n=3, cutoff=0.7)
    guesses = " or ".join(text.code(f"/archon {names.get(name, name)}") for name in close)
    advice = f"Did you mean {guesses}?" if close else "`/archon help` lists what there is."
    return f"Nothing was started: there is no command or workflow {text.code(word, 60)}. {advice}"
