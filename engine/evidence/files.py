"""Evidence that is files: `artifact:PATH`, and `path:GLOB` on the base branch."""

import os
from collections.abc import Awaitable, Callable

from engine.evidence.source import MISSING, OutOfReach, Source, Unreadable, version_of
from engine.evidence.updates import move_base
from engine.runtime.context import Context
from engine.runtime.events import Version
from engine.runtime.signals import NodeFailed
from engine.workspace.git import EMPTY_TREE


class Artifact(Source):
    async def read(self, context: Context, argument: str, known: Version | None) -> Version:
        # A child run has a folder of its own, but checks the file that the reader saw.
        folder = (known and known.details.get("folder")) or context.scope.frame.artifacts
        try:
            content = await context.read_file(f"{folder}/{argument}")
        except (FileNotFoundError, NotADirectoryError):
            return Version(fingerprint=None, details={"folder": folder})
        except IsADirectoryError:
            raise NodeFailed(f"`artifact:{argument}` is a folder. Name a file in it.") from None
        except OSError as error:
            raise Unreadable(error.strerror) from None
        return await version_of(context, content, folder=folder)


class BaseBranchFiles(Source):
    """Only the files that match count, so an unrelated merge changes nothing."""

    def __init__(self, tip: Callable[[], Awaitable[str | None]], *, began_there: bool) -> None:
        """`tip` gives the base branch's commit, having fetched it into the mirror."""
        self._tip = tip
        self.one_per_run = began_there

    async def at_start(self, context: Context, argument: str) -> Version | None:
        base = context.run.state.base
        return await _files(context, argument, base) if self.one_per_run and base else None

    async def read(self, context: Context, argument: str, known: Version | None) -> Version:
        tip = await self._tip()
        if known and tip == known.details.get("commit"):
            return known
        return await _files(context, argument, tip) if tip else MISSING

    async def describe(self, context: Context, argument: str, old: Version, new: Version) -> str:
        before = old.details.get("commit", EMPTY_TREE)
        return await _diff(context, argument, before, new.details["commit"], "--patch-with-stat")

    async def bring_in(self, context: Context, argument: str, version: Version) -> None:
        if not self.one_per_run:
            raise OutOfReach("the worktree has the pull request's files, not its base branch's")
        await move_base(context, version.details["commit"])


async def _files(context: Context, glob: str, commit: str) -> Version:
    listing = await _diff(context, glob, EMPTY_TREE, commit, "--raw")
    return await version_of(context, listing, commit=commit) if listing else MISSING


async def _diff(context: Context, glob: str, old: str, new: str, form: str) -> str:
    result = await context.run.mirror.git("diff-tree", "-r", form, old, new, "--", f":(glob){glob}")
    return os.fsdecode(result.checked())
