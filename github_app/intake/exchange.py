"""One authorised request, and the means to answer the person who made it."""

import logging
from dataclasses import dataclass

from engine.service import Engine
from engine.store import runs
from github_app.github.client import GitHubError
from github_app.github.repository import Repository, marker
from github_app.intake.intents import Intent
from github_app.origin import thread_link
from github_app.reporting import memory
from github_app.reporting.reporter import Reporter

log = logging.getLogger(__name__)


class Declined(Exception):
    """The request is not carried out. The message is Markdown, and is posted as the reply."""


@dataclass(frozen=True, slots=True)
class Exchange:
    engine: Engine
    reporter: Reporter
    repository: Repository
    intent: Intent
    received_at: float

    async def reply(self, body: str) -> None:
        intent = self.intent
        mark = marker("reply", intent.source, intent.source_id)
        await self.repository.comment_once(intent.thread.number, mark, body, intent.made_at)

    async def react(self, content: str) -> None:
        """A courtesy, so its failure stops nothing. A review's body takes no reactions."""
        if self.intent.source != "reviews":
            try:
                await self.repository.react(
                    f"{self.intent.source}/{self.intent.source_id}", content
                )
            except GitHubError as error:
                log.warning("could not react to %s: %s", self.intent.key, error)

    async def thread_runs(self) -> list[runs.RunRow]:
        """The runs that were started here or opened this pull request, newest first."""
        project, link = self.intent.repository.project, thread_link(self.intent.thread.number)
        return await self.engine.database.read(lambda db: runs.linked(db, project, link))

    async def link_to(self, run_id: str) -> str:
        shown = await self.engine.database.read(lambda db: memory.load(db, run_id))
        url = shown.comment_url or (await self.reporter.report(run_id)).comment_url
        return f"[run `{run_id}`]({url})"
