"""Queries on runs and their events. Each takes a connection from `Database.read` or `.write`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Select, bindparam, delete, insert, select, update

from engine.errors import Held, Superseded
from engine.store.tables import events, holds, links, reports, runs, sessions

ACTIVE = ("queued", "running")


@dataclass(frozen=True, slots=True, kw_only=True)
class RunRow:
    id: str
    host: str
    project: str
    subject: str
    workflow: str
    request_key: str | None
    status: str
    usd: float
    created_at: float
    updated_at: float
    length: int
    epoch: int
    owner: str | None
    cancel_request: str | None


def _rows(connection: Connection, query: Select[Any]) -> list[RunRow]:
    return [RunRow(**row) for row in connection.execute(query).mappings()]


def get(connection: Connection, run_id: str) -> RunRow | None:
    return next(iter(_rows(connection, select(runs).where(runs.c.id == run_id))), None)


def requested_as(connection: Connection, key: str) -> str | None:
    run_id: str | None = connection.scalar(select(runs.c.id).where(runs.c.request_key == key))
    return run_id


def starting_with(connection: Connection, prefix: str) -> Sequence[str]:
    query = select(runs.c.id).where(runs.c.id.between(prefix, prefix + "~"))
    return connection.scalars(query.limit(5)).all()


def newest(
    connection: Connection, *, statuses: Sequence[str] = (), limit: int | None = None
) -> list[RunRow]:
    query = select(runs).order_by(runs.c.created_at.desc()).limit(limit)
    if statuses:
        query = query.where(runs.c.status.in_(statuses))
    return _rows(connection, query)


def linked(connection: Connection, project: str, name: str) -> list[RunRow]:
    """Newest first."""
    query = select(runs).join(links).where(links.c.project == project, links.c.name == name)
    return _rows(connection, query.order_by(runs.c.created_at.desc()))


def active(connection: Connection, host: str) -> list[RunRow]:
    """Oldest first."""
    query = select(runs).where(runs.c.host == host, runs.c.status.in_(ACTIVE))
    return _rows(connection, query.order_by(runs.c.created_at))


def events_after(connection: Connection, run_id: str, seq: int) -> Iterable[Any]:
    query = select(events).where(events.c.run_id == run_id, events.c.seq > seq)
    return connection.execute(query.order_by(events.c.seq))


def create(connection: Connection, **columns: Any) -> None:
    blank = {"status": "queued", "usd": 0, "length": 0, "epoch": 0}
    connection.execute(insert(runs), blank | columns)
    connection.execute(insert(reports), {"run_id": columns["id"], "stale": 1, "data": "{}"})


_ADVANCE = update(runs).where(
    runs.c.id == bindparam("run"),
    runs.c.epoch == bindparam("held_epoch"),
    runs.c.length == bindparam("old_length"),
)
_APPEND = insert(events)


def append(
    connection: Connection,
    run_id: str,
    epoch: int,
    rows: Sequence[Mapping[str, Any]],
    summary: Mapping[str, Any],
) -> None:
    """Add events and update the run's row, unless someone else has claimed or changed the run."""
    expected = {"run": run_id, "held_epoch": epoch, "old_length": rows[0]["seq"] - 1}
    latest = {"length": rows[-1]["seq"], "updated_at": rows[-1]["at"]}
    if not connection.execute(_ADVANCE, {**expected, **latest, **summary}).rowcount:
        raise Superseded(run_id)
    connection.execute(_APPEND, rows)


def claim(
    connection: Connection, run_id: str, owner: str, is_alive: Callable[[str | None], bool]
) -> RunRow | None:
    """Take an active run that no living process holds, and fence off whoever held it before."""
    row = get(connection, run_id)
    if row is None or row.status not in ACTIVE or is_alive(row.owner):
        return None
    connection.execute(
        update(runs).where(runs.c.id == run_id).values(owner=owner, epoch=row.epoch + 1)
    )
    return get(connection, run_id)


def request_cancel(connection: Connection, run_id: str, request: str) -> None:
    connection.execute(update(runs).where(runs.c.id == run_id).values(cancel_request=request))


def hold(connection: Connection, run_id: str, project: str, names: Iterable[str]) -> None:
    """Make `names` all that the run holds."""
    connection.execute(delete(holds).where(holds.c.run_id == run_id))
    for name in names:
        query = select(holds.c.run_id).where(holds.c.project == project, holds.c.name == name)
        if holder := connection.scalar(query):
            raise Held(name, holder)
        connection.execute(insert(holds), {"project": project, "name": name, "run_id": run_id})


def link(connection: Connection, run_id: str, project: str, name: str) -> None:
    connection.execute(insert(links), {"project": project, "name": name, "run_id": run_id})


def mark_report_stale(connection: Connection, run_id: str) -> None:
    connection.execute(update(reports).where(reports.c.run_id == run_id).values(stale=1))


def load_session(connection: Connection, key: str) -> str | None:
    turns: str | None = connection.scalar(select(sessions.c.turns).where(sessions.c.key == key))
    return turns


def save_session(connection: Connection, key: str, turns: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.key == key))
    connection.execute(insert(sessions), {"key": key, "turns": turns})
