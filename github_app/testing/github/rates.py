"""Primary and secondary rate limits of one installation."""

import math
from collections import deque

from github_app.testing.github.clock import Clock
from github_app.testing.github.errors import Violation

_HOUR = 3600


class _Window:
    """What was spent in the last so many seconds."""

    def __init__(self, seconds: int) -> None:
        self._seconds = seconds
        self._moments: deque[float] = deque()

    def admit(self, now: float, cost: int, limit: int) -> None:
        while self._moments and self._moments[0] <= now - self._seconds:
            self._moments.popleft()
        if len(self._moments) + cost > limit:
            oldest = self._moments[0] if self._moments else now
            raise Violation(
                403,
                "You have exceeded a secondary rate limit.",
                headers={"Retry-After": str(math.ceil(oldest + self._seconds - now))},
            )

    def add(self, now: float, cost: int) -> None:
        self._moments.extend([now] * cost)


class RateLimits:
    """The four public attributes are GitHub's figures; a test may change them."""

    def __init__(self, clock: Clock) -> None:
        self.requests_per_hour = 5000
        self.points_per_minute = 900
        self.writes_per_minute = 80
        self.writes_per_hour = 500
        self._clock = clock
        self._used = 0
        self._reset = 0
        self._points = _Window(60)
        self._minute = _Window(60)
        self._hour = _Window(_HOUR)

    def spend(self, write: bool) -> None:
        now = self._clock.now()
        if now >= self._reset:
            self._used, self._reset = 0, int(now) + _HOUR
        if self._used >= self.requests_per_hour:
            raise Violation(403, "API rate limit exceeded for installation.")
        charges = [(self._points, 5 if write else 1, self.points_per_minute)]
        if write:
            charges.append((self._minute, 1, self.writes_per_minute))
            charges.append((self._hour, 1, self.writes_per_hour))
        for window, cost, limit in charges:
            window.admit(now, cost, limit)
        for window, cost, _ in charges:
            window.add(now, cost)
        self._used += 1

    def refund(self) -> None:
        """A 304 does not count against the primary limit."""
        self._used -= 1

    def headers(self) -> dict[str, str]:
        return {
            "X-RateLimit-Limit": str(self.requests_per_hour),
            "X-RateLimit-Remaining": str(max(0, self.requests_per_hour - self._used)),
            "X-RateLimit-Used": str(self._used),
            "X-RateLimit-Reset": str(self._reset),
            "X-RateLimit-Resource": "core",
        }
