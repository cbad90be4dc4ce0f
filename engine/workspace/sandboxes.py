"""A workspace's sandboxes, each started when it is first needed."""

import asyncio
import hashlib
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from engine.rights import Rights
from engine.workspace.addresses import Hosts
from engine.workspace.bubblewrap import ETC, Mount
from engine.workspace.contract import SandboxUnavailable
from engine.workspace.environment import base_environment
from engine.workspace.files import remove_tree, write_files
from engine.workspace.forge import Forge
from engine.workspace.layout import Layout
from engine.workspace.mirror import Mirror
from engine.workspace.proxy import Proxy, client_environment, client_files
from engine.workspace.push_rules import PushCheck
from engine.workspace.sandbox import Confinement, ResidentSandbox, launch

_Key = tuple[bool, Rights | None]  # for setup or not; the keeper has no rights


@dataclass(frozen=True, slots=True)
class Isolation:
    """The operator's settings."""

    enabled: bool = True
    private_hosts: tuple[str, ...] = ()  # a host, an address or a CIDR range, with any `:port`
    allowed_hosts: tuple[str, ...] | None = None  # the cap on `network` and `setup`
    allowed_permissions: tuple[str, ...] | None = None  # such as "issues:write"
    hidden: tuple[Path, ...] = ()

    def allows(self, permission: str, level: str) -> bool:
        allowed = self.allowed_permissions
        return allowed is None or any(
            f"{permission}:{each}" in allowed for each in (level, "write")
        )


class Sandboxes:
    def __init__(
        self,
        layout: Layout,
        isolation: Isolation,
        forge: Forge | None,
        mirror: Mirror,
        on_write: Callable[[str], None],
    ) -> None:
        self.check_push: PushCheck | None = None
        self._forge = forge
        self._mirror = mirror
        self._layout = layout
        self._isolation = isolation
        self._on_write = on_write
        self._running: dict[_Key, tuple[ResidentSandbox, AsyncExitStack]] = {}
        self._locks: defaultdict[_Key, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def for_node(self, rights: Rights, *, setup: bool = False) -> ResidentSandbox:
        home = self._home(Rights() if setup else rights)
        return await self._get((setup, rights), lambda stack: self._start_node(stack, rights, home))

    async def default(self) -> ResidentSandbox:
        return await self.for_node(Rights())

    async def keeper(self) -> ResidentSandbox:
        """Where the engine's own git runs. No command of a run ever does."""
        folder = self._layout.keeper
        mounts = [Mount(folder, self._layout.seen(folder, "keeper"), writable=True)]
        return await self._get((False, None), lambda s: self._start(s, mounts, {}, owner=True))

    async def end_setup(self) -> None:
        await asyncio.gather(*(self._end(key) for key in self._locks if key[0]))

    async def share_setup(self, everyone: Iterable[Rights]) -> None:
        """Start each other home as a copy of the default one, before any node has touched it."""
        source = self._home(Rights())
        for home in {self._home(rights) for rights in everyone} - {source}:
            if source.exists():
                await asyncio.to_thread(remove_tree, home)
                await asyncio.to_thread(_copy, source, home)

    async def close(self) -> None:
        await asyncio.gather(*map(self._end, self._locks))

    async def _get(
        self, key: _Key, start: Callable[[AsyncExitStack], Awaitable[ResidentSandbox]]
    ) -> ResidentSandbox:
        async with self._locks[key]:
            if key in self._running and not self._running[key][0].alive:
                await self._running.pop(key)[1].aclose()
            if key not in self._running:
                async with AsyncExitStack() as stack:
                    self._running[key] = (await start(stack), stack.pop_all())
            return self._running[key][0]

    async def _end(self, key: _Key) -> None:
        async with self._locks[key]:
            if key in self._running:
                await self._running.pop(key)[1].aclose()

    async def _start_node(
        self, stack: AsyncExitStack, rights: Rights, home: Path
    ) -> ResidentSandbox:
        if not self._isolation.enabled:
            return await self._start(stack, [], {})
        home.mkdir(parents=True, exist_ok=True)
        etc, files = self._new_folder(), ETC | client_files(self._forge)
        write_files(etc, files)
        mounts = [*self._layout.node_mounts(home), *(Mount(etc / n, f"/etc/{n}") for n in files)]
        sandbox = await self._start(stack, mounts, client_environment(self._forge))
        hosts = Hosts(self._isolation.private_hosts, self._isolation.allowed_hosts)
        held = tuple(each for each in rights.permissions if self._isolation.allows(*each))
        rights = replace(rights, permissions=held)
        proxy = Proxy(sandbox, rights, hosts, self._forge, self._mirror, self.check_push)
        stack.push_async_callback(proxy.close)
        await proxy.start()
        return sandbox

    async def _start(
        self, stack: AsyncExitStack, mounts: list[Mount], env: dict[str, str], owner: bool = False
    ) -> ResidentSandbox:
        layout, places = self._layout, self._layout.places
        # Always a new /tmp: bubblewrap makes mount points in it, and must meet no planted symlink.
        mounts = [Mount(self._new_folder(), "/tmp", writable=True), *layout.tree_mounts(), *mounts]
        channel = await launch(
            places.worktree,
            base_environment(places, sandboxed=layout.sandboxed) | env,
            Confinement(mounts, layout.hidden, owner) if layout.sandboxed else None,
        )
        sandbox = ResidentSandbox(channel, places, layout.scratch, self._on_write)
        stack.push_async_callback(sandbox.close)
        return sandbox

    def _home(self, rights: Rights) -> Path:
        name = hashlib.sha256(repr((rights.network, rights.permissions)).encode()).hexdigest()[:16]
        return self._layout.directory / "homes" / name

    def _new_folder(self) -> Path:
        self._layout.scratch.mkdir(exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self._layout.scratch))


def _copy(source: Path, target: Path) -> None:
    """`cp -a` follows no link and opens no device or pipe."""
    command = ["cp", "-a", "--reflink=auto", "--", str(source), str(target)]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise SandboxUnavailable(
            f"What `setup` installed could not be copied: {done.stderr[-500:]}"
        )
