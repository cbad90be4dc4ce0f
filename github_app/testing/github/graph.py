"""GraphQL, on the part of GitHub's schema that is in schema.graphql."""

from functools import cache
from importlib.resources import files
from typing import Any

import graphql

from github_app.testing.github.auth import BOT_LOGIN, Grant
from github_app.testing.github.errors import Json, Refusal, Violation, found
from github_app.testing.github.site import Site
from github_app.testing.github.traffic import Exchange

_ERROR_TYPES = {403: "FORBIDDEN", 404: "NOT_FOUND", 422: "UNPROCESSABLE"}


@cache
def schema() -> graphql.GraphQLSchema:
    return graphql.build_schema((files(__package__) / "schema.graphql").read_text())


def is_mutation(body: Any) -> bool:
    try:
        document = graphql.parse(body["query"])
    except (graphql.GraphQLError, KeyError, TypeError):
        return False
    operation = graphql.get_operation_ast(document, body.get("operationName"))
    return operation is not None and operation.operation is graphql.OperationType.MUTATION


def execute(site: Site, grant: Grant, exchange: Exchange) -> Json:
    """As on GitHub, errors come in the body of a 200."""
    body = exchange.body
    if not isinstance(body, dict) or not isinstance(body.get("query"), str):
        raise Violation(400, "A query attribute must be specified and must be a string.")
    result = graphql.graphql_sync(
        schema(),
        body["query"],
        _Root(site, grant),
        variable_values=body.get("variables"),
        operation_name=body.get("operationName"),
    )
    answer: Json = dict(result.formatted)
    for error, shape in zip(result.errors or [], answer.get("errors", []), strict=True):
        cause = error.original_error
        if isinstance(cause, Refusal):
            shape["type"] = _ERROR_TYPES[cause.status]
        if isinstance(cause, Violation) or not isinstance(cause, Refusal):
            site.traffic.blame(exchange, error.message)
    return answer


class _Root:
    def __init__(self, site: Site, grant: Grant) -> None:
        self._site = site
        self._grant = grant

    def markPullRequestReadyForReview(self, _: object, input: Json) -> Json:
        pulls = (p for repo in self._site.visible(self._grant) for p in repo.pulls)
        pull = found(p for p in pulls if p.node_id == input["pullRequestId"])
        self._grant.require(pull.write_permission)
        pull.mark_ready(BOT_LOGIN)
        shape = {"id": pull.node_id, "number": pull.number, "isDraft": False, "url": pull.html_url}
        return {**input, "pullRequest": shape}
