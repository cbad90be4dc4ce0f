"""Carrying JSON-RPC messages to an MCP server, entirely from inside the sandbox."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Protocol

from engine.agents.tools.tool import ToolFailed, scratch_path
from engine.agents.tools.web import fetch
from engine.workspace.contract import Captured, Sandbox

Message = dict[str, Any]

SECONDS = 300
_MOST_BYTES = 5_000_000
# The server holds both pipes open both ways, so it sees no end of file between messages.
_SERVE = 'pipes=$1; shift; exec "$@" 0<>"$pipes.in" 1<>"$pipes.out"'
_SEND = 'cat >"$1.in"'
# Only `read` takes one line from a pipe and leaves the next where it is.
_RECEIVE = 'LC_ALL=C; IFS= read -r line <"$1.out"; printf %s "$line"'


class Transport(Protocol):
    async def exchange(self, message: Message) -> Message:
        """The answer to a request, or nothing for a notification. Raises `ToolFailed`."""


def _parse(data: bytes | str) -> Message:
    """Servers also print banners and logs, which count as nothing."""
    with suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(data), dict):
            return message
    return {}


def _answers(received: Message, sent: Message) -> bool:
    return "method" not in received and received.get("id") == sent["id"]


class Stdio:
    """A server whose stdin and stdout are named pipes, which short commands write and read."""

    def __init__(self, sandbox: Sandbox, pipes: str, process: asyncio.Task[Captured]) -> None:
        self._sandbox, self._pipes, self._process = sandbox, pipes, process
        self._lock = asyncio.Lock()

    @classmethod
    @asynccontextmanager
    async def start(
        cls, argv: Sequence[str], env: Mapping[str, str], sandbox: Sandbox
    ) -> AsyncIterator["Stdio"]:
        pipes = scratch_path(sandbox, "mcp")
        await sandbox.capture(["mkfifo", f"{pipes}.in", f"{pipes}.out"])
        serve = ["bash", "-c", _SERVE, "bash", pipes, *argv]
        process = asyncio.create_task(sandbox.capture(serve, env=env, limit=2000))
        try:
            yield cls(sandbox, pipes, process)
        finally:
            await _end(process)

    async def exchange(self, message: Message) -> Message:
        async with self._lock:
            talk = asyncio.create_task(self._talk(message))
            try:
                await asyncio.wait(
                    [talk, self._process], timeout=SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                if talk.done():
                    return talk.result()
            finally:
                await _end(talk)
        if not self._process.done():
            raise ToolFailed(f"The server did not answer within {SECONDS} seconds.")
        ended = self._process.result()
        said = " ".join([ended.output.decode(errors="replace").strip(), *ended.exit.refusals])
        raise ToolFailed(f"The server ended with exit code {ended.exit.code}. {said}")

    async def _talk(self, message: Message) -> Message:
        await self._send(message)
        while "id" in message:
            line = await self._shell(_RECEIVE)
            if line.size > _MOST_BYTES:
                raise ToolFailed(f"The server's answer is larger than {_MOST_BYTES:,} bytes.")
            if line.exit.code or not line.size:
                await asyncio.sleep(0.05)  # the server is ending, or printed a blank line
            received = _parse(line.output)
            if _answers(received, message):
                return received
            if "id" in received and "method" in received:
                declined = {"error": {"code": -32601, "message": "Not supported."}}
                reply = {"result": {}} if received["method"] == "ping" else declined
                await self._send({"jsonrpc": "2.0", "id": received["id"], **reply})
        return {}

    async def _send(self, message: Message) -> None:
        await self._shell(_SEND, json.dumps(message).encode() + b"\n")

    async def _shell(self, script: str, stdin: bytes = b"") -> Captured:
        argv = ["bash", "-c", script, "bash", self._pipes]
        return await self._sandbox.capture(argv, stdin=stdin, limit=_MOST_BYTES)


async def _end(task: asyncio.Task[Any]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


class Http:
    """The Streamable HTTP transport."""

    def __init__(self, url: str, headers: Mapping[str, str], sandbox: Sandbox) -> None:
        self._url, self._sandbox = url, sandbox
        self._headers = {
            **headers,
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }

    async def exchange(self, message: Message) -> Message:
        post = json.dumps(message).encode()
        response = await fetch(
            self._url, self._sandbox, timeout=SECONDS, headers=self._headers, post=post
        )
        body = response.body.decode(errors="replace").replace("\r\n", "\n")
        if response.status >= 300:
            raise ToolFailed(f"The server answered HTTP {response.status}. {body[:300]}")
        if session := response.headers["Mcp-Session-Id"]:
            self._headers["Mcp-Session-Id"] = session
        if "id" not in message:
            return {}
        texts = [body]
        if response.headers.get_content_type() == "text/event-stream":
            texts = ["\n".join(re.findall(r"(?m)^data:(.*)", e)) for e in body.split("\n\n")]
        for received in map(_parse, texts):
            if _answers(received, message):
                result = received.get("result")
                if message["method"] == "initialize" and isinstance(result, dict):
                    self._headers["MCP-Protocol-Version"] = str(result.get("protocolVersion"))
                return received
        raise ToolFailed("The server's response holds no answer.")
