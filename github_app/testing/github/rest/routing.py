"""How a route is declared, what it is given and what it returns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from github_app.testing.github.auth import Grant
from github_app.testing.github.clock import stamp
from github_app.testing.github.errors import Json, Refusal, Violation, found
from github_app.testing.github.issues import Issue
from github_app.testing.github.pulls import Pull
from github_app.testing.github.repository import Repository
from github_app.testing.github.site import Site
from github_app.testing.github.traffic import Exchange

T = TypeVar("T")

_REPOSITORY = r"/(?:repos/(?P<repo>[^/]+/[^/]+)|repositories/(?P<repo_id>\d+))"
_PARTS = {"number": r"\d+", "id": r"\d+", "ref": ".+", "name": ".+"} | dict.fromkeys(
    ("login", "org", "slug", "sha"), "[^/]+"
)


@dataclass
class Reply:
    body: Any
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Call:
    site: Site
    exchange: Exchange
    parts: dict[str, str]
    grant: Grant

    @property
    def body(self) -> Any:
        return self.exchange.body or {}

    @property
    def query(self) -> dict[str, str]:
        return self.exchange.query

    @property
    def id(self) -> int:
        return int(self.parts["id"])

    @cached_property
    def repo(self) -> Repository:
        if number := self.parts["repo_id"]:
            return found(r for r in self.site.visible(self.grant) if r.id == int(number))
        return self.site.repository(self.grant, self.parts["repo"])

    @cached_property
    def issue(self) -> Issue:
        return found(t for t in self.repo.threads if t.number == int(self.parts["number"]))

    @cached_property
    def pull(self) -> Pull:
        return found(p for p in self.repo.pulls if p is self.issue)

    def commit(self, ref: str) -> str:
        if sha := self.repo.git.resolve(ref):
            return sha
        raise Refusal(422, f"No commit found for SHA: {ref}")

    def in_state(self, thread: Issue) -> bool:
        return self.query.get("state", "open") in ("all", thread.state)

    def since(self) -> str:
        """The `since` parameter, in a form that compares with timestamps."""
        try:
            return stamp(datetime.fromisoformat(self.query["since"]).timestamp())
        except KeyError:
            return ""
        except ValueError as error:
            raise Violation(422, "Validation Failed", f"since: {error}") from error

    def page(self, items: Sequence[T], shape: Callable[[T], Json], key: str = "") -> Reply:
        """With a `key` the list is put under it, beside `total_count`."""
        size, number = min(self._count("per_page", 30), 100), self._count("page", 1)
        last = max(1, -(-len(items) // size))
        pages = {"prev": number - 1, "first": 1} if number > 1 else {}
        pages |= {"next": number + 1, "last": last} if number < last else {}
        path = quote(re.sub(f"^{_REPOSITORY}", f"/repositories/{self.repo.id}", self.exchange.path))
        link = ", ".join(
            f'<{self.site.api_url}{path}?{urlencode({**self.query, "page": page})}>; rel="{rel}"'
            for rel, page in pages.items()
        )
        shown = [shape(item) for item in items[(number - 1) * size : number * size]]
        body = {"total_count": len(items), key: shown} if key else shown
        return Reply(body, headers={"Link": link} if link else {})

    def _count(self, name: str, default: int) -> int:
        text = self.query.get(name, "")
        return int(text) if text.isdecimal() and int(text) else default


Handler = Callable[[Call], Reply]


@dataclass(frozen=True)
class Route:
    method: str
    pattern: re.Pattern[str]
    handler: Handler
    needs: Sequence[str]
    bodies: Sequence[str]
    query: Sequence[str]


_ROUTES: list[Route] = []


def route(
    line: str, needs: str = "", body: str = "", query: str = ""
) -> Callable[[Handler], Handler]:
    """Register a handler for a line such as `GET {repo}/issues/{number}`.

    The other arguments are lists of words: the permissions of which one is needed, the githubkit
    models of which the body must fit one, and the query parameters that the stand-in honours.
    """
    method, path = line.split()
    parts = {name: f"(?P<{name}>{pattern})" for name, pattern in _PARTS.items()}
    pattern = re.compile(path.format(repo=_REPOSITORY, **parts))

    def register(handler: Handler) -> Handler:
        _ROUTES.append(Route(method, pattern, handler, needs.split(), body.split(), query.split()))
        return handler

    return register


def match(exchange: Exchange) -> tuple[Route, dict[str, str]]:
    for known in _ROUTES:
        if known.method == exchange.method and (hit := known.pattern.fullmatch(exchange.path)):
            if unknown := exchange.query.keys() - {*known.query, "page", "per_page"}:
                names = ", ".join(sorted(unknown))
                raise Violation(422, "Validation Failed", f"unknown query parameter: {names}")
            return known, hit.groupdict()
    raise Violation(404, "Not Found", "the stand-in has no such route")
