"""Opens the engine for one command."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import uvloop

from engine.errors import Refused
from engine.service import Engine
from engine.workspace.contract import SandboxUnavailable
from engine.workspace.mirror import GitError
from github_app.cli.local_host import LocalHost
from github_app.settings import Settings
from github_app.wiring import build_engine

T = TypeVar("T")


def with_engine(
    settings: Settings,
    host: LocalHost,
    job: Callable[[Engine], Awaitable[T]],
    *,
    sandboxed: bool = True,
) -> T:
    async def run() -> T:
        host.settings = settings
        engine = host.engine = build_engine(settings, host, sandboxed=sandboxed)
        try:
            return await job(engine)
        except (GitError, SandboxUnavailable) as error:
            raise Refused(str(error)) from None
        finally:
            await engine.close()

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        return runner.run(run())
