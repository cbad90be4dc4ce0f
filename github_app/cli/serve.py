"""`archon serve`."""

import asyncio
import logging

import uvicorn

from engine.errors import Refused
from engine.workspace.contract import SandboxUnavailable
from engine.workspace.sandbox import check_sandbox
from github_app.cli.common import settings
from github_app.server import Server


def serve_forever(host: str, port: int) -> None:
    logging.basicConfig(
        level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s"
    )
    for library in ("httpx", "httpx2", "alembic"):
        logging.getLogger(library).setLevel(logging.WARNING)
    server = Server(settings())
    require_sandbox()
    uvicorn.run(
        server.app,
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=10,
    )


def require_sandbox() -> None:
    try:
        asyncio.run(check_sandbox())
    except SandboxUnavailable as error:
        raise Refused(str(error)) from None
