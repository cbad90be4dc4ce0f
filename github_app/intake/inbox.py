"""Stored deliveries, acted on in order within each issue or pull request."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, select, update
from sqlalchemy.dialects.sqlite import insert

from engine.loops import Ticker
from engine.store.database import Database
from engine.store.tables import deliveries
from engine.workspace.mirror import GitError
from github_app.github.client import GitHubError
from github_app.intake import intents
from github_app.intake.intents import Ignored, Intent, News, Postponed

log = logging.getLogger(__name__)

LATER = 60  # seconds until a postponed delivery is tried again

_BATCH = 100
_PATIENCE = 6 * 3600  # for GitHub to come back, before a delivery is given up

_STORE = insert(deliveries).on_conflict_do_nothing()
_FINISH = update(deliveries).where(deliveries.c.id == bindparam("delivery"))

# Takes the time at which the delivery arrived, and returns what came of it. It must be safe to
# repeat: after a crash, a delivery that has no outcome yet is handled again.
Handler = Callable[[Intent | News, float], Awaitable[str]]


class Inbox:
    def __init__(self, database: Database, handle: Handler) -> None:
        self._database = database
        self._handle = handle
        self._taken = 0  # the id of the last delivery that was read
        self._threads: dict[tuple[int, int], deque[tuple[Any, Intent | News]]] = {}
        self._postponed: deque[tuple[float, Any, Intent | News]] = deque()
        self.ticker = Ticker(self._look, interval=1)

    async def store(self, guid: str, event: str, body: bytes) -> None:
        """Returns once the delivery is on disk. A second copy of it changes nothing."""
        row = {"guid": guid, "event": event, "body": body, "received_at": time.time()}
        await self._database.write(lambda db: db.execute(_STORE, row).close())
        self.ticker.wake()

    async def _look(self) -> None:
        ignored = {}
        rows = await self._database.read(self._next_rows)
        for row in rows:
            self._taken = row.id
            try:
                intent = intents.read(row.event, row.body, row.guid)
            except Ignored as reason:
                ignored[row.id] = f"ignored: {reason}"
            else:
                self._threads.setdefault(intent.lane, deque()).append((row, intent))
        while self._postponed and self._postponed[0][0] <= time.monotonic():
            _, row, intent = self._postponed.popleft()
            self._threads.setdefault(intent.lane, deque()).append((row, intent))
        for thread in self._threads:
            self.ticker.start(thread, self._work_through)
        if ignored:
            await self._finish(ignored)
        if len(rows) == _BATCH:
            self.ticker.wake()

    def _next_rows(self, connection: Connection) -> Sequence[Any]:
        to_do = deliveries.c.outcome.is_(None), deliveries.c.id > self._taken
        query = select(deliveries).where(*to_do).order_by(deliveries.c.id).limit(_BATCH)
        return connection.execute(query).all()

    async def _work_through(self, thread: tuple[int, int]) -> None:
        queue = self._threads[thread]
        while queue:
            row, intent = queue[0]
            try:
                outcome = await self._act(intent, row.received_at)
            except Postponed:
                self._postponed.append((time.monotonic() + LATER, row, intent))
            else:
                log.info("delivery %s: %s", row.guid, outcome)
                await self._finish({row.id: outcome})
            queue.popleft()
        del self._threads[thread]

    async def _act(self, intent: Intent | News, received_at: float) -> str:
        delay = 1
        while True:
            try:
                return await self._handle(intent, received_at)
            except (GitHubError, GitError) as error:
                if not error.transient or time.time() - received_at > _PATIENCE:
                    return f"failed: {error}"
                log.warning("%s waits for GitHub: %s", intent.key, error)
            except Postponed:
                raise
            except Exception as error:
                log.exception("%s hit an internal error", intent.key)
                return f"failed: {error!r}"
            await asyncio.sleep(delay)
            delay = min(delay * 2, 300)

    async def _finish(self, outcomes: dict[int, str]) -> None:
        rows = [{"delivery": id_, "outcome": outcome} for id_, outcome in outcomes.items()]
        await self._database.write(lambda db: db.execute(_FINISH, rows).close())
