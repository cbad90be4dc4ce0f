"""SQLite behind one writer thread, which commits whatever has queued up as one transaction."""

import asyncio
import fcntl
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, create_engine, event, inspect, text

from engine.errors import Refused
from engine.store.tables import REVISION

T = TypeVar("T")
_Job = tuple[Callable[[Connection], Any], Future[Any]]


class Database:
    def __init__(self, path: Path) -> None:
        url = URL.create("sqlite", database=str(path))
        self._engine = create_engine(url, connect_args={"timeout": 30})
        event.listen(self._engine, "connect", _configure)
        with path.with_name(path.name + ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._migrate(path)
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._serve, name="database", daemon=True)
        self._writer.start()

    async def write(self, job: Callable[[Connection], T]) -> T:
        """Run `job` and return once it is on disk. It may be run twice; only one try commits."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        self._jobs.put((job, future))
        return await asyncio.wrap_future(future)

    async def read(self, job: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self._engine.connect() as connection:
                return job(connection)

        return await asyncio.to_thread(run)

    def close(self) -> None:
        self._jobs.put(None)
        self._writer.join()
        self._engine.dispose()

    def _migrate(self, path: Path) -> None:
        with self._engine.connect() as connection:
            stored = None
            if inspect(connection).has_table("alembic_version"):
                stored = connection.scalar(text("SELECT version_num FROM alembic_version"))
            if stored == REVISION:
                return
            from engine.store import migrations

            if stored and not migrations.knows(stored):
                raise Refused(
                    f"{path} was written by a newer release (schema {stored}). Upgrade to open it."
                )
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            migrations.upgrade(connection)
            connection.commit()

    def _serve(self) -> None:
        with self._engine.connect() as connection:
            while True:
                batch = [self._jobs.get()]
                batch += [self._jobs.get() for _ in range(self._jobs.qsize())]
                if jobs := [job for job in batch if job]:
                    _commit(connection, jobs)
                if None in batch:
                    return


def _commit(connection: Connection, jobs: list[_Job]) -> None:
    try:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        results = [job(connection) for job, _ in jobs]
        connection.commit()
    except Exception as error:
        connection.rollback()
        if len(jobs) == 1:
            jobs[0][1].set_exception(error)
        else:  # so that one bad job does not fail its neighbours
            for job in jobs:
                _commit(connection, [job])
    else:
        for (_, future), result in zip(jobs, results, strict=True):
            future.set_result(result)


def _configure(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA foreign_keys=ON")
