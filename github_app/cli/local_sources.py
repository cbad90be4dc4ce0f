"""Evidence for a run from the command line, which has no issue or pull request."""

from pathlib import Path

from engine.evidence.files import BaseBranchFiles
from engine.evidence.source import MISSING, Source
from engine.runtime.context import Context
from engine.runtime.events import Version
from engine.runtime.run import Run
from engine.workspace.mirror import Mirror, Remote


class _Fixed(Source):
    def __init__(self, version: Version) -> None:
        self._version = version

    async def read(self, context: Context, argument: str, known: Version | None) -> Version:
        return self._version


def source(run: Run, kind: str) -> Source:
    created = run.state.created
    if kind == "path":
        root, branch = Path(created.subject), created.base_branch
        began_there = created.origin.get("on_base_branch", False)
        return BaseBranchFiles(
            lambda: branch_tip(run.mirror, root, branch), began_there=began_there
        )
    # The message stands in for the issue, and nobody else can push to the run's worktree.
    return _Fixed(MISSING if kind == "ci" else Version(fingerprint="local"))


async def branch_tip(mirror: Mirror, root: Path, branch: str | None) -> str | None:
    """The commit of the user's own branch, or else of `origin`'s, fetched into the mirror."""
    if branch is None or not (root / ".git").exists():
        return None
    own = await mirror.fetch(Remote(str(root)), f"refs/heads/{branch}")
    return own or await mirror.fetch(Remote(str(root)), f"refs/remotes/origin/{branch}")
