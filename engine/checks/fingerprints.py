"""Tells whether work is the same as before, so that no agent is paid to look at it twice."""

import hashlib
import re
import secrets
from dataclasses import dataclass

from engine.runtime.context import Context
from engine.workspace.git import innermost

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
_NEWER = (
    """xargs -0 sh -c 'find "$@" -type f -newermt "$0" -print0' "$0" 2>/dev/null"""
    " | head -zn 1000 2>/dev/null"
)


@dataclass(frozen=True, slots=True)
class Files:
    tree: str
    digest: str  # of the tree, the artifacts and the ignored files


async def files_now(context: Context) -> Files:
    checkpoint, summary = await context.site.checkpoint(), ""
    if ignored := await ignored_paths(context):
        done = await (await context.sandbox()).capture(
            ["bash", "-c", _SUM], stdin=_listed(ignored), timeout=30
        )
        # What cannot be compared counts as changed.
        summary = secrets.token_hex() if done.exit.code else done.output.hex()
    return Files(checkpoint.tree, fingerprint(checkpoint.tree, checkpoint.artifacts, summary))


async def ignored_paths(context: Context) -> list[str]:
    """A folder stands for all that is in it."""
    listed = await (await context.sandbox()).capture(["sh", "-c", _LISTING], timeout=30)
    paths = listed.output.decode(errors="replace").split("\0")[:-1]
    return [path for path in innermost(paths) if not _CACHE.search(path)]


async def edited_since(context: Context, paths: list[str], time: float) -> list[str]:
    """The files at or under `paths` that were written after `time`, and that no checkpoint has."""
    if not paths:
        return []
    done = await (await context.sandbox()).capture(
        ["sh", "-c", _NEWER, f"@{time:f}"], stdin=_listed(paths), timeout=30
    )
    found = [path[2:] for path in done.output.decode(errors="replace").split("\0")[:-1]]
    found = [path for path in found if not _CACHE.search(path)]
    return await context.site.workspace.not_saved(found) if found else []


def _listed(paths: list[str]) -> bytes:
    return "".join(f"./{path}\0" for path in paths).encode(errors="replace")


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:32]
