"""What the App reads and writes in one repository.

Whatever is created carries a marker or an id of ours, and is looked for first. So a write that
landed although its answer was lost is found, not repeated.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from datetime import UTC, datetime
from typing import Any, TypeAlias
from urllib.parse import quote

from engine.retries import retrying
from engine.workspace.mirror import Remote
from github_app.github.client import GitHub, GitHubError
from github_app.origin import RepositoryRef

Object: TypeAlias = dict[str, Any]

_CLOCK_SLACK = 600  # between this machine and GitHub
_READY = """mutation($id: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { isDraft } }
}"""


def marker(*key: object) -> str:
    """The invisible first line by which a comment, review or issue is found again."""
    return f"<!-- archon:{quote(':'.join(map(str, key)), safe=':/[]')} -->\n"


class Repository:
    def __init__(self, github: GitHub, ref: RepositoryRef) -> None:
        self.ref = ref
        self.github = github
        self.pace = github.pace(ref.installation_id)

    def remote(self, *, fresh: bool = False) -> Remote:
        """Git cannot renew a token that GitHub rejects, so a run that publishes takes new ones."""
        return Remote(self.ref.clone_url, lambda: self.token(fresh=fresh))

    async def token(self, permissions: Mapping[str, str] | None = None, fresh: bool = False) -> str:
        return await self.github.token(
            self.ref.installation_id, self.ref.id, permissions, fresh=fresh
        )

    async def can_write(self, login: str) -> bool:
        try:
            found = await self.call("GET", f"collaborators/{quote(login, safe='')}/permission")
        except GitHubError as error:
            if error.status == 404:
                return False
            raise
        return found["permission"] in ("admin", "write")

    async def latest(self, path: str) -> Any:
        """Costs nothing against the rate limit while the resource stays the same."""
        url = f"/repos/{self.ref.full_name}/{path}"
        return await self.github.latest(self.ref.installation_id, self.ref.id, url)

    # Comments

    async def react(self, comment_path: str, content: str) -> None:
        """GitHub keeps one reaction of a kind per user, so this is safe to repeat."""
        await retrying(lambda: self.call("POST", f"{comment_path}/reactions", content=content))

    def comments(self, number: int, **params: str) -> AsyncIterator[Object]:
        return self.pages(f"issues/{number}/comments", **params)

    async def comment_once(self, number: int, mark: str, body: str, since: float) -> Object:
        """The App's comment that starts with `mark`, made now if there is none since `since`."""
        return await self.once(
            lambda: self.marked(self.comments(number, since=_timestamp(since)), mark),
            lambda: self.call("POST", f"issues/{number}/comments", body=mark + body),
        )

    async def edit_comment(self, comment_id: int, body: str) -> None:
        await self.call("PATCH", f"issues/comments/{comment_id}", body=body)

    # Issues

    async def add_labels(self, number: int, labels: list[str]) -> None:
        await retrying(lambda: self.call("POST", f"issues/{number}/labels", labels=labels))

    async def issue_once(self, mark: str, since: float, *, body: str, **fields: Any) -> Object:
        return await self.once(
            lambda: self.marked(self.pages("issues", state="all", since=_timestamp(since)), mark),
            lambda: self.call("POST", "issues", body=mark + body, **fields),
        )

    async def edit_issue(self, number: int, **fields: Any) -> None:
        await self.call("PATCH", f"issues/{number}", **fields)

    # Pull requests

    async def pull(self, number: int) -> Object:
        return await self.call("GET", f"pulls/{number}")

    async def pull_once(self, branch: str, *, draft: bool, **fields: str) -> Object:
        """The open pull request from `branch`, made now if there is none."""
        head = f"{self.ref.full_name.partition('/')[0]}:{branch}"

        async def create() -> Object:
            try:
                return await self.call("POST", "pulls", head=branch, draft=draft, **fields)
            except GitHubError as error:
                if not (draft and error.status == 422 and "draft" in str(error).lower()):
                    raise
            return await self.call("POST", "pulls", head=branch, **fields)  # its plan has no drafts

        return await self.once(
            lambda: anext(self.pages("pulls", head=head, state="open"), None), create
        )

    async def edit_pull(self, number: int, body: str) -> None:
        await self.call("PATCH", f"pulls/{number}", body=body)

    async def mark_ready(self, pull: Object) -> None:
        await self.query(_READY, id=pull["node_id"])

    def reviews(self, number: int) -> AsyncIterator[Object]:
        return self.pages(f"pulls/{number}/reviews")

    def review_comments(self, number: int, **params: str) -> AsyncIterator[Object]:
        return self.pages(f"pulls/{number}/comments", **params)

    async def reply_once(
        self, number: int, thread: int, mark: str, body: str, since: float
    ) -> Object | None:
        """In the inline thread that starts with the comment `thread`. None if that is deleted."""
        path = f"pulls/{number}/comments/{thread}/replies"
        try:
            return await self.once(
                lambda: self.marked(self.review_comments(number, since=_timestamp(since)), mark),
                lambda: self.call("POST", path, body=mark + body),
            )
        except GitHubError as error:
            if error.status not in (404, 410, 422):
                raise
            return None

    async def review_once(self, number: int, mark: str, body: str, **fields: Any) -> Object:
        path = f"pulls/{number}/reviews"
        return await self.once(
            lambda: self.marked(self.pages(path), mark),
            lambda: self.call("POST", path, body=mark + body, event="COMMENT", **fields),
        )

    # Check runs

    async def check_once(self, commit: str, name: str, external_id: str, **fields: Any) -> Object:
        async def find() -> Object | None:
            path = f"commits/{commit}/check-runs"
            async for check in self.pages(path, "check_runs", check_name=name, filter="all"):
                if check["external_id"] == external_id:
                    return check
            return None

        identity = {"head_sha": commit, "name": name, "external_id": external_id}
        return await self.once(find, lambda: self.call("POST", "check-runs", **identity, **fields))

    async def edit_check(self, check_id: int, **fields: Any) -> None:
        await self.call("PATCH", f"check-runs/{check_id}", **fields)

    async def once(
        self, find: Callable[[], Awaitable[Object | None]], create: Callable[[], Awaitable[Object]]
    ) -> Object:
        async def attempt() -> Object:
            return await find() or await create()

        return await retrying(attempt)

    async def marked(self, candidates: AsyncIterator[Object], mark: str) -> Object | None:
        async for candidate in candidates:
            if (candidate["body"] or "").startswith(mark.strip()):
                author = candidate["user"] or {}
                if author.get("login") == await self.github.login():  # anyone can copy a marker
                    return candidate
        return None

    async def call(self, method: str, path: str, /, **body: Any) -> Object:
        url = f"/repos/{self.ref.full_name}/{path}"
        response = await self.github.request(
            self.ref.installation_id, self.ref.id, method, url, json=body or None
        )
        result: Object = response.json()
        return result

    async def download(self, path: str) -> bytes:
        url = f"/repos/{self.ref.full_name}/{path}"
        response = await self.github.request(self.ref.installation_id, self.ref.id, "GET", url)
        return response.content

    async def query(self, query: str, **variables: Any) -> Object:
        """The data of a GraphQL query, or of a mutation that does no harm when it is repeated."""
        return await self.github.graphql(self.ref.installation_id, self.ref.id, query, variables)

    async def pages(
        self, path: str, key: str | None = None, **params: str
    ) -> AsyncIterator[Object]:
        url: str | None = f"/repos/{self.ref.full_name}/{path}"
        query: Object | None = {**params, "per_page": 100}
        while url:
            response = await self.github.request(
                self.ref.installation_id, self.ref.id, "GET", url, params=query
            )
            for item in response.json()[key] if key else response.json():
                yield item
            url, query = response.raw_response.links.get("next", {}).get("url"), None


def _timestamp(since: float) -> str:
    return datetime.fromtimestamp(since - _CLOCK_SLACK, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
