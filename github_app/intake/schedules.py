"""`on.schedule`: when a time comes, an event goes into the inbox like any other."""

import json
import time
from collections.abc import Awaitable, Callable, Mapping

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from engine.language.schema.triggers import TriggersSpec, next_time
from engine.store.database import Database
from engine.store.tables import schedules
from github_app.origin import RepositoryRef

INTERVAL = 5  # seconds between looks at the clock


async def keep(
    database: Database, ref: RepositoryRef, triggers: Mapping[str, TriggersSpec]
) -> None:
    """Make the repository's schedules these. One that stays keeps its next time."""
    place, own = ref.model_dump_json(), schedules.c.project == ref.project
    wanted = {(name, cron, place) for name, spec in triggers.items() for cron in spec.schedule}
    rows = await database.read(lambda db: db.execute(select(schedules).where(own)).all())
    if wanted == {(row.workflow, row.cron, row.place) for row in rows}:
        return
    due = {(row.workflow, row.cron): row.due_at for row in rows}

    def replace(connection: Connection) -> None:
        connection.execute(delete(schedules).where(own))
        for name, cron, _ in wanted:
            at = due.get((name, cron)) or next_time(cron, time.time())
            values = {"workflow": name, "cron": cron, "place": place, "due_at": at}
            connection.execute(insert(schedules).values(project=ref.project, **values))

    await database.write(replace)


async def forget(database: Database, is_gone: Callable[[RepositoryRef], bool]) -> None:
    places = await database.read(lambda db: db.scalars(select(schedules.c.place).distinct()).all())
    for ref in filter(is_gone, map(RepositoryRef.model_validate_json, places)):
        await keep(database, ref, {})


async def look(database: Database, store: Callable[[str, str, bytes], Awaitable[None]]) -> None:
    """Times that passed while the server was down give one event."""
    now = time.time()
    query = select(schedules).where(schedules.c.due_at <= now)
    for row in await database.read(lambda db: db.execute(query).all()):
        ref = RepositoryRef.model_validate_json(row.place)
        event = {
            "workflow": row.workflow,
            "sender": {"login": ""},
            "installation": {"id": ref.installation_id},
            "repository": ref.model_dump(),
        }
        guid = f"schedule:{row.project}:{row.workflow}:{row.due_at:.0f}"
        await store(guid, "schedule", json.dumps(event).encode())
        same: list[ColumnElement[bool]] = [
            key == row._mapping[key] for key in schedules.primary_key
        ]
        await _advance(database, same, next_time(row.cron, now))


async def _advance(database: Database, row: list[ColumnElement[bool]], to: float) -> None:
    await database.write(
        lambda db: db.execute(update(schedules).where(*row).values(due_at=to)).close()
    )
