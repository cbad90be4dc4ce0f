"""Authenticated, paced requests to GitHub, with retries that never repeat a creation."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import githubkit
from githubkit import Response
from githubkit.exception import GraphQLFailed, RateLimitExceeded, RequestError, RequestFailed
from githubkit.graphql import GraphQLResponse

from engine.retries import retrying
from github_app.github.pacing import Pace, Urgency, urgency

_API_VERSION = {"X-GitHub-Api-Version": "2022-11-28"}
_REMEMBERED = 500
_TOKEN_REUSE = 45 * 60  # of its 60 minutes, which leaves a long push time to finish


class GitHubError(Exception):
    def __init__(self, message: str, status: int | None) -> None:
        super().__init__(message)
        self.status = status  # None if no answer came

    @property
    def transient(self) -> bool:
        return self.status is None or self.status >= 500 or self.status == 429


class GitHub:
    """The App's connection. Tasks that use it must start inside `connected`."""

    def __init__(self, api_url: str, app_id: str, private_key: str) -> None:
        options: dict[str, Any] = {
            "base_url": api_url,
            "user_agent": "archon-app",
            "timeout": 30,
            "http_cache": False,
            "auto_retry": False,  # githubkit would repeat a POST that may have landed
        }
        self.api_url = api_url.rstrip("/")
        self._app = githubkit.GitHub(githubkit.AppAuthStrategy(app_id, private_key), **options)
        self._api = githubkit.GitHub(**options)
        self._tokens: dict[object, tuple[str, float]] = {}
        self._minting: dict[object, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._paces: dict[int, Pace] = defaultdict(Pace)
        self._seen: dict[str, tuple[str, Any]] = {}  # ETag and content by URL, oldest first
        self._asking: dict[str, asyncio.Task[Any]] = {}
        self._login: str | None = None

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        async with self._app, self._api:
            yield

    def pace(self, installation: int) -> Pace:
        return self._paces[installation]

    async def login(self) -> str:
        """The App's name as the author of comments."""
        if self._login is None:
            self._login = f"{(await self._as_app('GET', '/app'))['slug']}[bot]"
        return self._login

    async def token(
        self,
        installation: int,
        repository: int,
        permissions: Mapping[str, str] | None = None,
        *,
        fresh: bool = False,
    ) -> str:
        """A token for one repository, with all the App's permissions unless some are named."""
        key = (installation, repository, tuple(sorted((permissions or {}).items())))
        async with self._minting[key]:
            token, minted_at = self._tokens.get(key, ("", 0))
            if fresh or time.time() - minted_at > _TOKEN_REUSE:
                scope = {"repository_ids": [repository]}
                body = {**scope, "permissions": dict(permissions)} if permissions else scope
                path = f"/app/installations/{installation}/access_tokens"
                token = (await self._as_app("POST", path, json=body))["token"]
                self._tokens[key] = token, time.time()
            return token

    async def request(
        self, installation: int, repository: int, method: str, url: str, **options: Any
    ) -> Response[Any]:
        """Raises `GitHubError`. A POST that may have landed is left for the caller to look up."""
        send = partial(self.send, installation, repository, method, url, **options)
        if method == "POST" and url.endswith("/reactions"):
            if not self.pace(installation).has_room(Urgency.REACTION):
                raise GitHubError("Reactions are left out while writes are scarce.", 403)
            with urgency(Urgency.REACTION):
                return await send()
        return await (send() if method == "POST" else retrying(send))

    async def latest(self, installation: int, repository: int, url: str) -> Any:
        """A resource's JSON, by a conditional request that callers of the same moment share."""
        if url not in self._asking:
            task = self._asking[url] = asyncio.create_task(
                self._revalidate(installation, repository, url)
            )
            task.add_done_callback(lambda _: self._asking.pop(url))
        return await asyncio.shield(self._asking[url])

    async def _revalidate(self, installation: int, repository: int, url: str) -> Any:
        etag, content = self._seen.pop(url, ("", None))
        headers = {"If-None-Match": etag} if etag else {}
        response = await self.request(installation, repository, "GET", url, headers=headers)
        if response.status_code != 304:
            etag, content = response.headers.get("etag", ""), response.json()
        self._seen[url] = etag, content
        if len(self._seen) > _REMEMBERED:
            del self._seen[next(iter(self._seen))]
        return content

    async def graphql(
        self, installation: int, repository: int, query: str, variables: Mapping[str, Any]
    ) -> dict[str, Any]:
        base = self.api_url
        url = base.removesuffix("/v3") + "/graphql"  # Enterprise Server: /api/v3 and /api/graphql
        body = {"query": query, "variables": variables}
        response = await retrying(
            lambda: self.send(
                installation, repository, "POST", url, json=body, response_model=GraphQLResponse
            )
        )
        try:
            return self._api.graphql.parse_graphql_response(response)
        except GraphQLFailed as failure:
            messages = "; ".join(error.message for error in failure.response.errors or ())
            raise GitHubError(f"GitHub refused: {messages}", 422) from None
        except RateLimitExceeded as limit:
            self.pace(installation).block(limit.retry_after.total_seconds())
            raise GitHubError("GitHub's rate limit is spent for now.", 429) from None

    async def send(
        self, installation: int, repository: int, method: str, url: str, **options: Any
    ) -> Response[Any]:
        """As `request`, but nothing that may have landed is sent again."""
        pace, expired, limited = self.pace(installation), False, 0
        given = options.pop("headers", {})
        while True:
            try:
                async with pace.reading() if method == "GET" else pace.writing():
                    token = await self.token(installation, repository, fresh=expired)
                    headers = {**given, **_API_VERSION, "Authorization": f"Bearer {token}"}
                    return await self._api.arequest(method, url, headers=headers, **options)
            except RequestError as error:
                failure = _explain(error, method, url)
                if (wait := _rate_limit_wait(error)) is not None and limited < 3:
                    pace.block(max(wait, 2**limited))
                    limited += 1
                elif failure.status == 401 and not expired:
                    expired = True
                else:
                    raise failure from None

    async def _as_app(self, method: str, path: str, **options: Any) -> Any:
        async def send() -> Any:
            try:
                response = await self._app.arequest(method, path, headers=_API_VERSION, **options)
            except RequestError as error:
                raise _explain(error, method, path) from None
            return response.json()

        return await retrying(send)


def _rate_limit_wait(error: RequestError[Any]) -> float | None:
    if isinstance(error, RateLimitExceeded):
        return error.retry_after.total_seconds()
    if isinstance(error, RequestFailed) and error.response.status_code in (403, 429):
        unannounced = error.response.status_code == 429 or "secondary rate" in error.response.text
        return 60 if unannounced else None
    return None


def _explain(error: RequestError[Any], method: str, url: str) -> GitHubError:
    if not isinstance(error, RequestFailed):
        return GitHubError(f"GitHub did not answer {method} {url}: {error.exc!r}", None)
    response = error.response
    message = f"GitHub answered {response.status_code} to {method} {url}: {response.text[:400]}"
    if response.status_code == 403 and (
        need := response.headers.get("x-accepted-github-permissions")
    ):
        message += f"\nThe App's installation needs the permission `{need}`."
    limited = _rate_limit_wait(error) is not None
    return GitHubError(message, 429 if limited else response.status_code)
