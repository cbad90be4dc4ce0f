"""One request, and the means to answer the person who made it."""

import logging
from dataclasses import dataclass
from typing import Any

from github_app.github.client import GitHubError
from github_app.github.repository import marker
from github_app.intake import payloads
from github_app.intake.commands import Command
from github_app.intake.desk import Desk
from github_app.intake.intents import Intent

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Exchange:
    desk: Desk
    intent: Intent

    @classmethod
    def of_event(
        cls, desk: Desk, thread: payloads.Thread, word: str, *, key: str, **fields: Any
    ) -> "Exchange":
        """For a request that nobody typed. `key` is the same when the event is handled again."""
        intent = Intent(
            repository=desk.repository.ref,
            thread=thread,
            on_pull=isinstance(thread, payloads.Pull),
            command=Command(word),
            source="events",
            source_id=f"{key}/{word}",
            made_at=desk.received_at,
            **fields,
        )
        return cls(desk, intent)

    async def reply(self, body: str) -> None:
        intent, repository = self.intent, self.desk.repository
        mark, number = marker("reply", intent.source, intent.source_id), intent.thread.number
        thread, since = intent.review_thread, intent.made_at
        if not (thread and await repository.reply_once(number, thread, mark, body, since)):
            await repository.comment_once(number, mark, body, since)

    async def react(self, content: str) -> None:
        """A courtesy, so its failure stops nothing. Only comments take reactions."""
        intent = self.intent
        if intent.source.endswith("/comments"):
            try:
                await self.desk.repository.react(f"{intent.source}/{intent.source_id}", content)
            except GitHubError as error:
                log.warning("could not react to %s: %s", intent.key, error)
