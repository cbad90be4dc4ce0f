"""The HTTP server, in a thread of its own."""

import socket
import threading
from collections.abc import Mapping
from email.utils import formatdate

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from github_app.testing.github import api, smart_http
from github_app.testing.github.errors import Refusal
from github_app.testing.github.site import Site
from github_app.testing.github.traffic import Exchange


class Server:
    """Serves a socket that is already listening, so that no caller has to wait for the start."""

    def __init__(self, site: Site, listener: socket.socket) -> None:
        self._site = site
        methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
        config = uvicorn.Config(
            Starlette(routes=[Route("/{path:path}", self._endpoint, methods=methods)]),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            date_header=False,
            timeout_keep_alive=120,
            timeout_graceful_shutdown=5,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), name="stand-in-github", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()

    async def _endpoint(self, request: Request) -> Response:
        exchange = Exchange(request.method, request.scope["path"], dict(request.query_params))
        try:
            raw = await request.body()
        except ClientDisconnect:
            return Response(status_code=400)
        self._site.traffic.requests.append(exchange)
        response = await run_in_threadpool(self._respond, exchange, request.headers, raw)
        response.headers["Date"] = formatdate(self._site.clock.now(), usegmt=True)
        exchange.status = response.status_code
        return response

    def _respond(self, exchange: Exchange, headers: Mapping[str, str], raw: bytes) -> Response:
        site = self._site
        git_path = smart_http.PATH.fullmatch(exchange.path)
        download = site.downloads.get(exchange.path)
        if not git_path and not download:
            api.read(site, exchange, raw)

        def serve() -> Response:
            if git_path:
                return smart_http.serve(site, exchange, git_path, headers, raw)
            if download:
                fresh = site.clock.now() < download.expires
                return PlainTextResponse(download.content) if fresh else Response(status_code=403)
            return api.serve(site, exchange, headers)

        with site.lock:
            fault = site.traffic.take_fault(exchange)
        if fault is None:
            return serve()
        if fault.after_write:
            serve()
        body = Refusal(fault.status, "The stand-in was told to fail this request").body
        return JSONResponse(body, fault.status, fault.headers)
