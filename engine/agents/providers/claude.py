"""The default provider: our own loop and tools, on Anthropic's Messages API."""

import asyncio
import gc
import sys
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager
from typing import TYPE_CHECKING

from engine.agents.contract import AgentError, Chunk, Request

if TYPE_CHECKING:
    from engine.agents.providers.claude_api import MessagesApi


class Claude:
    def __init__(self, settings: Mapping[str, str]) -> None:
        self._settings = {name: value.strip() for name, value in settings.items()}
        self._api: MessagesApi | None = None
        self._loading = asyncio.Lock()

    async def prepare(self) -> None:
        await self._ready()

    async def run(self, request: Request) -> AsyncGenerator[Chunk, None]:
        async with aclosing((await self._ready()).run(request)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def close(self) -> None:
        async with self._loading:
            if self._api is not None:
                await self._api.close()
                self._api = None

    async def _ready(self) -> "MessagesApi":
        key = self._settings.get("ANTHROPIC_API_KEY")
        if not key:
            raise AgentError(
                "The claude provider has no API key. Set ANTHROPIC_API_KEY in Archon's "
                "environment, or in the file named with --env-file.",
                "fatal",
            )
        if not (key.isascii() and key.isprintable()):
            raise AgentError("ANTHROPIC_API_KEY holds characters that no key has.", "fatal")
        async with self._loading:
            if self._api is None:
                self._api = await asyncio.to_thread(self._load)
            return self._api

    def _load(self) -> "MessagesApi":
        with _without_collections():
            from engine.agents.providers.claude_api import MessagesApi

            return MessagesApi(self._settings)


@contextmanager
def _without_collections() -> Iterator[None]:
    """Scanning the SDK's many objects for garbage stops every thread, and they are never freed."""
    if "anthropic" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
