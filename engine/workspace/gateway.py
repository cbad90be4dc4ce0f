"""Carries a node's `gh` and git requests to the forge, and adds the token on the way."""

import asyncio
import contextlib
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

import httpx

from engine.workspace import api_rules, push_rules, scope_rules
from engine.workspace.addresses import Refused
from engine.workspace.exchange import CHUNK, Exchange
from engine.workspace.forge import Forge, Names
from engine.workspace.mirror import Mirror, Remote, basic_credentials
from engine.workspace.sandbox import ResidentSandbox

_REQUEST_LIMIT = 2**21
_JSON_LIMIT = 2**25
_PUSH_LIMIT = 2**31
_API_HEADERS = ("accept", "user-agent", "graphql-features", "x-github-api-version", "time-zone")
_GIT_HEADERS = ("accept", "user-agent", "content-type", "git-protocol")
_RESPONSE_HEADERS = ("content-type", "link", "retry-after", "x-ratelimit-", "x-github-request-id")
_NOT_ACCESSIBLE = b"Resource not accessible by"
# The requests of git's smart HTTP protocol, and whether each belongs to a push.
_GIT_REQUESTS = {
    ("GET", "info/refs?service=git-upload-pack"): False,
    ("POST", "git-upload-pack"): False,
    ("GET", "info/refs?service=git-receive-pack"): True,
    ("POST", "git-receive-pack"): True,
}


