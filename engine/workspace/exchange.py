"""One HTTP request from a sandbox, and its response. A connection carries no second one."""

from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterator, Iterable
from http import HTTPStatus

import h11

from engine.workspace.addresses import Refused

CHUNK = 2**16

_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Exchange:
    method: str
    target: str
    headers: dict[str, str]
    header_lines: list[tuple[bytes, bytes]]

    def __init__(self, reader: StreamReader, writer: StreamWriter) -> None:
        self.reader = reader
        self.writer = writer
        self._http = h11.Connection(h11.SERVER)

    async def begin(self) -> None:
        request = await self._next()
        if not isinstance(request, h11.Request):
            raise ConnectionResetError
        self.method, self.target = request.method.decode(), request.target.decode("latin-1")
        self.headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        self.header_lines = list(request.headers.raw_items())

    @property
    def unread(self) -> bytes:
        """What has arrived beyond the request's head."""
        return self._http.trailing_data[0]

    @property
    def answered(self) -> bool:
        return self._http.our_state is not h11.SEND_RESPONSE

    async def body(self, limit: int) -> AsyncIterator[bytes]:
        if self._http.they_are_waiting_for_100_continue:
            await self._send(h11.InformationalResponse(status_code=100, headers=[]))
        room = limit
        while isinstance(event := await self._next(), h11.Data):
            room -= len(event.data)
            if room < 0:
                raise Refused(f"The sandbox's proxy takes requests of up to {limit >> 20} MiB.")
            yield bytes(event.data)

    async def start(self, status: int, headers: Iterable[tuple[str, str]]) -> None:
        lines = [
            (name.encode(), value.encode()) for name, value in (*headers, ("Connection", "close"))
        ]
        await self._send(
            h11.Response(status_code=status, headers=lines, reason=_PHRASES.get(status, ""))
        )

    async def write(self, data: bytes) -> None:
        if data and self.method != "HEAD":
            await self._send(h11.Data(data=data))

    async def finish(self) -> None:
        await self._send(h11.EndOfMessage())

    async def answer(self, status: int, content_type: str, body: bytes) -> None:
        await self.start(
            status, [("Content-Type", content_type), ("Content-Length", f"{len(body)}")]
        )
        await self.write(body)
        await self.finish()

    async def _next(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self.reader.read(CHUNK))
        return event

    async def _send(self, event: h11.Event) -> None:
        self.writer.write(self._http.send(event) or b"")
        await self.writer.drain()
