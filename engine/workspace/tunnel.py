"""Joins a sandbox's request to a host that the rules allow."""

import asyncio
import socket
from asyncio import StreamReader, StreamWriter

from engine.rights import Rights
from engine.workspace import addresses
from engine.workspace.exchange import CHUNK, Exchange

_CONNECT_SECONDS = 10
_NOT_FORWARDED = (
    b"host",
    b"connection",
    b"keep-alive",
    b"proxy-connection",
    b"proxy-authorization",
)


async def tunnel(
    exchange: Exchange, authority: str, path: str, rights: Rights, hosts: addresses.Hosts
) -> None:
    connecting = exchange.method == "CONNECT"
    host, port = addresses.destination(authority, 443 if connecting else 80)
    addresses.check_network(rights, host, port)
    addresses.check_cap(hosts.allowed, host, port)
    # One lookup: the address that was checked is the address that is used.
    allowed = addresses.reachable(host, port, await _resolve(host, port), hosts.private)
    reader, writer = await _connect(allowed, port)
    try:
        if connecting:
            exchange.writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            writer.write(_head(exchange, authority, path))
        writer.write(exchange.unread)
        upload = asyncio.create_task(_copy(exchange.reader, writer))
        try:
            await _copy(reader, exchange.writer)
        finally:
            upload.cancel()
    finally:
        writer.transport.abort()


def _head(exchange: Exchange, authority: str, path: str) -> bytes:
    start = f"{exchange.method} {path} HTTP/1.1\r\nHost: {authority}\r\nConnection: close\r\n"
    lines = [b"%s: %s\r\n" % h for h in exchange.header_lines if h[0].lower() not in _NOT_FORWARDED]
    return start.encode("latin-1") + b"".join(lines) + b"\r\n"


async def _resolve(host: str, port: int) -> list[str]:
    if host == addresses.HOST_ALIAS:
        return ["127.0.0.1"]
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


async def _connect(candidates: list[str], port: int) -> tuple[StreamReader, StreamWriter]:
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            return await asyncio.open_connection(candidates[0], port)
    except OSError:
        if len(candidates) == 1:
            raise
        return await _connect(candidates[1:], port)


async def _copy(reader: StreamReader, writer: StreamWriter) -> None:
    try:
        while data := await reader.read(4 * CHUNK):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
    except (OSError, RuntimeError):  # uvloop raises the latter on a closed transport
        writer.transport.abort()
