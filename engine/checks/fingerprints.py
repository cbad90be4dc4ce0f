"""Tells whether work is the same as before, so that no agent is paid to look at it twice."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from itertools import pairwise

from engine.runtime.context import Context

# A checkpoint leaves ignored files out, yet they can be the work. Caches and dependencies cannot.
_LISTING = "git ls-files -z --others --ignored --exclude-standard --directory 2>/dev/null"
_CACHE = re.compile(
    r"(^|/)(node_modules|\.venv|target|__pycache__|\.\w+_cache|\.hypothesis|\.tox|\.coverage"
    r"|[^/]+\.(egg-info|pyc))(/|$)"
)
_SUM = (
    'set -o pipefail; xargs -0 sh -c \'find "$@" -name __pycache__ -prune -o -type f'
    " -exec cksum {} +' sh | sort | cksum"
)


@dataclass(frozen=True, slots=True)
class Files:
    tree: str
    digest: str  # of the tree, the artifacts and the ignored files


async def files_now(context: Context) -> Files:
    checkpoint, summary = await context.site.checkpoint(), ""
    if ignored := await ignored_paths(context):
        paths = "".join(f"./{path}\0" for path in ignored).encode(errors="replace")
        done = await (await context.sandbox()).capture(
            ["bash", "-c", _SUM], stdin=paths, timeout=30
        )
        # What cannot be compared counts as changed.
        summary = secrets.token_hex() if done.exit.code else done.output.hex()
    return Files(checkpoint.tree, fingerprint(checkpoint.tree, checkpoint.artifacts, summary))


async def ignored_paths(context: Context) -> list[str]:
    """A folder stands for all that is in it."""
    listed = await (await context.sandbox()).capture(["sh", "-c", _LISTING], timeout=30)
    paths = listed.output.decode(errors="replace").split("\0")
    # Git also lists a folder whose files are all ignored, just before those files.
    leaves = (a for a, b in pairwise(paths) if not (a.endswith("/") and b.startswith(a)))
    return [path for path in leaves if not _CACHE.search(path)]


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:32]
