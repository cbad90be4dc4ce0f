"""What a webhook asks of us, if anything. Pure: whether the sender may ask is decided later."""

import re
from dataclasses import dataclass
from typing import Any

from github_app.github.failed_jobs import FAILED
from github_app.intake import commands, payloads
from github_app.intake.commands import Command, NearMiss
from github_app.markdown import visible
from github_app.origin import RepositoryRef, Trigger

HINT = Command("(hint)")  # a review with no verdict and no command

_VERDICTS = {"approved": "approve", "changes_requested": "reject"}
_NEW_HEAD = ("opened", "reopened", "synchronize", "ready_for_review")
_QUEUED_PULL = re.compile(r"/pr-(\d+)-[0-9a-f]+$")
_LISTED_COMMITS = 2048  # a push event lists no more


class Ignored(Exception):
    """The delivery asks for nothing, for the reason given."""


class Postponed(Exception):
    """The delivery is handled again later. Those behind it do not wait for it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Intent:
    """A request in one thread: a person's own, or one that a trigger makes."""

    repository: RepositoryRef
    thread: payloads.Thread
    on_pull: bool
    sender: str
    command: Command | NearMiss
    source: str  # "issues/comments", "pulls/comments", "reviews", or else "events"
    source_id: int | str
    made_at: float  # by GitHub's clock, or by ours for an event
    commit: str | None = None  # what a review or an inline comment was written on
    head: str | None = None  # the pull request's, as the sender saw it
    review_thread: int | None = None
    implied: bool = False  # by a review, with no command typed
    trigger: Trigger | None = None

    @property
    def key(self) -> str:
        """The same for every delivery of one comment, review or event."""
        return f"{self.repository.project}:{self.source}/{self.source_id}"

    @property
    def lane(self) -> tuple[int, int]:
        return self.repository.id, self.thread.number


@dataclass(frozen=True, slots=True)
class News:
    """Something that happened, which may start or end runs."""

    key: str  # the delivery's GUID
    payload: payloads.Event | payloads.Removal
    number: int = 0  # of the issue or pull request, if the event tells

    @property
    def lane(self) -> tuple[int, int]:
        about = self.payload
        return about.repository.id if isinstance(about, payloads.Event) else 0, self.number


def read(event: str, body: bytes, guid: str) -> Intent | News:
    """Raises `Ignored`."""
    if event not in payloads.MODELS:
        raise Ignored(f"`{event}` events start nothing")
    payload = payloads.MODELS[event].model_validate_json(body)
    if isinstance(payload, payloads.IssueComment | payloads.ReviewComment):
        return _written(payload, _comment(payload))
    if isinstance(payload, payloads.PullRequestReview):
        return _written(payload, _review(payload))
    number = _thread_of_news(payload)
    if number is None:
        raise Ignored(f"this `{event}` event changes nothing for a run")
    return News(guid, payload, number)


def reference(payload: payloads.Event) -> RepositoryRef:
    return RepositoryRef(installation_id=payload.installation.id, **payload.repository.model_dump())


def _thread_of_news(payload: payloads.Event | payloads.Removal) -> int | None:
    """None if the event is of no interest, and 0 if it names no thread."""
    action = payload.action
    match payload:
        case payloads.Issues() if action in ("opened", "labeled", "closed", "deleted"):
            return payload.issue.number
        case payloads.PullRequest() if (
            action in (*_NEW_HEAD, "labeled", "closed") or "base" in payload.changes
        ):
            return payload.pull_request.number
        case payloads.CheckRun(check_run=check) | payloads.CheckSuite(check_suite=check) if (
            action in ("rerequested", "requested_action")
        ):
            return check.pull_requests[0].number if check.pull_requests else 0
        case payloads.WorkflowRun(workflow_run=run) if (
            action == "completed" and run.conclusion in FAILED
        ):
            return next((pull.number for pull in run.pull_requests if pull), None)
        case payloads.MergeGroup() if found := _QUEUED_PULL.search(payload.merge_group.head_ref):
            return int(found[1])
        case payloads.Push() if _may_change_schedules(payload):
            return 0
        case payloads.Schedule():
            return 0
        case payloads.Removal() if action in ("deleted", "suspend", "removed"):
            return 0
    return None


def _may_change_schedules(push: payloads.Push) -> bool:
    paths = (path for c in push.commits for path in (*c.added, *c.modified, *c.removed))
    unlisted = push.forced or len(push.commits) >= _LISTED_COMMITS
    return push.ref == f"refs/heads/{push.repository.default_branch}" and (
        unlisted or any(path.startswith(".archon/") for path in paths)
    )


def _written(payload: payloads.Event, fields: dict[str, Any]) -> Intent:
    if payload.sender.type != "User":
        raise Ignored("the sender is a bot")
    if payload.action not in ("created", "submitted"):
        raise Ignored(f"it was {payload.action}, not newly written")
    if fields["command"] is None:
        raise Ignored("it holds no command")
    return Intent(repository=reference(payload), sender=payload.sender.login, **fields)


def _comment(payload: payloads.IssueComment | payloads.ReviewComment) -> dict[str, Any]:
    comment = payload.comment
    fields = {
        "command": commands.parse(comment.body or ""),
        "source_id": comment.id,
        "made_at": comment.created_at.timestamp(),
    }
    if isinstance(payload, payloads.IssueComment):
        on_pull = payload.issue.pull_request is not None
        return fields | {"source": "issues/comments", "thread": payload.issue, "on_pull": on_pull}
    return fields | {
        "source": "pulls/comments",
        "thread": payload.pull_request,
        "on_pull": True,
        "head": payload.pull_request.head.sha,
        # GitHub moves `commit_id` along with the head; this one stays what the writer saw.
        "commit": comment.original_commit_id or comment.commit_id,
        "review_thread": comment.in_reply_to_id or comment.id,
    }


def _review(payload: payloads.PullRequestReview) -> dict[str, Any]:
    review = payload.review
    typed, verdict = commands.parse(review.body or ""), _VERDICTS.get(review.state.lower())
    command = typed or HINT
    if verdict and not isinstance(typed, Command):
        command = Command(verdict, visible(review.body))
    elif verdict and isinstance(typed, Command) and {typed.word, verdict} == {"approve", "reject"}:
        command = NearMiss("This review both approves and rejects, so it counts as neither.")
    return {
        "command": command,
        "implied": isinstance(command, Command) and not isinstance(typed, Command),
        "source": "reviews",
        "source_id": review.id,
        "made_at": review.submitted_at.timestamp() if review.submitted_at else 0,
        "thread": payload.pull_request,
        "on_pull": True,
        "head": payload.pull_request.head.sha,
        "commit": review.commit_id or "(gone)",
    }
