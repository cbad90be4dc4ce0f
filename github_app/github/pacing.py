"""Keeps one installation's writes within GitHub's limits on creating content."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_MINUTE, _HOUR = 60, 3600
# GitHub allows 80 a minute and 500 an hour. Edits may count, so they are counted here.
_LIMITS = ((_MINUTE, 75), (_HOUR, 480))
# Writes that can be left out stop here, which keeps the rest for those that cannot.
_SPARE_LIMITS = ((_MINUTE, 20), (_HOUR, 200))
# Past this many in a minute, GitHub asks for a second between writes.
_MANY = 40


class Pace:
    def __init__(self) -> None:
        self._sent: deque[float] = deque(maxlen=max(count for _, count in _LIMITS))
        self._blocked_until = 0.0
        self._serial = asyncio.Lock()

    def delay(self, now: float, *, essential: bool = True) -> float:
        """Seconds until the next write may go."""
        earliest = self._blocked_until
        for window, count in _LIMITS if essential else _SPARE_LIMITS:
            if len(self._sent) >= count:
                earliest = max(earliest, self._sent[-count] + window)
        if len(self._sent) >= _MANY and now - self._sent[-_MANY] < _MINUTE:
            earliest = max(earliest, self._sent[-1] + 1)
        return max(earliest - now, 0)

    def count(self, now: float) -> None:
        self._sent.append(now)

    @property
    def has_spare(self) -> bool:
        return not self.delay(time.monotonic(), essential=False)

    def block(self, seconds: float) -> None:
        """GitHub said to wait. That holds for reads too."""
        self._blocked_until = max(self._blocked_until, time.monotonic() + seconds)

    @asynccontextmanager
    async def turn(self, *, write: bool) -> AsyncIterator[None]:
        if not write:
            await asyncio.sleep(max(self._blocked_until - time.monotonic(), 0))
            yield
            return
        async with self._serial:
            await asyncio.sleep(self.delay(time.monotonic()))
            self.count(time.monotonic())
            yield
