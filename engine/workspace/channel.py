"""The server's end of the link to a spawner. Nothing that comes back is trusted."""

import asyncio
import marshal
import os
import socket
import subprocess
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from engine.workspace import spawner
from engine.workspace.contract import SandboxUnavailable

_EXIT_SECONDS = 5


class Reply(NamedTuple):
    value: int
    fd: int | None


@dataclass(slots=True)
class Request:
    number: int
    reply: asyncio.Future[Reply]
    unsent: memoryview
    # Paths with their `open` flags. They are open only while they are being sent, so that any
    # number of commands can wait or run under a low limit on open files.
    files: Sequence[tuple[Path | str, int]]
    wants_fd: bool


class Channel:
    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        self._loop = asyncio.get_running_loop()
        self._link, theirs = socket.socketpair()
        with theirs:
            # Started on the loop's thread: --die-with-parent would end it with a pool's thread.
            self._process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=env,
                cwd="/",
                start_new_session=True,
            )
        self._link.setblocking(False)
        self._loop.add_reader(self._link, self._read)
        self._count = 0
        self._waiting: dict[int, Request] = {}
        self._outbox: deque[Request] = deque()
        self._inbox = b""
        self._fds: list[int] = []
        self._ending: asyncio.Task[None] | None = None

    @property
    def alive(self) -> bool:
        return self._ending is None

    def ask(
        self, verb: str, *arguments: Any, files: Sequence[tuple[Path | str, int]] = ()
    ) -> Request:
        if not self.alive:
            raise SandboxUnavailable("The sandbox has ended. Resume the run to start a new one.")
        self._count += 1
        body = marshal.dumps((self._count, verb, len(files), arguments))
        frame = memoryview(spawner.LENGTH.pack(len(body)) + body)
        wants_fd = verb in ("open", "listen")
        request = Request(self._count, self._loop.create_future(), frame, files, wants_fd)
        if verb != "kill":
            self._waiting[request.number] = request
        self._outbox.append(request)
        if len(self._outbox) == 1:
            self._write()
        return request

    def end(self) -> asyncio.Task[None]:
        """End the spawner and with it every process that it started."""
        if self._ending is None:
            self._loop.remove_reader(self._link)
            self._loop.remove_writer(self._link)
            self._link.close()
            self._ending = self._loop.create_task(self._bury())
        return self._ending

    async def _bury(self) -> None:
        try:
            _, errors = await asyncio.to_thread(self._process.communicate, timeout=_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            _, errors = await asyncio.to_thread(self._process.communicate)
        for fd in self._fds:
            os.close(fd)
        cause = errors[-1000:].decode(errors="replace").strip() or "it was closed or killed"
        for request in self._waiting.values():
            if not request.reply.done():
                request.reply.set_exception(SandboxUnavailable(f"The sandbox ended: {cause}"))

    def _write(self) -> None:
        while self._outbox:
            request = self._outbox[0]
            fds: list[int] = []
            try:
                for path, flags in request.files:
                    fds.append(os.open(path, flags, 0o600))
                sent = spawner.send(self._link, request.unsent, fds)
                request.unsent, request.files = request.unsent[sent:], ()
            except BlockingIOError:
                self._loop.add_writer(self._link, self._resume_writing)
                return
            except ConnectionError:
                self.end()
                return
            except OSError as error:
                request.unsent = memoryview(b"")
                if self._waiting.pop(request.number, None) and not request.reply.done():
                    request.reply.set_exception(error)
            finally:
                for fd in fds:
                    os.close(fd)
            if not request.unsent:
                self._outbox.popleft()

    def _resume_writing(self) -> None:
        self._loop.remove_writer(self._link)
        self._write()

    def _read(self) -> None:
        try:
            data = spawner.receive(self._link, self._fds)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self._inbox += data
        whole = len(self._inbox) - len(self._inbox) % spawner.REPLY.size
        replies, self._inbox = self._inbox[:whole], self._inbox[whole:]
        understood = all(self._deliver(*reply) for reply in spawner.REPLY.iter_unpack(replies))
        if not data or not understood or len(self._fds) > 1:
            self.end()

    def _deliver(self, number: int, value: int) -> bool:
        request = self._waiting.get(number)
        if request is None or (request.wants_fd and not value and not self._fds):
            return False
        del self._waiting[number]
        fd = self._fds.pop(0) if request.wants_fd and not value else None
        if not request.reply.done():
            request.reply.set_result(Reply(value, fd))
        elif fd is not None:
            os.close(fd)
        return True
