"""Keeps one installation's requests within GitHub's limits, and sends what matters most first."""

import asyncio
import heapq
from bisect import bisect_right
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from enum import IntEnum
from itertools import count

_MINUTE, _HOUR = 60, 3600
# GitHub allows 80 writes a minute and 500 an hour. Edits may count, so they are counted here.
_PER_MINUTE, _PER_HOUR = 75, 480
# Past this many in a minute, GitHub asks for a second between writes.
_MANY = 40
# Of 900 points a minute, a write takes 5 and a read 1. At most 100 requests may be under way.
_READS_PER_MINUTE = 500
_READS_AT_ONCE = 50
_CROWD = 5  # waiting writes


class Urgency(IntEnum):
    RESULT = 0  # a run needs a person, or has ended
    WORK = 1  # replies, a workflow's own actions, new commits and verdicts
    NEWS = 2  # a run is queued, or has begun
    PROGRESS = 3
    REACTION = 4


# What can be left out is begun only below these, which keeps the rest for what cannot.
_ROOM = {Urgency.NEWS: (60, 300), Urgency.PROGRESS: (20, 200), Urgency.REACTION: (40, 100)}
_urgency = ContextVar("urgency", default=Urgency.WORK)


@contextmanager
def urgency(level: Urgency) -> Iterator[None]:
    """The place in the queue of the writes that this task makes inside the block."""
    token = _urgency.set(level)
    try:
        yield
    finally:
        _urgency.reset(token)


def now() -> float:
    return asyncio.get_running_loop().time()


class Pace:
    def __init__(self) -> None:
        self.owed = 0  # writes that unfinished runs are likely to need
        self._sent: deque[float] = deque(maxlen=_PER_HOUR)
        self._read: deque[float] = deque(maxlen=_READS_PER_MINUTE)
        self._readers = asyncio.Semaphore(_READS_AT_ONCE)
        self._blocked_until = 0.0
        self._queue: list[tuple[Urgency, int, asyncio.Event]] = []
        self._arrivals = count()
        self._writing = False

    def has_room(self, level: Urgency) -> bool:
        """Whether to begin a write that can be left out."""
        at, (per_minute, per_hour) = now(), _ROOM[level]
        minute, hour = (self._since(at - span) + len(self._queue) for span in (_MINUTE, _HOUR))
        if level > Urgency.NEWS and (self.is_tight or len(self._queue) >= _CROWD):
            return False
        return at >= self._blocked_until and minute < per_minute and hour < per_hour

    @property
    def is_tight(self) -> bool:
        """Whether the unfinished runs may need all that is left of this hour's writes."""
        return self._since(now() - _HOUR) + len(self._queue) + self.owed >= _PER_HOUR

    @property
    def has_spare(self) -> bool:
        return self.has_room(Urgency.PROGRESS)

    def block(self, seconds: float) -> None:
        """GitHub said to wait. That holds for reads too."""
        self._blocked_until = max(self._blocked_until, now() + seconds)

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[None]:
        async with self._readers:
            while (delay := self._delay(self._read, (_MINUTE, _READS_PER_MINUTE))) > 0:
                await asyncio.sleep(delay)
            self._read.append(now())
            yield

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        """One write at a time. Who is next is decided when a write may go, not before."""
        called = asyncio.Event()
        ticket = (_urgency.get(), next(self._arrivals), called)
        heapq.heappush(self._queue, ticket)
        try:
            while (delay := self._wait_of(called)) != 0:
                called.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(delay):
                        await called.wait()
            self._writing = True
        finally:
            self._queue.remove(ticket)
            heapq.heapify(self._queue)
            self._call_next()
        try:
            yield
        finally:
            self._sent.append(now())  # at its end, which is no earlier than GitHub counts it
            self._writing = False
            self._call_next()

    def _wait_of(self, called: asyncio.Event) -> float | None:
        """Seconds until that writer may go; None while another is ahead of it."""
        if self._writing or self._queue[0][2] is not called:
            return None
        busy = [(1, 1)] if self._since(now() - _MINUTE) >= _MANY else []
        return self._delay(self._sent, (_MINUTE, _PER_MINUTE), (_HOUR, _PER_HOUR), *busy)

    def _call_next(self) -> None:
        if self._queue:
            self._queue[0][2].set()

    def _since(self, moment: float) -> int:
        return len(self._sent) - bisect_right(self._sent, moment)

    def _delay(self, moments: deque[float], *limits: tuple[int, int]) -> float:
        full = (moments[-most] + span for span, most in limits if len(moments) >= most)
        return max(max([self._blocked_until, *full]) - now(), 0)
