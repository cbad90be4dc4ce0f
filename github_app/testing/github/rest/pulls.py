"""Pull requests, reviews and review comments."""

from collections.abc import Sequence

from github_app.testing.github import hunks, schemas, shapes
from github_app.testing.github.auth import BOT_LOGIN
from github_app.testing.github.errors import Violation, found
from github_app.testing.github.pulls import Pull
from github_app.testing.github.records import Review, ReviewComment
from github_app.testing.github.rest.issues import react
from github_app.testing.github.rest.routing import Call, Reply, route

_READ = "pull_requests=read"
_WRITE = "pull_requests=write"
_MAX_FILES = 3000
_STATES = {"APPROVE": "approved", "REQUEST_CHANGES": "changes_requested", "COMMENT": "commented"}


@route("POST {repo}/pulls", _WRITE, "ReposOwnerRepoPullsPostBody")
def create_pull(call: Call) -> Reply:
    body = call.body
    pull = call.repo.open_pull(
        body["head"],
        schemas.check_filled("title", body.get("title")),
        body.get("body"),
        BOT_LOGIN,
        body["base"],
        body.get("draft", False),
    )
    return Reply(shapes.pull(pull), 201)


@route("GET {repo}/pulls", _READ, query="state head base")
def list_pulls(call: Call) -> Reply:
    head = call.query.get("head")
    if head is not None and ":" not in head:
        raise Violation(422, "Validation Failed", "head must have the form OWNER:BRANCH")
    pulls = [
        pull
        for pull in reversed(call.repo.pulls)
        if call.in_state(pull)
        and head in (None, pull.head_label)
        and call.query.get("base") in (None, pull.base_ref)
    ]
    return call.page(pulls, shapes.pull_summary)


@route("GET {repo}/pulls/{number}", f"{_READ} contents=read")
def get_pull(call: Call) -> Reply:
    return Reply(shapes.pull(call.pull))


@route("PATCH {repo}/pulls/{number}", _WRITE, "ReposOwnerRepoPullsPullNumberPatchBody")
def update_pull(call: Call) -> Reply:
    pull, body = call.pull, call.body
    if "base" in body:
        pull.retarget(body["base"], BOT_LOGIN)
    if "state" in body:
        (pull.close if body["state"] == "closed" else pull.reopen)(BOT_LOGIN)
    pull.edit(body.get("title"), body.get("body"), BOT_LOGIN)
    return Reply(shapes.pull(pull))


@route("GET {repo}/pulls/{number}/files", _READ)
def list_files(call: Call) -> Reply:
    pull = call.pull
    changes = list(hunks.changes(call.repo.git, pull.base_sha, pull.head_sha).values())
    return call.page(changes[:_MAX_FILES], lambda change: shapes.changed_file(pull, change))


@route("GET {repo}/commits/{sha}/pulls", _READ)
def list_pulls_of_commit(call: Call) -> Reply:
    """Like GitHub, this misses an open pull request from a fork, and one closed unmerged."""
    pulls = call.repo.pulls_with(call.commit(call.parts["sha"]))
    shown = [pull for pull in pulls if pull.merged_by or (pull.state == "open" and not pull.fork)]
    return call.page(shown, shapes.pull_summary)


@route("GET {repo}/pulls/{number}/reviews", _READ)
def list_reviews(call: Call) -> Reply:
    return call.page(call.pull.reviews, lambda review: shapes.review(call.pull, review))


@route("GET {repo}/pulls/{number}/reviews/{id}", _READ)
def get_review(call: Call) -> Reply:
    return Reply(shapes.review(call.pull, _review(call)))


@route("POST {repo}/pulls/{number}/reviews", _WRITE, "ReposOwnerRepoPullsPullNumberReviewsPostBody")
def create_review(call: Call) -> Reply:
    body = call.body
    if "event" not in body:
        raise Violation(422, "Validation Failed", "without an event, a review stays unseen")
    state, comments = _STATES[body["event"]], body.get("comments", [])
    if state != "approved" and not comments:
        schemas.check_filled("body", body.get("body"))
    review = call.pull.review(state, body.get("body"), comments, BOT_LOGIN, body.get("commit_id"))
    return Reply(shapes.review(call.pull, review))


@route("GET {repo}/pulls/{number}/reviews/{id}/comments", _READ)
def list_comments_of_review(call: Call) -> Reply:
    return _page(call, _review(call).comments)


@route("GET {repo}/pulls/{number}/comments", _READ, query="since")
def list_review_comments(call: Call) -> Reply:
    since = call.since()
    return _page(call, [c for c in call.pull.review_comments if c.updated_at >= since])


@route(
    "POST {repo}/pulls/{number}/comments/{id}/replies",
    _WRITE,
    "ReposOwnerRepoPullsPullNumberCommentsCommentIdRepliesPostBody",
)
def reply(call: Call) -> Reply:
    first = found(c for c in call.pull.review_comments if c.id == call.id)
    comment = call.pull.reply(first, schemas.check_filled("body", call.body["body"]), BOT_LOGIN)
    return Reply(shapes.review_comment(call.pull, comment), 201)


@route(
    "POST {repo}/pulls/comments/{id}/reactions",
    _WRITE,
    "ReposOwnerRepoPullsCommentsCommentIdReactionsPostBody",
)
def react_to_review_comment(call: Call) -> Reply:
    return react(call, _comment(call)[1])


@route("GET {repo}/pulls/comments/{id}", _READ)
def get_review_comment(call: Call) -> Reply:
    return Reply(shapes.review_comment(*_comment(call)))


@route("PATCH {repo}/pulls/comments/{id}", _WRITE, "ReposOwnerRepoPullsCommentsCommentIdPatchBody")
def edit_review_comment(call: Call) -> Reply:
    pull, comment = _comment(call)
    pull.edit_review_comment(comment, schemas.check_filled("body", call.body["body"]), BOT_LOGIN)
    return Reply(shapes.review_comment(pull, comment))


def _comment(call: Call) -> tuple[Pull, ReviewComment]:
    return found((p, c) for p in call.repo.pulls for c in p.review_comments if c.id == call.id)


def _review(call: Call) -> Review:
    return found(review for review in call.pull.reviews if review.id == call.id)


def _page(call: Call, comments: Sequence[ReviewComment]) -> Reply:
    return call.page(comments, lambda comment: shapes.review_comment(call.pull, comment))
