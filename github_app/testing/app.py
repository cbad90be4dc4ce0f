"""The real server on a loopback port, in a thread, wired to a stand-in GitHub."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import uvicorn

from github_app.server import Server
from github_app.settings import Settings
from github_app.testing.github import StandInGitHub

T = TypeVar("T")


def settings_for(github: StandInGitHub, **more: Any) -> Settings:
    """Settings that point at the stand-in, whatever the environment says."""
    app = {name.removeprefix("ARCHON_").lower(): v for name, v in github.settings().items()}
    return Settings(**{"database_url": None, **app, **more})


@contextmanager
def serving(server: Server, github: StandInGitHub) -> Iterator[str]:
    """Serve until the block ends, and yield the server's URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        web = uvicorn.Server(uvicorn.Config(server.app, log_config=None, access_log=False))
        thread = threading.Thread(target=web.run, args=([listener],), name="archon", daemon=True)
        thread.start()
        try:
            wait_until(lambda: web.started or not thread.is_alive())
            if not web.started:
                raise RuntimeError("The server did not start.")
            github.webhook_url = f"{url}/webhooks/github"
            yield url
        finally:
            github.webhook_url = None
            web.should_exit = True
            thread.join()


def wait_until(look: Callable[[], T | None], timeout: float | None = 60) -> T:
    """The first true value that `look` gives. Raises `TimeoutError`."""
    start = time.monotonic()
    while not (found := look()):
        if timeout and time.monotonic() - start > timeout:
            raise TimeoutError(f"Still waiting after {timeout:g} s.")
        time.sleep(0.01)
    return found
