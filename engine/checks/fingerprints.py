"""Tells whether work is the same as before, so that no agent is paid to look at it twice."""

import hashlib
import secrets
from dataclasses import dataclass

from engine.runtime.context import Context

# A checkpoint leaves ignored files out, yet they can be the work. Caches and dependencies cannot.
_IGNORED = r"""
set -o pipefail
git rev-parse 2>/dev/null || exit 0
git ls-files -z --others --ignored --exclude-standard --directory |
  xargs -0 -r sh -c 'for path; do
    find "./${path%/}" \( -name node_modules -o -name .venv -o -name target -o -name __pycache__ \
      -o -name ".*_cache" -o -name .hypothesis -o -name .tox -o -name .coverage \) -prune \
      -o -type f -exec cksum {} +
  done' sh | sort | cksum
"""


@dataclass(frozen=True, slots=True)
class Files:
    tree: str
    digest: str  # of the tree, the artifacts and the ignored files


async def files_now(context: Context) -> Files:
    checkpoint = await context.site.checkpoint()
    ignored = await (await context.sandbox()).capture(["bash", "-c", _IGNORED], timeout=30)
    # What cannot be compared counts as changed.
    summary = secrets.token_hex() if ignored.exit.code else ignored.output.hex()
    return Files(checkpoint.tree, fingerprint(checkpoint.tree, checkpoint.artifacts, summary))


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:32]
