"""Reads the commands at the start of a `git push` request, and decides on them."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

from engine.workspace.addresses import Refused
from engine.workspace.forge import Forge
from engine.workspace.git import GitError, checked_ref
from engine.workspace.mirror import Mirror, Remote

_ZERO = "0" * 40
_MAX_LINES = 200
_COMMAND = re.compile(rb"([0-9a-f]{40}) ([0-9a-f]{40}) (refs/[^\x00-\x20]+)(?:\0(.*))?\n?")
_SHALLOW = re.compile(rb"shallow [0-9a-f]{40}\n?")
_UNREADABLE = "The sandbox's proxy takes only a plain `git push`: unsigned, with no push options."

# Raises `Refused` unless a branch may go from one commit (None if it is new) to another.
PushCheck: TypeAlias = Callable[[Remote, str | None, str], Awaitable[None]]


class Update(NamedTuple):
    old: str
    new: str
    ref: str


@dataclass(frozen=True, slots=True)
class Push:
    updates: list[Update]
    capabilities: list[bytes]

    def report(self, reason: str) -> bytes:
        """The response that makes git print the reason beside each ref."""
        lines = ["unpack ok\n", *(f"ng {update.ref} {reason}\n" for update in self.updates)]
        report = b"".join(_packet(line.encode()) for line in lines) + b"0000"
        if b"side-band-64k" not in self.capabilities:
            return report
        pieces = [report[start : start + 60_000] for start in range(0, len(report), 60_000)]
        return b"".join(_packet(b"\1" + piece) for piece in pieces) + b"0000"


def read_push(file: BinaryIO) -> Push:
    """Leaves the file at the start of the pack."""
    updates: list[Update] = []
    capabilities: list[bytes] = []
    for _ in range(_MAX_LINES):
        if (size := file.read(4)) == b"0000" and b"push-options" not in capabilities:
            return Push(updates, capabilities)
        if not re.fullmatch(rb"0[0-3][0-9a-f]{2}", size) or int(size, 16) <= 4:
            break
        line = file.read(int(size, 16) - 4)
        if match := _COMMAND.fullmatch(line):
            updates.append(Update(*(part.decode(errors="replace") for part in match.groups()[:3])))
            capabilities += (match[4] or b"").split()
        elif not _SHALLOW.fullmatch(line):
            break
    raise Refused(_UNREADABLE)


def check_refs(push: Push, forge: Forge) -> None:
    for _, new, ref in push.updates:
        if new == _ZERO:
            raise Refused(f"A run cannot delete {ref}.")
        if not _is_valid(ref) or not forge.may_push(ref):
            raise Refused(f"A run cannot push to {ref}. Push to a branch named archon/<name>.")


async def check_commits(
    push: Push, pack: Path, mirror: Mirror, remote: Remote, check: PushCheck | None
) -> None:
    """The remote moves a ref only from the commit that the command names, so this is enough."""
    if not push.updates:  # before a large push, git tries its credentials with an empty one
        return
    try:
        await _take_in(push, pack, mirror, remote)
        for old, new, ref in push.updates:
            if old != _ZERO and not await mirror.is_ancestor(old, new):
                raise Refused(f"A run cannot force-push to {ref}. Add a commit on top instead.")
            if check:
                await check(remote, None if old == _ZERO else old, new)
    except GitError as error:
        cause = " ".join(str(error).split())[:300]
        raise Refused(f"The push could not be checked: {cause}") from None


async def _take_in(push: Push, pack: Path, mirror: Mirror, remote: Remote) -> None:
    """The pack leaves out what the remote has, so the mirror must catch up first."""
    for ref in ("HEAD", *(update.ref for update in push.updates if update.old != _ZERO)):
        await mirror.fetch(remote, ref)
    try:
        await mirror.receive(pack)
        for update in push.updates:
            await mirror.tree_of(update.new)
    except GitError:  # it builds on some other branch
        await mirror.fetch_branches(remote)
        await mirror.receive(pack)


def _is_valid(ref: str) -> bool:
    try:
        return bool(checked_ref(ref))
    except GitError:
        return False


def _packet(data: bytes) -> bytes:
    return b"%04x%s" % (len(data) + 4, data)
