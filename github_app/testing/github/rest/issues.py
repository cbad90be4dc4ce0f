"""Issues, their comments, labels and reactions. A pull request is an issue too."""

from collections.abc import Iterable
from typing import Any

from github_app.testing.github import schemas, shapes
from github_app.testing.github.auth import BOT_LOGIN
from github_app.testing.github.errors import found
from github_app.testing.github.issues import Issue
from github_app.testing.github.records import Comment
from github_app.testing.github.rest.routing import Call, Reply, route

_READ = "issues=read pull_requests=read"
_WRITE = "issues=write pull_requests=write"


@route("GET {repo}/issues", "issues=read", query="state labels creator since")
def list_issues(call: Call) -> Reply:
    labels = set(filter(None, call.query.get("labels", "").split(",")))
    since = call.since()
    threads = [
        thread
        for thread in reversed(call.repo.threads)
        if call.in_state(thread)
        and labels <= set(thread.labels)
        and call.query.get("creator", thread.user) == thread.user
        and thread.updated_at >= since
    ]
    return call.page(threads, shapes.issue)


@route("POST {repo}/issues", "issues=write", "ReposOwnerRepoIssuesPostBody")
def create_issue(call: Call) -> Reply:
    title = schemas.check_filled("title", str(call.body["title"]))
    issue = call.repo.open_issue(title, call.body.get("body"), BOT_LOGIN)
    _add_labels(issue, call.body.get("labels", []))
    return Reply(shapes.issue(issue), 201)


@route("GET {repo}/issues/{number}", _READ)
def get_issue(call: Call) -> Reply:
    return Reply(shapes.issue(call.issue))


@route("PATCH {repo}/issues/{number}", _WRITE, "ReposOwnerRepoIssuesIssueNumberPatchBody")
def edit_issue(call: Call) -> Reply:
    _writable(call, call.issue).edit(call.body.get("title"), call.body.get("body"), BOT_LOGIN)
    return Reply(shapes.issue(call.issue))


@route("GET {repo}/issues/{number}/comments", _READ, query="since")
def list_comments(call: Call) -> Reply:
    since = call.since()
    comments = [comment for comment in call.issue.comments if comment.updated_at >= since]
    return call.page(comments, lambda comment: shapes.comment(call.issue, comment))


@route(
    "POST {repo}/issues/{number}/comments",
    _WRITE,
    "ReposOwnerRepoIssuesIssueNumberCommentsPostBody",
)
def create_comment(call: Call) -> Reply:
    body = schemas.check_filled("body", call.body["body"])
    comment = _writable(call, call.issue).comment(body, BOT_LOGIN)
    return Reply(shapes.comment(call.issue, comment), 201)


@route("GET {repo}/issues/comments/{id}", _READ)
def get_comment(call: Call) -> Reply:
    return Reply(shapes.comment(*_comment(call)))


@route(
    "PATCH {repo}/issues/comments/{id}", _WRITE, "ReposOwnerRepoIssuesCommentsCommentIdPatchBody"
)
def edit_comment(call: Call) -> Reply:
    thread, comment = _comment(call)
    body = schemas.check_filled("body", call.body["body"])
    _writable(call, thread).edit_comment(comment, body, BOT_LOGIN)
    return Reply(shapes.comment(thread, comment))


@route(
    "POST {repo}/issues/comments/{id}/reactions",
    _WRITE,
    "ReposOwnerRepoIssuesCommentsCommentIdReactionsPostBody",
)
def react_to_comment(call: Call) -> Reply:
    thread, comment = _comment(call)
    _writable(call, thread)
    return react(call, comment)


def react(call: Call, comment: Comment) -> Reply:
    content = call.body["content"]
    is_new = content not in comment.reactions
    if is_new:
        comment.reactions.append(content)
    return Reply(shapes.reaction(call.site, comment, content), 201 if is_new else 200)


@route("GET {repo}/labels", _READ)
def list_repository_labels(call: Call) -> Reply:
    names = sorted(call.repo.labels, key=str.lower)
    return call.page(names, lambda name: shapes.label(call.repo, name))


@route("GET {repo}/issues/{number}/labels", _READ)
def list_labels(call: Call) -> Reply:
    return call.page(call.issue.labels, lambda name: shapes.label(call.repo, name))


@route(
    "POST {repo}/issues/{number}/labels",
    _WRITE,
    "ReposOwnerRepoIssuesIssueNumberLabelsPostBodyOneof0",
)
def add_labels(call: Call) -> Reply:
    _add_labels(_writable(call, call.issue), call.body.get("labels", []))
    return Reply(shapes.issue(call.issue)["labels"])


@route("DELETE {repo}/issues/{number}/labels/{name}", _WRITE)
def remove_label(call: Call) -> Reply:
    name = found(n for n in call.issue.labels if n.lower() == call.parts["name"].lower())
    _writable(call, call.issue).unlabel(name, BOT_LOGIN)
    return Reply(shapes.issue(call.issue)["labels"])


def _add_labels(thread: Issue, labels: Iterable[Any]) -> None:
    for label in labels:
        thread.label(label if isinstance(label, str) else label["name"], BOT_LOGIN)


def _comment(call: Call) -> tuple[Issue, Comment]:
    return found((t, c) for t in call.repo.threads for c in t.comments if c.id == call.id)


def _writable(call: Call, thread: Issue) -> Issue:
    call.grant.require(f"{thread.permission}=write")
    return thread
