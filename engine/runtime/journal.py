"""Reads a run's events, and appends to them."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection

from engine.runtime import events as ev
from engine.runtime import fold
from engine.runtime.state import ENDED, RunState
from engine.store import ledger, runs
from engine.store.database import Database

# An event that nothing waits for shares the next commit, or gets its own after this long.
_LINGER = 0.05

_Job = Callable[[Connection], None]


def load(connection: Connection, run_id: str, state: RunState | None = None) -> RunState:
    """The run's state; given an earlier one, only the events since are read."""
    for row in runs.events_after(connection, run_id, state.seq if state else 0):
        event = ev.decode(row.type, row.version, row.data)
        if state is None:
            assert isinstance(event, ev.RunCreated)
            state = fold.begin(run_id, event, row.at)
        else:
            fold.apply(state, event, row.at)
    assert state
    return state


def create(
    connection: Connection,
    run_id: str,
    created: ev.RunCreated,
    key: str | None,
    links: Sequence[str],
) -> str:
    """Store a new run and return its id, or the id of the run that `key` already led to."""
    if key and (existing := runs.requested_as(connection, key)):
        return existing
    at = time.time()
    facts = created.model_dump(include={"host", "project", "subject", "workflow"})
    runs.create(connection, id=run_id, request_key=key, created_at=at, updated_at=at, **facts)
    first = [created, *(ev.Linked(name=name) for name in links)]
    rows = [_row(run_id, seq, at, event) for seq, event in enumerate(first, 1)]
    runs.append(connection, run_id, 0, rows, {})
    runs.hold(connection, run_id, created.project, created.holds)
    for name in links:
        runs.link(connection, run_id, created.project, name)
    return run_id


def _row(run_id: str, seq: int, at: float, event: ev.Event) -> dict[str, Any]:
    return {
        "run_id": run_id,
        "seq": seq,
        "at": at,
        "type": type(event).__name__,
        "version": ev.VERSION,
        "data": event.model_dump_json(exclude_defaults=True),
    }


class Journal:
    """One writer's hold on a run. `record` changes the state at once; `flush` makes it durable."""

    def __init__(
        self,
        database: Database,
        state: RunState,
        epoch: int,
        on_event: Callable[[RunState, ev.Event], None],
        on_commit: Callable[[RunState], None],
    ) -> None:
        self.state = state
        self._database = database
        self._epoch = epoch
        self._on_event = on_event
        self._on_commit = on_commit
        self._rows: list[dict[str, Any]] = []
        self._effects: list[_Job] = []  # on the tables that follow from the events
        self._stored_seq = state.seq
        self._stored_status = state.status
        self._writing: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def record(self, event: ev.Event) -> None:
        run_id, project, at = self.state.id, self.state.created.project, time.time()
        row = _row(run_id, self.state.seq + 1, at, event)
        if isinstance(event, ev.Linked) and event.name not in self.state.links:
            self._effects.append(lambda db: runs.link(db, run_id, project, event.name))
        elif isinstance(event, ev.Spent):
            self._effects.append(lambda db: ledger.add(db, project, ledger.day_of(at), event.usd))
        fold.apply(self.state, event, at)
        self._rows.append(row)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_LINGER, self._on_timer)
        self._on_event(self.state, event)

    async def flush(self) -> None:
        """Raises `Superseded` if the run is no longer ours; so does every later call."""
        wanted = self.state.seq
        while self._stored_seq < wanted:
            await asyncio.shield(self._write_soon())

    def _on_timer(self) -> None:
        self._timer = None
        if self._rows:
            self._write_soon()

    def _write_soon(self) -> asyncio.Task[None]:
        writing = self._writing
        # A failed write stays in place, since no later event may follow the gap that it left.
        if writing is None or (writing.done() and not writing.exception()):
            writing = self._writing = asyncio.create_task(self._write())
        return writing

    async def _write(self) -> None:
        while self._rows:
            rows, effects, status = self._rows, self._effects, self.state.status
            self._rows, self._effects = [], []
            await self._database.write(self._job(rows, effects))
            self._stored_seq, self._stored_status = rows[-1]["seq"], status
            self._on_commit(self.state)

    def _job(self, rows: list[dict[str, Any]], effects: list[_Job]) -> _Job:
        run_id, created, status = self.state.id, self.state.created, self.state.status
        summary: dict[str, Any] = {"status": status, "usd": self.state.cost.usd}
        if status not in runs.ACTIVE:
            summary["owner"] = None
        before = self._stored_status

        def job(connection: Connection) -> None:
            runs.append(connection, run_id, self._epoch, rows, summary)
            for effect in effects:
                effect(connection)
            if status != before:
                runs.mark_report_stale(connection, run_id)
            if (status in ENDED) != (before in ENDED):
                held = () if status in ENDED else created.holds
                runs.hold(connection, run_id, created.project, held)

        return job
