"""Decides when each run is reported. No run ever waits for it."""

import asyncio
import logging
from collections import Counter
from dataclasses import dataclass, field

from engine.language.model import Graph
from engine.language.problems import Invalid
from engine.language.sources import Sources
from engine.loops import Ticker
from engine.runtime.state import RunState
from engine.service import Engine
from engine.store.runs import ACTIVE
from github_app.github.client import GitHub, GitHubError
from github_app.github.pacing import Urgency, now, urgency
from github_app.github.repository import Repository
from github_app.origin import Origin
from github_app.reporting import memory
from github_app.reporting.memory import Shown
from github_app.reporting.report import Report

log = logging.getLogger(__name__)

PROGRESS_INTERVAL = 15
_LONGEST_BACKOFF = 900
_WRITES_TO_FINISH = 5  # a pull request, two checks, a gate's comment and the last edit


@dataclass(slots=True)
class _Followed:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    state: RunState | None = None
    installation: int = 0
    graph: Graph | None = None
    seen_seq: int = 0
    # What GitHub has been told of.
    milestones: tuple[int, ...] = (0, 0, 0)
    status: str | None = None  # empty if the run has only its comment
    progress_seq: int = 0
    progress_at: float = field(default_factory=now)
    failures: int = 0
    quiet_until: float = 0

    @property
    def due(self) -> Urgency | None:
        """How urgent the next report is, if there is anything to tell."""
        if (state := self.state) is None:
            return None
        if state.status not in ACTIVE:
            return Urgency.RESULT
        if _milestones(state) != self.milestones:
            return Urgency.WORK
        if state.status != self.status:
            return Urgency.NEWS
        if self.progress_seq < state.seq and now() - self.progress_at >= PROGRESS_INTERVAL:
            return Urgency.PROGRESS
        return None


class Reporter:
    def __init__(self, engine: Engine, github: GitHub) -> None:
        self._engine = engine
        self._github = github
        self._followed: dict[str, _Followed] = {}
        self._installations: set[int] = set()
        self.ticker = Ticker(self._look, interval=1, rest=0.05)

    @property
    def idle(self) -> bool:
        """Whether GitHub shows all that there is to show, as of the last look."""
        return not self._followed

    async def report(self, run_id: str) -> Shown:
        """Bring GitHub up to date with the run now, and return what it shows."""
        return await self._report(run_id, Urgency.NEWS)

    async def _report(self, run_id: str, least: Urgency) -> Shown:
        """Sends what is due, unless it is less urgent than `least`."""
        followed = self._followed.setdefault(run_id, _Followed())
        async with followed.lock:
            first = followed.state is None
            state = followed.state = await self._engine.load(run_id, followed.state)
            repository = Repository(self._github, Origin.of(state).repository)
            if first:
                followed.installation = repository.ref.installation_id
                followed.graph = await asyncio.to_thread(self._graph, state)
            shown = await self._engine.database.read(lambda db: memory.load(db, run_id))
            if (due := followed.due) is not None and due <= least:
                progress = due == Urgency.PROGRESS
                with_checks = due != Urgency.NEWS or not repository.pace.is_tight
                with urgency(due):
                    report = Report(self._engine, repository, state, shown)
                    await report.send(followed.graph, progress=progress, with_checks=with_checks)
                followed.milestones = _milestones(state)
                followed.status = state.status if with_checks else ""
                if progress:
                    followed.progress_seq, followed.progress_at = state.seq, now()
            followed.seen_seq = state.seq
        return shown

    def _graph(self, state: RunState) -> Graph | None:
        sources = Sources.from_bytes(self._engine.blobs.read(state.created.sources))
        try:
            return self._engine.catalog(sources).load(state.created.workflow).graph
        except Invalid:  # to a later release; the run says so itself
            return None

    async def _look(self) -> None:
        host = self._engine.host.name
        stale = dict(await self._engine.database.read(lambda db: memory.stale(db, host)))
        for run_id in self._followed.keys() - stale.keys():
            if not self._followed[run_id].lock.locked():
                del self._followed[run_id]
        for run_id, length in stale.items():
            followed = self._followed.setdefault(run_id, _Followed())
            unsent = followed.seen_seq < length or followed.failures
            if unsent and now() >= followed.quiet_until:
                self.ticker.start(run_id, self._report_patiently)
        counts = Counter(followed.installation for followed in self._followed.values())
        self._installations |= counts.keys()
        for installation in self._installations:
            self._github.pace(installation).owed = counts[installation] * _WRITES_TO_FINISH
            if self._next_optional(installation):
                self.ticker.start(installation, self._report_optional)

    def _next_optional(self, installation: int) -> tuple[str, Urgency] | None:
        """Of the reports that can be left out, the one most wanted, if there is room for it."""
        pace = self._github.pace(installation)
        tight = pace.is_tight
        waiting = [
            (due, run.status is not None, run.progress_at, run_id)
            for run_id, run in self._followed.items()
            if run.installation == installation and (run.status is None or not tight)
            if not run.lock.locked() and now() >= run.quiet_until
            if (due := run.due) is not None and due >= Urgency.NEWS
        ]
        if not waiting:
            return None
        due, *_, run_id = min(waiting)
        return (run_id, due) if pace.has_room(due) else None

    async def _report_optional(self, installation: int) -> None:
        """One at a time, so that they never crowd the queue of writes."""
        while chosen := self._next_optional(installation):
            await self._report_patiently(*chosen)

    async def _report_patiently(self, run_id: str, least: Urgency = Urgency.WORK) -> None:
        followed = self._followed.setdefault(run_id, _Followed())
        try:
            await self._report(run_id, least)
        except Exception as error:
            log.warning(
                "run %s could not be reported: %s",
                run_id,
                error,
                exc_info=not isinstance(error, GitHubError),
            )
            followed.failures += 1
            followed.quiet_until = now() + min(2**followed.failures, _LONGEST_BACKOFF)
        else:
            followed.failures = 0


def _milestones(state: RunState) -> tuple[int, ...]:
    """While a run works, only a new commit, verdict or answer cannot wait."""
    return len(state.published), len(state.checks), state.resumed_seq
