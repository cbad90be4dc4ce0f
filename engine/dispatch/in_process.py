"""Drives a host's active runs as tasks of this process."""

import asyncio
import logging

from engine.errors import Refused, Superseded
from engine.loops import Ticker
from engine.runtime.driver import Driver
from engine.runtime.events import Answer
from engine.runtime.state import RunState
from engine.service import Engine
from engine.store import runs

log = logging.getLogger(__name__)

_POLL = 0.5


class Dispatcher:
    """Takes up queued runs, oldest first, and runs whose owner has died."""

    def __init__(self, engine: Engine, max_runs: int) -> None:
        self._engine = engine
        self._max_runs = max_runs
        self._drivers: dict[str, Driver] = {}
        self.ticker = Ticker(self._look, _POLL)

    async def _look(self) -> None:
        engine = self._engine
        for row in await engine.database.read(lambda db: runs.active(db, engine.host.name)):
            if driver := self._drivers.get(row.id):
                _pass_on_cancel(row, driver)
            elif len(self.ticker.tasks) < self._max_runs and not engine.is_held_elsewhere(
                row.owner
            ):
                self.ticker.start(row.id, self._drive)

    async def _drive(self, run_id: str) -> None:
        try:
            if driver := await self._engine.claim(run_id):
                self._drivers[run_id] = driver
                await driver.drive()
        except Superseded:
            log.warning("run %s was taken over", run_id)
        finally:
            self._drivers.pop(run_id, None)


async def drive_one(engine: Engine, run_id: str, interrupt: asyncio.Event) -> RunState:
    """Drive one run in the foreground. Setting `interrupt` leaves it waiting for a retry."""
    driver = await engine.claim(run_id)
    if driver is None:
        raise Refused(f"Run {run_id} is in the hands of another process.")

    async def watch_for_cancel() -> None:
        while True:
            await asyncio.sleep(_POLL)
            _pass_on_cancel(await engine.database.read(lambda db: runs.get(db, run_id)), driver)

    async def watch_for_interrupt() -> None:
        await interrupt.wait()
        driver.interrupt()

    watchers = [asyncio.create_task(watch()) for watch in (watch_for_cancel, watch_for_interrupt)]
    try:
        return await driver.drive()
    finally:
        for watcher in watchers:
            watcher.cancel()


def _pass_on_cancel(row: runs.RunRow | None, driver: Driver) -> None:
    if row and row.cancel_request:
        driver.cancel(Answer.model_validate_json(row.cancel_request))
