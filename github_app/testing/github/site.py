"""Everything that the stand-in knows, behind one lock."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from github_app.testing.github.auth import BOT_LOGIN, Grant, Installation
from github_app.testing.github.clock import Clock
from github_app.testing.github.errors import found
from github_app.testing.github.rates import RateLimits
from github_app.testing.github.traffic import Traffic
from github_app.testing.github.webhooks import Webhooks

if TYPE_CHECKING:
    from github_app.testing.github.repository import Repository


@dataclass
class Account:
    login: str
    id: int
    type: str


@dataclass
class Download:
    content: bytes
    expires: float


class Site:
    def __init__(self, url: str, enterprise: bool) -> None:
        self.url = url
        self.enterprise = enterprise
        self.api_url = f"{url}/api/v3" if enterprise else url
        self.clock = Clock()
        self.created_at = self.clock.stamp()
        self.installation = Installation(self.clock)
        self.limits = RateLimits(self.clock)
        self.traffic = Traffic()
        self.webhooks = Webhooks(url.partition("://")[2] if enterprise else None)
        self.repositories: list[Repository] = []
        self.accounts: dict[str, Account] = {}
        self.teams: dict[str, list[str]] = {}
        self.downloads: dict[str, Download] = {}  # by path
        self.lock = threading.RLock()
        self._depth = 0
        # Real ids are past 32 bits.
        self._ids = itertools.count(5_000_000_001)
        for login in (BOT_LOGIN, "maintainer", "stranger"):
            self.account(login)

    def next_id(self) -> int:
        return next(self._ids)

    def account(self, login: str) -> Account:
        """The account with this login, made on first mention."""
        if login.lower() not in self.accounts:
            kind = "Bot" if login.endswith("[bot]") else "User"
            self.accounts[login.lower()] = Account(login, self.next_id(), kind)
        return self.accounts[login.lower()]

    def teams_of(self, login: str) -> list[str]:
        """Each as `org/slug`, in lower case."""
        teams = self.teams.items()
        return [team.lower() for team, logins in teams if login.lower() in map(str.lower, logins)]

    def visible(self, grant: Grant) -> list["Repository"]:
        return [repo for repo in self.repositories if grant.reaches(repo.id)]

    def repository(self, grant: Grant, full_name: str) -> "Repository":
        return found(r for r in self.visible(grant) if r.full_name.lower() == full_name.lower())

    @contextmanager
    def change(self, wait: bool = True) -> Iterator[None]:
        """Hold the lock. The outermost change then waits for its webhooks to be answered.

        An API call does not wait, because its caller is usually the webhooks' receiver.
        """
        with self.lock:
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
            outermost = self._depth == 0
        if wait and outermost:
            self.webhooks.flush()
