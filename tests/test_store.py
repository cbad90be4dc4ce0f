import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from engine.errors import Refused, Superseded
from engine.runtime import events as ev
from engine.runtime import journal
from engine.store import runs
from engine.store.database import Database
from engine.store.tables import REVISION, metadata

pytestmark = pytest.mark.anyio


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "archon.db")) as opened:
        yield opened


async def test_the_migrations_add_up_to_the_declared_schema(database):
    def compare(connection):
        context = MigrationContext.configure(connection)
        return context.get_current_revision(), compare_metadata(context, metadata)

    assert await database.read(compare) == (REVISION, [])


def test_a_database_from_a_newer_release_is_refused(database, tmp_path):
    with closing(sqlite3.connect(tmp_path / "archon.db")) as raw, raw:
        raw.execute("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(Refused, match="newer release"):
        Database(tmp_path / "archon.db")


async def test_a_driver_that_lost_its_run_cannot_write(database):
    allowance = ev.Allowance(usd=1, minutes=1, node_usd=1, daily_usd=1)
    names = dict.fromkeys(("host", "project", "subject", "workflow", "requested_by"), "x")
    created = ev.RunCreated(**names, sources={}, outline=(), budget=allowance, cap=allowance)
    await database.write(lambda db: journal.create(db, "run", created, None, ()))

    async def claim(owner):
        row = await database.write(lambda db: runs.claim(db, "run", owner, lambda _: False))
        state = await database.read(lambda db: journal.load(db, "run"))
        return journal.Journal(database, state, row.epoch, lambda *_: None, lambda _: None)

    stale, current = await claim("first"), await claim("second")
    stale.record(ev.RunEnded(status="failed"))
    current.record(ev.RunStarted())

    with pytest.raises(Superseded):
        await stale.flush()
    await current.flush()
    assert (await database.read(lambda db: journal.load(db, "run"))).status == "running"
