"""The tools of a node's MCP servers."""

import json
import posixpath
import re
from collections.abc import Mapping
from contextlib import AsyncExitStack
from itertools import count
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError, model_validator

from engine.agents.contract import AgentError, Request
from engine.agents.instructions import plain
from engine.agents.options import faults
from engine.agents.tools.mcp_transports import Http, Message, Stdio, Transport
from engine.agents.tools.tool import Bench, Output, Tool, ToolFailed, shorten
from engine.agents.transcript import Image

_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "archon", "version": "1"},
}
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|([A-Za-z_]\w*))")
_MOST_PAGES = 50


class _Server(BaseModel):
    type: Literal["stdio", "http"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        return self


class _Offer(BaseModel):
    name: str
    description: str | None = None
    input_schema: dict[str, Any] = Field(alias="inputSchema")


class _Page(BaseModel):
    tools: list[_Offer]
    cursor: str | None = Field(None, alias="nextCursor")


class _Content(BaseModel):
    type: str
    text: str = ""
    data: str = ""
    media_type: str = Field("", alias="mimeType")
    uri: str = ""
    resource: dict[str, Any] = {}


class _Outcome(BaseModel):
    content: list[_Content] = []
    structured: Any = Field(None, alias="structuredContent")
    failed: bool = Field(False, alias="isError")


_SERVERS = TypeAdapter(dict[str, _Server])
_ShapeT = TypeVar("_ShapeT", bound=BaseModel)


async def connect(
    path: str, request: Request, stack: AsyncExitStack, caveats: list[str]
) -> list[Tool]:
    def expanded(values: Mapping[str, str]) -> dict[str, str]:
        return {key: _VARIABLE.sub(value_of, text) for key, text in values.items()}

    def value_of(reference: re.Match[str]) -> str:
        variable = reference[1] or reference[2]
        if variable not in request.env:
            caveats.append(f"{path} uses ${variable}, which is not set for this node.")
        return request.env.get(variable, "")

    tools: dict[str, Tool] = {}
    for name, server in _read_servers(path, request.files).items():
        transport: Transport
        if server.url:
            transport = Http(server.url, expanded(server.headers), request.sandbox)
        else:
            env = {**request.env, **expanded(server.env)}
            started = Stdio.start([server.command, *server.args], env, request.sandbox)
            transport = await stack.enter_async_context(started)
        try:
            tools |= {tool.name: tool for tool in await _Client(name, transport).tools()}
        except ToolFailed as error:
            raise AgentError(f"MCP server '{name}' in {path} failed. {error}", "other") from error
    return [tools[name] for name in sorted(tools)]


def _read_servers(path: str, files: Mapping[str, str]) -> dict[str, _Server]:
    text = files.get(path, files.get(posixpath.normpath(path)))
    if text is None:
        raise AgentError(f"The MCP file {path} does not exist. Commit it, or fix `mcp`.", "fatal")
    try:
        servers = json.loads(plain(text))
        if isinstance(servers, dict) and list(servers) == ["mcpServers"]:
            servers = servers["mcpServers"]
        return _SERVERS.validate_python(servers)
    except ValueError as error:
        cause = faults(error) if isinstance(error, ValidationError) else error
        raise AgentError(f"The MCP file {path} is not valid: {cause}", "fatal") from error


class _Client:
    def __init__(self, name: str, transport: Transport) -> None:
        self._name, self._transport = name, transport
        self._ids = count(1)

    async def tools(self) -> list[Tool]:
        await self._request("initialize", _HELLO)
        await self._transport.exchange({"jsonrpc": "2.0", "method": "notifications/initialized"})
        tools: list[Tool] = []
        params: Message = {}
        for _ in range(_MOST_PAGES):
            page = _shaped(_Page, await self._request("tools/list", params))
            tools += map(self._tool, page.tools)
            if not page.cursor:
                return tools
            params = {"cursor": page.cursor}
        raise ToolFailed(f"Its list of tools has over {_MOST_PAGES} pages.")

    def _tool(self, offer: _Offer) -> Tool:
        async def run(given: Mapping[str, Any], bench: Bench) -> Output:
            try:
                result = await self._request("tools/call", {"name": offer.name, "arguments": given})
                return await _output(_shaped(_Outcome, result), bench)
            except ToolFailed as error:
                return Output(str(error), failed=True)  # it may have changed files first

        return Tool(
            name=re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{self._name}__{offer.name}")[:128],
            description=offer.description or offer.name,
            schema={**offer.input_schema, "type": "object"},
            run=run,
            writes=True,
        )

    async def _request(self, method: str, params: Mapping[str, Any]) -> object:
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        answer = await self._transport.exchange(message)
        if "result" not in answer:
            raise ToolFailed(f"The server refused {method}: {json.dumps(answer.get('error'))}")
        return answer["result"]


def _shaped(shape: type[_ShapeT], result: object) -> _ShapeT:
    try:
        return shape.model_validate(result)
    except ValidationError as error:
        raise ToolFailed(f"The server's answer is not valid: {faults(error)}") from error


async def _output(outcome: _Outcome, bench: Bench) -> Output:
    texts = [
        part.text or part.uri or str(part.resource.get("text", f"({part.type})"))
        for part in outcome.content
    ]
    if not texts and outcome.structured is not None:
        texts = [json.dumps(outcome.structured)]
    images = (
        Image(media_type=part.media_type, base64=part.data)
        for part in outcome.content
        if part.type == "image" and not outcome.failed
    )
    return Output(await shorten("\n".join(texts), bench), outcome.failed, next(images, None))
