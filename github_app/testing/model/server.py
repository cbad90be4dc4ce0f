"""The HTTP side of the scripted model."""

import json
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from github_app.testing.model import rules, wire
from github_app.testing.model.prefix import Link, PromptCache, chain
from github_app.testing.model.replies import Block, Reply, fail
from github_app.testing.model.request import ModelRequest

Script = Sequence[Reply] | Callable[[ModelRequest], Reply]


class ScriptedModel:
    """A list of replies is used in order. A callable runs on its request's own thread."""

    def __init__(self, script: Script = ()) -> None:
        self.api_key = f"scripted-{secrets.token_hex(12)}"
        self.requests: list[ModelRequest] = []  # rejected ones too
        self._lock = threading.Lock()
        self._cache = PromptCache()
        self.script = script

    @property
    def script(self) -> Script:
        return self._script

    @script.setter
    def script(self, script: Script) -> None:
        with self._lock:
            self._script, self._used = script, 0

    def __enter__(self) -> Self:
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._server.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def answer(self, request: ModelRequest) -> tuple[Reply, Block]:
        """The reply, and the API's message for it unless it is an HTTP error."""
        self.requests.append(request)
        keys = (request.headers.get("x-api-key"), request.headers.get("authorization"))
        if self.api_key not in keys and f"Bearer {self.api_key}" not in keys:
            return fail(401, "The API key is not valid."), {}
        try:
            links = _checked(request.body)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            return fail(400, f"Bad request: {error}"), {}
        reply = self._next(request)
        if reply.status != 200:
            return reply, {}
        with self._lock:
            usage = self._cache.bill(request.body["model"], links)
        return reply, wire.message(reply, request.body["model"], usage, links[-1].digest)

    def _next(self, request: ModelRequest) -> Reply:
        with self._lock:
            script, position = self._script, self._used
            self._used += 1
        if callable(script):
            try:
                return script(request)
            except Exception as error:
                return fail(400, f"The model's script raised {error!r}.")
        if position < len(script):
            return script[position]
        return fail(
            400,
            f"The model's script is spent: it has {len(script)} replies, and this is request "
            f"{position + 1}, for the prompt {request.prompt[:200]!r}.",
        )


def _checked(body: dict[str, Any]) -> list[Link]:
    if fault := next(rules.body_faults(body), None):
        raise ValueError(fault)
    links = chain(body)
    if fault := next(rules.chain_faults(links), None):
        raise ValueError(fault)
    return links


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model
        self.connections: set[socket.socket] = set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):  # a cancelled or killed client
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        received_at = time.monotonic()
        if self.path.partition("?")[0] != "/v1/messages":
            return self._send_error(fail(404, f"There is no {self.path}."))
        try:
            body = json.loads(data)
        except ValueError:
            return self._send_error(fail(400, "The body is not JSON."))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply, message = self.server.model.answer(ModelRequest(body, headers, received_at))
        if reply.status != 200:
            return self._send_error(reply)
        if body.get("stream"):
            return self._send_events(reply, wire.events(reply, message))
        return self._send_json(reply, message)

    def _send_error(self, reply: Reply) -> None:
        self._send_json(reply, {"type": "error", "error": reply.error})

    def _send_json(self, reply: Reply, body: Block) -> None:
        data = json.dumps(body).encode()
        self._begin(reply, {"content-type": "application/json", "content-length": str(len(data))})
        self.wfile.write(data)

    def _send_events(self, reply: Reply, events: Iterable[Block]) -> None:
        self._begin(reply, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for event in events:
            data = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        if reply.dropped:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _begin(self, reply: Reply, headers: dict[str, str]) -> None:
        self.send_response(reply.status)
        for name, value in {**headers, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
