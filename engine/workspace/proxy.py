"""A sandbox's only way out: two sockets inside it, on which the server accepts."""

import asyncio
import contextlib
import json
import logging
import re
import socket
from typing import TYPE_CHECKING

from engine.rights import Rights
from engine.workspace.addresses import Hosts, Refused
from engine.workspace.forge import Forge, Names
from engine.workspace.git import quoted
from engine.workspace.mirror import Mirror
from engine.workspace.push_rules import PushCheck
from engine.workspace.sandbox import ResidentSandbox

if TYPE_CHECKING:
    from engine.workspace.exchange import Exchange
    from engine.workspace.gateway import Gateway

log = logging.getLogger(__name__)

_ADDRESS = ("127.0.0.1", 61080)  # above the ports that the kernel hands out
_GH_SOCKET = "/run/gh.sock"
_MAX_CONNECTIONS = 128  # on each socket; more wait
_HEAD_SECONDS = 60
_URL = re.compile(r"http://([^/?#]+)(.*)", re.IGNORECASE)


def client_environment(forge: Forge | None) -> dict[str, str]:
    names = Names.of(forge)
    url = f"http://{_ADDRESS[0]}:{_ADDRESS[1]}"
    proxy = {"http_proxy": url, "https_proxy": url, "no_proxy": "localhost,127.0.0.1,::1,0.0.0.0"}
    return {
        **proxy,
        **{name.upper(): value for name, value in proxy.items()},
        **dict.fromkeys(("GH_TOKEN", "GH_ENTERPRISE_TOKEN"), "added-outside-the-sandbox"),
        **dict.fromkeys(("GH_NO_UPDATE_NOTIFIER", "GH_PROMPT_DISABLED", "DO_NOT_TRACK"), "1"),
        "npm_config_update_notifier": "false",  # or each `npm test` reports a blocked host
        "GH_CONFIG_DIR": "/etc/gh",
        "GH_HOST": names.host,
        "GH_REPO": f"{names.host}/{names.repository}",
    }


def client_files(forge: Forge | None) -> dict[str, str]:
    """Files for /etc that send git and gh to the proxy, in plain HTTP."""
    names = Names.of(forge)
    path = f"{names.repository}.git"
    urls = [f"https://{names.host}/{path}", f"git@{names.host}:{path}"]
    rewrites = [
        f"insteadOf = {quoted(url)}\n" for url in [*urls, *([forge.clone_url] if forge else [])]
    ]
    return {
        "gitconfig": f"[url {quoted(names.git_url)}]\n{''.join(rewrites)}",
        "gh/config.yml": f'version: "1"\nhttp_unix_socket: {_GH_SOCKET}\n',
    }


class Proxy:
    def __init__(
        self,
        sandbox: ResidentSandbox,
        rights: Rights,
        hosts: Hosts,
        forge: Forge | None,
        mirror: Mirror,
        check_push: PushCheck | None,
    ) -> None:
        self._check_push = check_push
        self._sandbox = sandbox
        self._rights = rights
        self._hosts = hosts
        self._forge = forge
        self._mirror = mirror
        self._gateway: Gateway | None = None
        self._listeners: list[socket.socket] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        for address in (_ADDRESS, _GH_SOCKET):
            listener = await self._sandbox.listen(address)
            listener.setblocking(False)
            self._listeners.append(listener)
            self._tasks.add(asyncio.create_task(self._accept(listener, address == _GH_SOCKET)))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for listener in self._listeners:
            listener.close()
        if self._gateway:
            await self._gateway.close()

    async def _accept(self, listener: socket.socket, for_gh: bool) -> None:
        slots = asyncio.Semaphore(_MAX_CONNECTIONS)
        while True:
            await slots.acquire()
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # such as too many open files
                slots.release()
                await asyncio.sleep(0.1)
                continue
            task = asyncio.create_task(self._serve(connection, for_gh))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            task.add_done_callback(lambda _: slots.release())

    async def _serve(self, connection: socket.socket, for_gh: bool) -> None:
        import h11

        from engine.workspace.exchange import Exchange

        reader, writer = await asyncio.open_connection(sock=connection)
        try:
            with contextlib.suppress(OSError, RuntimeError, h11.ProtocolError):
                exchange = Exchange(reader, writer)
                async with asyncio.timeout(_HEAD_SECONDS):
                    await exchange.begin()
                await self._answer(exchange, for_gh)
                writer.close()
                await writer.wait_closed()
        finally:
            writer.transport.abort()

    async def _answer(self, exchange: "Exchange", for_gh: bool) -> None:
        try:
            await self._route(exchange, for_gh)
            return
        except Refused as refusal:
            status, message = 403, str(refusal)
            self._sandbox.refuse(message)
        except OSError as error:
            status, message = (
                502,
                f"The sandbox's proxy got no answer: {error.strerror or 'timeout'}",
            )
        except Exception as error:
            # The text stays outside, since it may quote a token.
            log.warning("a request from a sandbox failed", exc_info=True)
            status, message = 502, f"The sandbox's proxy failed ({type(error).__name__})."
        if exchange.answered:
            return
        if for_gh:
            body = json.dumps({"message": message})
            await exchange.answer(status, "application/json", body.encode())
        else:
            await exchange.answer(status, "text/plain", f"{message}\n".encode())

    async def _route(self, exchange: "Exchange", for_gh: bool) -> None:
        from engine.workspace.tunnel import tunnel

        if for_gh:
            await self._open_gateway().api(exchange)
        elif exchange.target.startswith(git_url := f"{Names.of(self._forge).git_url}/"):
            await self._open_gateway().git(exchange, exchange.target.removeprefix(git_url))
        elif exchange.method == "CONNECT":
            await tunnel(exchange, exchange.target, "", self._rights, self._hosts)
        elif url := _URL.fullmatch(exchange.target):
            path = url[2] if url[2].startswith("/") else f"/{url[2]}"
            await tunnel(exchange, url[1], path, self._rights, self._hosts)
        else:
            raise Refused("The sandbox's proxy takes http:// URLs, and CONNECT for all else.")

    def _open_gateway(self) -> "Gateway":
        if self._forge is None:
            raise Refused(
                "`gh`, `git fetch` and `git push` cannot reach the repository's host, because this "
                "run has no token for it. Set GH_TOKEN, have an `origin` on GitHub, and give the "
                "workflow `permissions`, such as `permissions: {issues: write, contents: write}`."
            )
        if self._gateway is None:
            from engine.workspace.gateway import Gateway

            permissions = dict(self._rights.permissions)
            self._gateway = Gateway(
                self._forge, permissions, self._mirror, self._sandbox, self._check_push
            )
        return self._gateway
