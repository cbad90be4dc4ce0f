"""GraphQL, on the part of GitHub's schema that is in schema.graphql."""

from functools import cache
from importlib.resources import files
from typing import Any

import graphql

from github_app.testing.github import graph_nodes, schemas
from github_app.testing.github.auth import BOT_LOGIN, Grant
from github_app.testing.github.errors import Json, Refusal, Violation, found
from github_app.testing.github.issues import Issue
from github_app.testing.github.pulls import Pull
from github_app.testing.github.records import ReviewComment
from github_app.testing.github.site import Site
from github_app.testing.github.traffic import Exchange

_ERROR_TYPES = {403: "FORBIDDEN", 404: "NOT_FOUND", 422: "UNPROCESSABLE"}
# `gh` asks for `state` on both Issue and PullRequest, whose types differ, and GitHub allows it.
_RULES = [r for r in graphql.specified_rules if r is not graphql.OverlappingFieldsCanBeMergedRule]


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
    result = _run(_Root(site, grant), body)
    answer: Json = dict(result.formatted)
    for error, shape in zip(result.errors or [], answer.get("errors", []), strict=True):
        cause = error.original_error
        if isinstance(cause, Refusal):
            shape["type"] = _ERROR_TYPES[cause.status]
        if isinstance(cause, Violation) or not isinstance(cause, Refusal):
            site.traffic.blame(exchange, error.message)
    return answer


def _run(root: "_Root", body: Json) -> graphql.ExecutionResult:
    try:
        document = graphql.parse(body["query"])
    except graphql.GraphQLError as error:
        return graphql.ExecutionResult(errors=[error])
    if errors := graphql.validate(schema(), document, _RULES):
        return graphql.ExecutionResult(errors=errors)
    return graphql.execute_sync(
        schema(),
        document,
        root,
        variable_values=body.get("variables"),
        operation_name=body.get("operationName"),
    )


class _Root:
    def __init__(self, site: Site, grant: Grant) -> None:
        self._site = site
        self._grant = grant

    def node(self, _: object, id: str) -> Json:
        if id.startswith("PRRT_"):
            self._grant.require("pull_requests=read")
            return graph_nodes.review_thread(*self._review_thread(id))
        return graph_nodes.thread(self._thread(id), self._grant)

    def repository(self, _: object, owner: str, name: str) -> Json:
        repo = self._site.repository(self._grant, f"{owner}/{name}")
        return graph_nodes.repository(repo, self._grant)

    def viewer(self, _: object) -> Json:
        return {**graph_nodes.actor(self._site, BOT_LOGIN), "login": BOT_LOGIN}

    def addComment(self, _: object, input: Json) -> Json:
        thread = self._thread(input["subjectId"])
        self._admit(thread.permission, input)
        comment = thread.comment(schemas.check_filled("body", input["body"]), BOT_LOGIN)
        return {**input, "commentEdge": {"node": graph_nodes.comment(thread, comment)}}

    def createPullRequest(self, _: object, input: Json) -> Json:
        repos = self._site.visible(self._grant)
        repo = found(repo for repo in repos if repo.node_id == input["repositoryId"])
        self._admit("pull_requests", input)
        pull = repo.open_pull(
            input["headRefName"],
            schemas.check_filled("title", input["title"]),
            input.get("body"),
            BOT_LOGIN,
            input["baseRefName"],
            bool(input["draft"]),
        )
        return {**input, "pullRequest": graph_nodes.thread(pull, self._grant)}

    def markPullRequestReadyForReview(self, _: object, input: Json) -> Json:
        pulls = (p for repo in self._site.visible(self._grant) for p in repo.pulls)
        pull = found(p for p in pulls if p.node_id == input["pullRequestId"])
        self._admit("pull_requests", input)
        pull.mark_ready(BOT_LOGIN)
        return {**input, "pullRequest": graph_nodes.thread(pull, self._grant)}

    def resolveReviewThread(self, _: object, input: Json) -> Json:
        pull, first = self._review_thread(input["threadId"])
        self._admit("pull_requests", input)
        self._grant.require("contents=write")  # GitHub's users report that it asks for this too
        pull.resolved.add(first.id)
        return {**input, "thread": graph_nodes.review_thread(pull, first)}

    def _review_thread(self, node_id: str) -> tuple[Pull, ReviewComment]:
        return found(
            (pull, comment)
            for repo in self._site.visible(self._grant)
            for pull in repo.pulls
            for comment in pull.review_comments
            if not comment.in_reply_to and graph_nodes.thread_id(comment) == node_id
        )

    def _thread(self, node_id: str) -> Issue:
        threads = (t for repo in self._site.visible(self._grant) for t in repo.threads)
        return found(thread for thread in threads if thread.node_id == node_id)

    def _admit(self, permission: str, input: Json) -> None:
        self._grant.require(f"{permission}=write")
        schemas.check_values({name: value for name, value in input.items() if value is not None})
