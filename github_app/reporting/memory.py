"""What has been shown of a run on GitHub. Kept as JSON beside the run, so a stored format."""

import hashlib
from collections.abc import Sequence

from pydantic import BaseModel
from sqlalchemy import Connection, select, update

from engine.store import runs as run_queries
from engine.store.tables import reports, runs


class ShownCheck(BaseModel):
    id: int
    commit: str
    name: str
    conclusion: str | None
    digest: str
    state: str = ""
    buttons: bool = False
    annotations: str = ""  # their digest, if it has any


class Announcement(BaseModel):
    comment_id: int  # 0 if only a check says it
    at: float  # by GitHub's clock, in whole seconds
    sent_at: float  # by ours


class Shown(BaseModel):
    comment_id: int | None = None
    comment_url: str = ""
    comment_digest: str = ""
    shared_on: int | None = None  # the thread, if the comment is that of its automatic runs
    checks: dict[str, ShownCheck] = {}
    replaced_checks: list[int] = []
    announcements: dict[str, Announcement] = {}


def digest(content: object) -> str:
    return hashlib.sha256(str(content).encode(errors="replace")).hexdigest()[:16]


def load(connection: Connection, run_id: str) -> Shown:
    data = connection.scalar(select(reports.c.data).where(reports.c.run_id == run_id))
    return Shown.model_validate_json(data)


def save(connection: Connection, run_id: str, shown: str, settled_at: int | None = None) -> None:
    """`settled_at` says that there is nothing more to show until the journal grows past it."""
    row = run_queries.get(connection, run_id)
    stale = not row or row.length != settled_at
    values = {"data": shown, "stale": int(stale)}
    connection.execute(update(reports).where(reports.c.run_id == run_id).values(values))


def stale(connection: Connection, host: str) -> Sequence[tuple[str, int]]:
    """The id and journal length of each run that may have news."""
    query = select(runs.c.id, runs.c.length).join(reports)
    rows = connection.execute(query.where(reports.c.stale == 1, runs.c.host == host))
    return [(row.id, row.length) for row in rows]
