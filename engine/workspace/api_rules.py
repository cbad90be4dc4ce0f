"""Which API calls a node may make. The token's scope is the first limit; these are the second."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from engine.workspace.addresses import Refused

_READING = ("GET", "HEAD")
_NO_MERGE = "A run never merges or approves: that is left to a person."
_NO_TOKEN = "A run cannot get or revoke a credential through the API."
_NO_COMMIT = "A run changes branches only by `git push`, with `permissions: {contents: write}`."

# Writes, by their path below the repository.
_FORBIDDEN_PATHS = {
    r"pulls/[^/]+/(merge|update-branch|reviews/[^/]+/dismissals)|merge": _NO_MERGE,
    r"actions/runs/[^/]+/(approve|pending_deployments|deployment_protection_rule)": _NO_MERGE,
    r"actions/runners/|keys": _NO_TOKEN,
    r"git/|contents|branches/": _NO_COMMIT,
}
_REVIEW_PATH = r"pulls/[^/]+/reviews"
# GraphQL has no way to escape or split a name, so a search finds every use of one.
_FORBIDDEN_FIELDS = {
    "mergePullRequest|enablePullRequestAutoMerge|enqueuePullRequest|mergeBranch"
    "|updatePullRequestBranch|dismissPullRequestReview|approveDeployments": _NO_MERGE,
    "createCommitOnBranch|createRef|updateRefs?|deleteRef|createLinkedBranch": _NO_COMMIT,
}
_REVIEW_FIELDS = r"\b(add|submit)PullRequestReview\b"
_TOKEN_FIELDS = re.compile(rb'("temp_clone_token"\s*:\s*")[^"]+')
_TOKEN_URLS = re.compile(rb'("download_url"\s*:\s*"[^"?]*)\?token=[^"]*')


def api_permissions(permissions: Mapping[str, str]) -> dict[str, str]:
    """Those of the API's token, which can therefore neither merge nor move a branch."""
    asked = {name: level for name, level in permissions.items() if name != "workflows"}
    return asked | {"contents": "read"}


def check_rest(method: str, target: str, body: bytes, repository: str) -> bytes:
    """The body to send."""
    path, _, query = target.partition("?")
    path = unquote(path).lower()
    if re.search(r"//|/\.\.?(/|$)|[\\\x00-\x1f]", path) or "#" in target or path[:1] != "/":
        raise Refused("The sandbox's proxy takes only plain API paths.")
    if method in _READING:
        return b""
    if path == "/markdown":
        return body
    if not path.startswith(prefix := f"/repos/{repository.lower()}/"):
        raise Refused(f"A run can write only under /repos/{repository}/.")
    path = path.removeprefix(prefix)
    for pattern, reason in _FORBIDDEN_PATHS.items():
        if re.match(pattern, path):
            raise Refused(reason)
    if not (re.match(_REVIEW_PATH, path) and (body or query)):
        return body
    review = _parsed(body)
    if query or _approves(review):
        raise Refused(_NO_MERGE)
    return json.dumps(review).encode()


def check_graphql(body: bytes) -> bytes:
    """The body to send: written anew, so that the forge reads what was checked."""
    request = _parsed(body)
    query, variables = request.get("query"), request.get("variables")
    if not isinstance(query, str) or not isinstance(variables, dict | None):
        raise Refused("A GraphQL request needs `query` as text and `variables` as an object.")
    if "tempCloneToken" in query:
        raise Refused(_NO_TOKEN)
    for pattern, reason in _FORBIDDEN_FIELDS.items():
        if re.search(rf"\b({pattern})\b", query):
            raise Refused(reason)
    if re.search(_REVIEW_FIELDS, query) and (
        re.search(r"APPROVE|\\u", query) or _approves(variables)
    ):
        raise Refused(_NO_MERGE)
    known = request.keys() & {"query", "variables", "operationName"}
    return json.dumps({key: request[key] for key in known}).encode()


def without_credentials(body: bytes) -> bytes:
    """The short-lived tokens that the API adds for a private repository."""
    return _TOKEN_URLS.sub(rb"\1", _TOKEN_FIELDS.sub(rb"\1", body))


def missing_permission(accepted: str) -> str:
    """What to add, given an `X-Accepted-GitHub-Permissions` header or none."""
    needs = re.findall(r"(\w+)=(\w+)", accepted.split(";")[0])
    if ("contents", "write") in needs:
        return _NO_COMMIT
    if not needs:
        return (
            "This node's `permissions` do not cover that call. Add what it needs, such as "
            "`permissions: {issues: write}` or `permissions: {pull_requests: write}`."
        )
    listed = ", ".join(f"{name}: {level}" for name, level in needs)
    return f"That call needs `permissions: {{{listed}}}`. Add it to the node or the workflow."


def _parsed(body: bytes) -> dict[str, Any]:
    try:
        if isinstance(value := json.loads(body), dict):
            return value
    except (ValueError, RecursionError):
        pass
    raise Refused("The request's body must be a JSON object.")


def _approves(value: object) -> bool:
    return any(text.strip().upper() == "APPROVE" for text in _texts(value))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
