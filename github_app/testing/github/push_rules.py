"""What GitHub refuses to let an App put on a branch, by git or by the API."""

from __future__ import annotations

from typing import TYPE_CHECKING

from github_app.testing.github.auth import Grant, covers
from github_app.testing.github.errors import Refusal

if TYPE_CHECKING:
    from github_app.testing.github.repository import Repository

UNSIGNED = "Commits must have verified signatures."

# With -c, a merge lists only the files that differ from all of its parents.
UPDATE_HOOK = f"""\
#!/bin/sh
case $3 in *[!0]*) ;; *) exit 0 ;; esac
file=$(git log -c --format= --name-only "$3" --not --all -- .github/workflows | grep . | head -n 1)
if [ -n "$file" ] && [ -z "$MAY_CHANGE_WORKFLOWS" ]; then
    echo "refusing to allow a GitHub App to create or update workflow \\`$file\\`" \\
        "without \\`workflows\\` permission" >&2
    exit 1
fi
[ -z "$REQUIRES_SIGNATURES" ] && exit 0
unsigned=$(git rev-list "$3" --not --all | grep -vxF "$VERIFIED")
[ -z "$unsigned" ] && exit 0
printf 'error: GH013: Repository rule violations found for %s.\\n\\n- {UNSIGNED}\\n%s\\n' \\
    "$1" "$unsigned" >&2
exit 1
"""


def environment(repo: Repository, grant: Grant) -> dict[str, str]:
    """What the hook needs to know."""
    return {
        "MAY_CHANGE_WORKFLOWS": "1" if covers(grant.permissions, "workflows", "write") else "",
        "REQUIRES_SIGNATURES": "1" if repo.requires_signatures else "",
        "VERIFIED": "\n".join(repo.verified),
    }


def check(repo: Repository, grant: Grant, ref: str, commit: str) -> None:
    """Refuse an API call that moves a ref where a push could not."""
    hook = ("hook", "run", "update", "--", ref, "", commit)
    verdict = repo.git.attempt(*hook, env=environment(repo, grant))
    if UNSIGNED in verdict.stderr.decode():
        raise Refusal(422, f"Repository rule violations found\n\n{UNSIGNED}\n\n")
    if verdict.returncode:
        grant.require("workflows=write")
