"""Decides when each run is reported. No run ever waits for it."""

import asyncio
import logging
import time
from dataclasses import dataclass, field

from engine.loops import Ticker
from engine.runtime.state import RunState
from engine.service import Engine
from engine.store.runs import ACTIVE
from github_app.github.client import GitHub, GitHubError
from github_app.github.repository import Repository
from github_app.origin import Origin
from github_app.reporting import memory
from github_app.reporting.memory import Shown
from github_app.reporting.report import Report

log = logging.getLogger(__name__)

PROGRESS_INTERVAL = 15
_LONGEST_BACKOFF = 900


@dataclass(slots=True)
class _Followed:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    state: RunState | None = None
    reported_seq: int = 0
    urgent: int | None = None
    progress_seq: int = 0
    progress_at: float = field(default_factory=time.monotonic)
    failures: int = 0

    @property
    def progress_due(self) -> bool:
        return time.monotonic() - self.progress_at >= PROGRESS_INTERVAL


class Reporter:
    def __init__(self, engine: Engine, github: GitHub) -> None:
        self._engine = engine
        self._github = github
        self._followed: dict[str, _Followed] = {}
        self.ticker = Ticker(self._look, interval=1, rest=0.05)

    @property
    def idle(self) -> bool:
        """Whether GitHub shows all that there is to show, as of the last look."""
        return not self._followed

    async def report(self, run_id: str) -> Shown:
        """Bring GitHub up to date with the run now, and return what it shows."""
        followed = self._followed.setdefault(run_id, _Followed())
        async with followed.lock:
            state = followed.state = await self._engine.load(run_id, followed.state)
            shown = await self._engine.database.read(lambda db: memory.load(db, run_id))
            repository = Repository(self._github, Origin.of(state).repository)
            progress = followed.progress_due and repository.pace.has_spare
            # While a run works, only a new commit or verdict cannot wait for the next edit.
            urgent = len(state.published) + len(state.checks)
            if progress or state.status not in ACTIVE or urgent != followed.urgent:
                await Report(self._engine, repository, state, shown).send(progress=progress)
            followed.urgent = urgent
            followed.reported_seq = state.seq
            if progress:
                followed.progress_seq = state.seq
            if followed.progress_due or state.status not in ACTIVE:
                followed.progress_at = time.monotonic()
        return shown

    async def _look(self) -> None:
        host = self._engine.host.name
        stale = dict(await self._engine.database.read(lambda db: memory.stale(db, host)))
        for run_id in self._followed.keys() - stale.keys():
            if not self._followed[run_id].lock.locked():
                del self._followed[run_id]
        for run_id, length in stale.items():
            followed = self._followed.get(run_id)
            if (
                followed is None
                or followed.reported_seq < length
                or (followed.progress_seq < length and followed.progress_due)
            ):
                self.ticker.start(run_id, self._report_patiently)

    async def _report_patiently(self, run_id: str) -> None:
        followed = self._followed.setdefault(run_id, _Followed())
        try:
            await self.report(run_id)
        except Exception as error:
            log.warning(
                "run %s could not be reported: %s",
                run_id,
                error,
                exc_info=not isinstance(error, GitHubError),
            )
            followed.failures += 1
            await asyncio.sleep(min(2**followed.failures, _LONGEST_BACKOFF))
        else:
            followed.failures = 0
