"""A resident sandbox: one spawner, in bubblewrap or without it, that runs every command."""

import asyncio
import contextlib
import errno
import os
import socket
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from engine.workspace import bubblewrap, spawner
from engine.workspace.bubblewrap import Mount
from engine.workspace.channel import Channel, Request
from engine.workspace.contract import Captured, Exit, Places, SandboxUnavailable
from engine.workspace.environment import inherited

_WRITE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_KILL_SECONDS = 30
_MAX_REFUSALS = 10


@dataclass(frozen=True, slots=True)
class Confinement:
    mounts: Sequence[Mount]
    hidden: Sequence[Path] = ()
    owner: bool = False


async def launch(folder: str, env: Mapping[str, str], confinement: Confinement | None) -> Channel:
    """Start a spawner whose commands run in `folder` with `env`."""
    script = Path(spawner.__file__).resolve()
    prefix: list[str] = []
    if confinement:
        shared = await asyncio.to_thread(bubblewrap.shared_paths)
        mount = Mount(script, f"{bubblewrap.ROOT}/spawner.py")
        prefix = bubblewrap.command(
            shared, [*confinement.mounts, mount], confinement.hidden, owner=confinement.owner
        )
        script, env = Path(mount.target), {**shared.env, **env}
    python = [str(bubblewrap.interpreter()), "-I", "-S", "-X", "utf8", str(script)]
    channel = Channel([*prefix, *python], inherited())
    try:
        if failure := (await channel.ask("start", folder, dict(env)).reply).value:
            raise SandboxUnavailable(f"The sandbox cannot enter {folder}: {os.strerror(failure)}")
    except BaseException as error:
        await asyncio.shield(channel.end())
        if isinstance(error, SandboxUnavailable):
            raise SandboxUnavailable(bubblewrap.explain(str(error))) from None
        raise
    return channel


async def check_sandbox() -> None:
    """Raises `SandboxUnavailable`, with the fix, unless a sandbox can start here."""
    channel = await launch("/", {}, Confinement(()))
    await channel.end()


class ResidentSandbox:
    def __init__(
        self,
        channel: Channel,
        places: Places,
        scratch: Path,
        on_write: Callable[[str], None] | None = None,
    ) -> None:
        self.places = places
        self._channel = channel
        self._scratch = scratch  # a host folder that no sandbox sees
        self._on_write = on_write
        self._refusals: dict[int, dict[str, None]] = {}  # of each running command

    @property
    def alive(self) -> bool:
        return self._channel.alive

    async def run(
        self,
        argv: Sequence[str],
        *,
        stdout: Path,
        stderr: Path,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        linger: float = 0,
        stdin: Path | None = None,
    ) -> Exit:
        if not argv:
            raise ValueError("A command needs a program.")
        files = [(stdin or os.devnull, os.O_RDONLY), (stdout, _WRITE)]
        if stderr != stdout:
            files.append((stderr, _WRITE))
        request = self._channel.ask("run", list(argv), dict(env or {}), linger, files=files)
        refusals = self._refusals[request.number] = {}
        try:
            timed_out = not await _settles(request, timeout)
        finally:
            del self._refusals[request.number]
            if not request.reply.done():
                await self._kill(request)
        failure, code = divmod(request.reply.result().value, 256)
        if failure:
            limit = f"it passed {spawner.OUTPUT_LIMIT >> 30} GiB; print less, or write to a file"
            reason = limit if failure == errno.EFBIG else os.strerror(failure)
            refusals[f"The command's output could not be kept: {reason}."] = None
        return Exit(code=code or int(failure > 0), timed_out=timed_out, refusals=tuple(refusals))

    async def capture(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        limit: int = 1_000_000,
    ) -> Captured:
        with self.scratch_file() as output, self.scratch_file() as source:
            if stdin:
                await asyncio.to_thread(source.write_bytes, stdin)
            exit = await self.run(
                argv,
                stdout=output,
                stderr=output,
                env=env,
                timeout=timeout,
                stdin=source if stdin else None,
            )
            with output.open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                start = file.read(size if size <= limit else limit // 2)
                file.seek(max(len(start), size - (limit - len(start))))
                return Captured(exit, start + file.read(), size)

    async def read(self, path: str, *, limit: int) -> bytes:
        with await self._open(path, writing=False) as file:
            return await asyncio.to_thread(file.read, limit)

    async def write(self, path: str, data: bytes) -> None:
        with await self._open(path, writing=True) as file:
            if self._on_write:
                self._on_write(path)
            await asyncio.to_thread(file.write, data)

    async def listen(self, address: str | tuple[str, int]) -> socket.socket:
        """A listening socket inside the sandbox, for the server to accept on."""
        return socket.socket(fileno=await self._descriptor(str(address), "listen", address))

    def refuse(self, sentence: str) -> None:
        """Tell every running command's caller: a connection does not say whose it is."""
        for refusals in self._refusals.values():
            if len(refusals) < _MAX_REFUSALS:
                refusals[sentence] = None

    @contextlib.contextmanager
    def scratch_file(self) -> Iterator[Path]:
        path = self._scratch / os.urandom(8).hex()
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    async def close(self) -> None:
        await asyncio.shield(self._channel.end())

    async def _kill(self, request: Request) -> None:
        # Nobody reads the reply of a cancelled command.
        request.reply.add_done_callback(lambda reply: reply.exception())
        if self.alive:
            self._channel.ask("kill", request.number)
        if not await _settles(request, _KILL_SECONDS):
            await self.close()

    async def _open(self, path: str, *, writing: bool) -> BinaryIO:
        if b"\0" in os.fsencode(path):
            raise OSError(errno.EINVAL, "A path cannot hold a NUL character", path)
        fd = await self._descriptor(path, "open", path, writing)
        if not stat.S_ISREG(mode := os.fstat(fd).st_mode):
            os.close(fd)
            if stat.S_ISDIR(mode):
                raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), path)
            raise OSError(errno.EINVAL, "Not a regular file", path)
        return os.fdopen(fd, "wb") if writing else os.fdopen(fd, "rb")

    async def _descriptor(self, name: str, verb: str, *arguments: object) -> int:
        failure, fd = await self._channel.ask(verb, *arguments).reply
        if fd is None:
            raise OSError(failure, os.strerror(failure % 256), name)
        return fd


async def _settles(request: Request, timeout: float | None) -> bool:
    done, _ = await asyncio.wait([request.reply], timeout=timeout)
    return bool(done)
