"""A kind of evidence. The engine has `artifact`; a host supplies the others."""

import difflib
import hashlib
from typing import TYPE_CHECKING, Any

from engine.runtime.events import Version

if TYPE_CHECKING:
    from engine.runtime.context import Context

MISSING = Version(fingerprint=None)


class Unreadable(Exception):
    """The source did not answer, even when it was tried again."""


class OutOfReach(Exception):
    """A version cannot be put where the work would see it. The message follows "because"."""


class Source:
    """`argument` is what follows the colon in `path:docs/*.md`."""

    # Whether all of a run's nodes see one version, as they do of the text.
    one_per_run = False

    async def at_start(self, context: "Context", argument: str) -> Version | None:
        """The version that the run began with, if that is what its nodes see."""
        return None

    async def read(self, context: "Context", argument: str, known: Version | None) -> Version:
        """The version now. It is `known` if only the run itself has changed it since."""
        raise NotImplementedError

    async def describe(self, context: "Context", argument: str, old: Version, new: Version) -> str:
        """What changed, for a person."""
        before, after = (context.run.blobs.excerpt(v.content, 60_000) for v in (old, new))
        lines = difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=1)
        return "\n".join(list(lines)[2:])

    async def bring_in(self, context: "Context", argument: str, version: Version) -> None:
        """Before work is redone on an adopted version, put that version where the work sees it.

        Raises `OutOfReach`.
        """


async def version_of(context: "Context", content: str | bytes, **details: Any) -> Version:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return Version(
        fingerprint=hashlib.sha256(data).hexdigest(),
        content=await context.run.blobs.put(data),
        details=details,
    )
