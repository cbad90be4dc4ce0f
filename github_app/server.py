"""The web application, and the workers that run beside it."""

import asyncio
import fcntl
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from engine.agents.contract import AgentError
from engine.dispatch.in_process import Dispatcher
from engine.loops import Ticker
from engine.store import runs
from github_app.github.client import GitHub
from github_app.host import AppHost
from github_app.intake import schedules, webhook
from github_app.intake.inbox import Inbox
from github_app.intake.router import route
from github_app.reporting.reporter import Reporter
from github_app.settings import Settings
from github_app.wiring import build_engine

log = logging.getLogger(__name__)


class Server:
    def __init__(
        self, settings: Settings, *, sandboxed: bool = True, host_type: type[AppHost] = AppHost
    ) -> None:
        app_id, private_key, secret = settings.app_credentials()
        self.github = GitHub(settings.github_api_url, app_id, private_key)
        host = host_type(self.github)
        self.engine = build_engine(settings, host, sandboxed=sandboxed)
        self._dispatcher = Dispatcher(self.engine, settings.max_runs)
        self.reporter = Reporter(self.engine, self.github)
        self._inbox = Inbox(
            self.engine.database, partial(route, self.engine, self.github, self.reporter)
        )
        self._clock = Ticker(
            partial(schedules.look, self.engine.database, self._inbox.store), schedules.INTERVAL
        )
        host.wake_reporter = self.reporter.ticker.wake
        host.wake_dispatcher = self._dispatcher.ticker.wake
        self.app = Starlette(
            routes=[
                Route(
                    "/webhooks/github",
                    partial(webhook.receive, secret, self._inbox),
                    methods=["POST"],
                ),
                Route("/healthz", self._health),
            ],
            lifespan=self._lifespan,
        )

    async def _health(self, request: Request) -> Response:
        await self.engine.database.read(lambda db: runs.get(db, ""))
        return JSONResponse({"status": "ok"})

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        try:
            await self.engine.providers.get("claude").prepare()
        except AgentError as error:
            log.warning("agent nodes will fail: %s", error)
        async with self.github.connected():
            workers = [
                asyncio.create_task(worker)
                for worker in (self._dispatcher.ticker.serve(), self._talk_to_github())
            ]
            try:
                yield
            finally:
                for worker in workers:
                    worker.cancel()
                await asyncio.gather(*workers, return_exceptions=True)
                await self.engine.close()

    async def _talk_to_github(self) -> None:
        """Of several servers on one store, one at a time reads the inbox and reports."""
        with (self.engine.layout.root / "github.lock").open("w") as lock:
            while True:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    await asyncio.sleep(0.5)
            async with asyncio.TaskGroup() as group:
                group.create_task(self._inbox.ticker.serve())
                group.create_task(self._clock.serve())
                group.create_task(self.reporter.ticker.serve())
