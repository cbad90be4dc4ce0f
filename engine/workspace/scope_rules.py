"""Holds a node to its `permissions` when the token is a user's own, which cannot be narrowed."""

import json
import re
from collections.abc import Mapping
from urllib.parse import unquote

from engine.workspace.addresses import Refused

_THREADS = ("issues", "pull_requests")
# Any one of these permissions allows the write: by REST path in the repository, and by mutation.
_PATHS = {
    r"issues/\d+/(comments|labels|assignees|reactions)|issues/comments/|labels": _THREADS,
    r"issues|milestones": ("issues",),
    r"pulls": ("pull_requests",),
    r"check-(runs|suites)": ("checks",),
    r"statuses/": ("statuses",),
    r"actions/(runs|jobs|workflows)/": ("actions",),
}
_MUTATIONS = {
    r"addComment|(update|delete)IssueComment|(add|remove)(Reaction|(Labels|Assignees)(To|From)\w+)"
    r"|replaceActorsForAssignable": _THREADS,
    r"(create|update|close|reopen)Issue": ("issues",),
    r"(create|update|close|reopen)PullRequest|markPullRequestReadyForReview|requestReviews\w*"
    r"|convertPullRequestToDraft|(add|submit)PullRequestReview\w*|(un)?resolveReviewThread": (
        "pull_requests",
    ),
}


def check_rest(method: str, target: str, repository: str, permissions: Mapping[str, str]) -> None:
    path = unquote(target.partition("?")[0]).lower()
    below = f"{path}/".removeprefix(f"/repos/{repository.lower()}/")
    if method in ("GET", "HEAD"):
        if below.startswith("/") and path not in ("/", "/user", "/meta", "/rate_limit"):
            raise Refused(f"A run can read only under /repos/{repository}/.")
    elif path != "/markdown":
        needs = next((n for pattern, n in _PATHS.items() if re.match(pattern, below)), ())
        _require(needs, permissions)


def check_graphql(body: bytes, permissions: Mapping[str, str]) -> None:
    import graphql

    try:
        document = graphql.parse(json.loads(body)["query"], max_tokens=20_000)
    except (graphql.GraphQLError, RecursionError):
        raise Refused("The GraphQL query cannot be parsed.") from None
    for operation in document.definitions:
        if getattr(operation, "operation", None) is graphql.OperationType.MUTATION:
            assert isinstance(operation, graphql.OperationDefinitionNode)
            for field in operation.selection_set.selections:
                name = field.name.value if isinstance(field, graphql.FieldNode) else ""
                needs = (n for pattern, n in _MUTATIONS.items() if re.fullmatch(pattern, name))
                _require(next(needs, ()), permissions)


def _require(needs: tuple[str, ...], permissions: Mapping[str, str]) -> None:
    if not needs:
        raise Refused("No `permissions` allow that call.")
    if all(permissions.get(name) != "write" for name in needs):
        raise Refused(
            f"That call needs `permissions: {{{needs[0]}: write}}`. "
            "Add it to the node or the workflow."
        )