class Gateway:
    def __init__(
        self,
        forge: Forge,
        permissions: Mapping[str, str],
        mirror: Mirror,
        sandbox: ResidentSandbox,
        check_push: push_rules.PushCheck | None,
    ) -> None:
        self._check_push = check_push
        self._forge = forge
        self._permissions = permissions
        self._mirror = mirror
        self._sandbox = sandbox
        self._client: httpx.AsyncClient | None = None
        self._connecting = asyncio.Lock()

    async def api(self, exchange: Exchange) -> None:
        body = b"".join([chunk async for chunk in exchange.body(_REQUEST_LIMIT)])
        if not self._permissions:
            raise Refused(
                "`gh` needs `permissions` on the node, on the workflow or in .archon/config.yaml, "
                "such as `permissions: {issues: write, pull_requests: write}`."
            )
        url, body = self._checked_call(exchange, body)
        token = await self._forge.token(api_rules.api_permissions(self._permissions))
        headers = _chosen(exchange, _API_HEADERS) | {"content-type": "application/json"}
        headers["authorization"] = f"Bearer {token}"
        async with self._call(exchange.method, url, headers, body) as response:
            chunks = scrubbed(response.aiter_bytes(), token)
            if "json" in response.headers.get("content-type", ""):
                chunks = self._checked_json(response, chunks)
            await _relay(exchange, response, chunks, token)

    async def git(self, exchange: Exchange, path: str) -> None:
        pushing = _GIT_REQUESTS.get((exchange.method, path))
        if pushing is None:
            raise Refused("The sandbox's proxy carries git's fetch and push, but not Git LFS.")
        wanted = self._git_permissions(pushing)
        remote = Remote(self._forge.clone_url, lambda: self._forge.token(wanted))
        headers = _chosen(
            exchange, _GIT_HEADERS if pushing else (*_GIT_HEADERS, "content-encoding")
        )
        with self._sandbox.scratch_file() as body:
            with body.open("wb") as file:
                async for chunk in exchange.body(_PUSH_LIMIT if pushing else _JSON_LIMIT):
                    file.write(chunk)
            if path == "git-receive-pack" and not await self._admit(exchange, body, remote):
                return
            token = await self._forge.token(wanted)
            headers["authorization"] = f"Basic {basic_credentials(token)}"
            url = f"{remote.url.rstrip('/')}/{path}"
            content = _chunks(body) if exchange.method == "POST" else b""
            if exchange.method == "POST":
                headers["content-length"] = str(body.stat().st_size)
            async with self._call(exchange.method, url, headers, content) as response:
                await _relay(exchange, response, scrubbed(response.aiter_bytes(), token), token)

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()

    def _checked_call(self, exchange: Exchange, body: bytes) -> tuple[str, bytes]:
        names, api = Names.of(self._forge), self._forge.api_url.rstrip("/")
        host = exchange.headers.get("host", "").lower()
        # Links to further pages name the API's real host.
        if host not in (names.host, f"api.{names.host}", httpx.URL(api).netloc.decode()):
            raise Refused(f"`gh` can reach only the API of {names.host}.")
        target = exchange.target.removeprefix("/api/v3")
        if exchange.method == "POST" and target in ("/graphql", "/api/graphql"):
            body = api_rules.check_graphql(body)
            if not self._forge.narrows_tokens:
                scope_rules.check_graphql(body, self._permissions)
            return f"{api.removesuffix('/v3')}/graphql", body
        body = api_rules.check_rest(exchange.method, target, body, names.repository)
        if not self._forge.narrows_tokens:
            scope_rules.check_rest(exchange.method, target, names.repository, self._permissions)
        return api + target, body

    async def _checked_json(
        self, response: httpx.Response, chunks: AsyncIterator[bytes]
    ) -> AsyncIterator[bytes]:
        body = bytearray()
        async for chunk in chunks:
            body += chunk
            if len(body) > _JSON_LIMIT:
                raise Refused(f"The API's answer is over {_JSON_LIMIT >> 20} MiB. Ask for less.")
        if _NOT_ACCESSIBLE in body and (response.status_code == 403 or b'"FORBIDDEN"' in body):
            fix = api_rules.missing_permission(
                response.headers.get("x-accepted-github-permissions", "")
            )
            self._sandbox.refuse(fix)
            body = body.replace(_NOT_ACCESSIBLE, f"{fix} ".encode() + _NOT_ACCESSIBLE)
        yield api_rules.without_credentials(bytes(body))

    def _git_permissions(self, pushing: bool) -> dict[str, str]:
        held = self._permissions
        if held.get("contents") == "write" and pushing:
            return {name: held[name] for name in ("contents", "workflows") if name in held}
        if held and not pushing:
            return {"contents": "read"}
        command, level = ("push", "write") if pushing else ("fetch", "read")
        raise Refused(
            f"`git {command}` needs `permissions: {{contents: {level}}}` on the node, on the "
            "workflow or in .archon/config.yaml."
        )

    async def _admit(self, exchange: Exchange, body: Path, remote: Remote) -> bool:
        with body.open("rb") as source, self._sandbox.scratch_file() as pack:
            push = push_rules.read_push(source)
            try:
                push_rules.check_refs(push, self._forge)
                with pack.open("wb") as target:
                    await asyncio.to_thread(shutil.copyfileobj, source, target)
                await push_rules.check_commits(push, pack, self._mirror, remote, self._check_push)
            except Refused as refusal:
                self._sandbox.refuse(str(refusal))
                report = push.report(str(refusal))
                await exchange.answer(200, "application/x-git-receive-pack-result", report)
                return False
        return True

    @contextlib.asynccontextmanager
    async def _call(
        self, method: str, url: str, headers: dict[str, str], body: bytes | AsyncIterator[bytes]
    ) -> AsyncIterator[httpx.Response]:
        async with self._connecting:
            if self._client is None:  # loading the certificates takes a while
                self._client = await asyncio.to_thread(httpx.AsyncClient, timeout=120)
        # A redirect's URL can hold a token, so it is followed here; httpx keeps ours to one host.
        async with self._client.stream(
            method, url, headers=headers, content=body or None, follow_redirects=method == "GET"
        ) as response:
            yield response


async def scrubbed(chunks: AsyncIterator[bytes], token: str) -> AsyncIterator[bytes]:
    """The stream with the token starred out, even where it spans two chunks."""
    longest = len(basic_credentials(token))
    held = b""
    async for chunk in chunks:
        held = _starred(held + chunk, token)
        yield held[:-longest]
        held = held[-longest:]
    yield held


def _starred(data: bytes, token: str) -> bytes:
    # The length stays, since git's packets state theirs.
    for secret in (basic_credentials(token).encode(), token.encode()):
        data = data.replace(secret, b"*" * len(secret))
    return data


def _chosen(exchange: Exchange, names: Sequence[str]) -> dict[str, str]:
    return {name: exchange.headers[name] for name in names if name in exchange.headers}


async def _chunks(path: Path) -> AsyncIterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            yield chunk


async def _relay(
    exchange: Exchange, response: httpx.Response, chunks: AsyncIterator[bytes], token: str
) -> None:
    first = await anext(chunks)
    headers = [
        (name, _starred(value.encode(), token).decode())
        for name, value in response.headers.items()
        if name.startswith(_RESPONSE_HEADERS)
    ]
    await exchange.start(response.status_code, headers)
    await exchange.write(first)
    async for chunk in chunks:
        await exchange.write(chunk)
    await exchange.finish()
