"""The JSON of commits and refs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from github_app.testing.github.clock import stamp
from github_app.testing.github.errors import Json

if TYPE_CHECKING:
    from github_app.testing.github.repository import Repository

_FIELDS = "%T%n%P%n%an%n%ae%n%at%n%cn%n%ce%n%ct%n%B"


def pointer(repo: Repository, kind: str, sha: str) -> Json:
    return {"sha": sha, "url": f"{repo.url}/git/{kind}s/{sha}"}


def ref(repo: Repository, name: str, sha: str) -> Json:
    target = {"type": "commit", **pointer(repo, "commit", sha)}
    return {
        "ref": name,
        "node_id": f"REF_{name}",
        "url": f"{repo.url}/git/{name}",
        "object": target,
    }


def commit(repo: Repository, sha: str) -> Json:
    def link(sha: str) -> Json:
        return {**pointer(repo, "commit", sha), "html_url": f"{repo.html_url}/commit/{sha}"}

    text = repo.git.text("log", "-1", f"--format={_FIELDS}", sha)
    tree, parents, *people, message = text.split("\n", 8)
    verified = sha in repo.verified
    return {
        **link(sha),
        "node_id": f"C_{sha}",
        "tree": pointer(repo, "tree", tree),
        "parents": [link(parent) for parent in parents.split()],
        "author": _person(*people[:3]),
        "committer": _person(*people[3:]),
        "message": message.rstrip("\n"),
        "verification": {
            "verified": verified,
            "reason": "valid" if verified else "unsigned",
            **dict.fromkeys(("signature", "payload", "verified_at")),
        },
    }


def summary(repo: Repository, sha: str) -> Json:
    """The `head_commit` of events."""
    full = commit(repo, sha)
    return {
        "id": sha,
        "tree_id": full["tree"]["sha"],
        "message": full["message"],
        "timestamp": full["committer"]["date"],
        **{
            role: {"name": full[role]["name"], "email": full[role]["email"]}
            for role in ("author", "committer")
        },
    }


def _person(name: str, email: str, moment: str) -> Json:
    return {"name": name, "email": email, "date": stamp(int(moment))}
