"""What each project has spent on models, by UTC day."""

import time

from sqlalchemy import Connection, select
from sqlalchemy.dialects.sqlite import insert

from engine.store.tables import spend


def day_of(at: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(at))


def add(connection: Connection, project: str, day: str, usd: float) -> None:
    new = insert(spend).values(project=project, day=day, usd=usd)
    more = {"usd": spend.c.usd + usd}
    connection.execute(new.on_conflict_do_update(index_elements=["project", "day"], set_=more))


def spent(connection: Connection, project: str, day: str) -> float:
    query = select(spend.c.usd).where(spend.c.project == project, spend.c.day == day)
    return float(connection.scalar(query) or 0)
