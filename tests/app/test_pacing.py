import asyncio
import selectors

import pytest

from github_app.github.pacing import Pace, Urgency, now, urgency


class VirtualTime(selectors.DefaultSelector):
    time = 0.0

    def select(self, timeout=None):
        self.time += max(timeout, 1e-6)
        return super().select(0)


@pytest.fixture
def run():
    clock = VirtualTime()
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.time
    yield loop.run_until_complete
    loop.close()


async def write(pace, log, level=Urgency.WORK):
    with urgency(level):
        async with pace.writing():
            log.append((now(), level))
            await asyncio.sleep(0.01)


def within(times, window, limit):
    return all(b - a >= window for a, b in zip(times, times[limit:], strict=False))


def test_writes_and_reads_stay_within_githubs_limits(run):
    pace, writes, reads = Pace(), [], []

    async def read():
        async with pace.reading():
            reads.append(now())

    async def flood():
        await asyncio.gather(*(write(pace, writes) for _ in range(1100)))
        await asyncio.gather(*(read() for _ in range(1100)))

    run(flood())

    times = [at for at, _ in writes]
    assert len(times) == len(reads) == 1100
    assert within(times, 60, 80) and within(times, 3600, 500) and within(reads, 60, 900 - 80 * 5)


def test_a_result_overtakes_all_that_waits_even_what_was_next(run):
    pace, log = Pace(), []

    async def scene():
        pace.block(30)
        levels = sorted(Urgency, reverse=True)
        tasks = []
        for level in levels:
            tasks.append(asyncio.create_task(write(pace, log, level)))
            await asyncio.sleep(1)
        await asyncio.gather(*tasks)

    run(scene())

    assert [level for _, level in log] == sorted(Urgency) and log[0][0] >= 30


def test_a_cancelled_writer_does_not_hold_up_the_queue(run):
    pace, log = Pace(), []

    async def scene():
        pace.block(30)
        first, second = (asyncio.create_task(write(pace, log)) for _ in range(2))
        await asyncio.sleep(1)
        first.cancel()
        await second

    run(scene())

    assert len(log) == 1


def test_progress_leaves_room_for_what_is_still_owed(run):
    async def edits_in_an_hour(owed):
        pace, log, start = Pace(), [], now()
        pace.owed = owed
        while now() - start < 3500:
            if pace.has_room(Urgency.PROGRESS):
                await write(pace, log, Urgency.PROGRESS)
            await asyncio.sleep(1)
        return len(log)

    assert [run(edits_in_an_hour(owed)) for owed in (0, 400, 500)] == [200, 80, 0]
