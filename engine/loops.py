"""The shape of every background worker: look for work when woken, or now and then."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import Any

log = logging.getLogger(__name__)


class Ticker:
    """Calls `look` when woken and every `interval` seconds, but at most once per `rest`.

    The interval is for work that another process has stored without telling this one.
    """

    def __init__(
        self, look: Callable[[], Awaitable[None]], interval: float, rest: float = 0
    ) -> None:
        self.tasks: dict[Hashable, asyncio.Task[None]] = {}
        self._look = look
        self._interval = interval
        self._rest = rest
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    def start(self, key: Hashable, job: Callable[[Any], Awaitable[None]]) -> None:
        """Run `job(key)`, unless a job with that key is still running."""
        if key not in self.tasks:
            self.tasks[key] = asyncio.create_task(self._run(key, job))

    async def serve(self) -> None:
        """Runs until cancelled, and then cancels its jobs."""
        try:
            while True:
                self._woken.clear()
                try:
                    await self._look()
                except Exception:
                    log.exception("could not look for work")
                await asyncio.sleep(self._rest)
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._interval):
                        await self._woken.wait()
        finally:
            tasks = list(self.tasks.values())
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, key: Hashable, job: Callable[[Any], Awaitable[None]]) -> None:
        try:
            await job(key)
        except Exception:
            log.exception("work on %s stopped, and will be taken up again", key)
            await asyncio.sleep(10)
        finally:
            del self.tasks[key]
            self.wake()
