"""GitHub's time, which a test can move forward."""

import time
from datetime import UTC, datetime


class Clock:
    def __init__(self) -> None:
        self.ahead = 0.0

    def now(self) -> float:
        return time.time() + self.ahead

    def stamp(self) -> str:
        return stamp(self.now())


def stamp(moment: float) -> str:
    """A timestamp as GitHub writes it: UTC, whole seconds."""
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
