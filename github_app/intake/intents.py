"""What a webhook asks of us, if anything. Pure: whether the sender may ask is decided later."""

from dataclasses import dataclass
from typing import Any

from github_app.intake import commands, payloads
from github_app.intake.commands import Command, NearMiss
from github_app.markdown import visible
from github_app.origin import RepositoryRef

_VERDICTS = {"approved": "approve", "changes_requested": "reject"}


class Ignored(Exception):
    """The delivery asks for nothing, for the reason given."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Intent:
    repository: RepositoryRef
    thread: payloads.Thread
    on_pull: bool
    sender: str
    command: Command | NearMiss
    source: str  # "issues/comments", "pulls/comments" or "reviews"
    source_id: int
    made_at: float  # by GitHub's clock
    commit: str | None = None  # what a review or an inline comment was written on
    implied: bool = False  # by a review's verdict, with no command typed

    @property
    def key(self) -> str:
        """The same for every delivery of one comment or review."""
        return f"{self.repository.project}:{self.source}/{self.source_id}"


def read(event: str, body: bytes) -> Intent:
    """Raises `Ignored`."""
    if event not in payloads.MODELS:
        raise Ignored(f"`{event}` events start nothing")
    payload = payloads.MODELS[event].model_validate_json(body)
    if payload.sender.type != "User":
        raise Ignored("the sender is a bot")
    if payload.action not in ("created", "submitted"):
        raise Ignored(f"it was {payload.action}, not newly written")
    fields = (
        _review(payload) if isinstance(payload, payloads.PullRequestReview) else _comment(payload)
    )
    if fields["command"] is None:
        raise Ignored("it holds no command")
    repository = RepositoryRef(
        installation_id=payload.installation.id, **payload.repository.model_dump()
    )
    return Intent(repository=repository, sender=payload.sender.login, **fields)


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
        # GitHub moves `commit_id` along with the head; this one stays what the writer saw.
        "commit": comment.original_commit_id or comment.commit_id,
    }


def _review(payload: payloads.PullRequestReview) -> dict[str, Any]:
    review = payload.review
    typed, verdict = commands.parse(review.body or ""), _VERDICTS.get(review.state.lower())
    command = typed
    if verdict and not isinstance(typed, Command):
        command = Command(verdict, visible(review.body))
    elif verdict and isinstance(typed, Command) and {typed.word, verdict} == {"approve", "reject"}:
        command = NearMiss("This review both approves and rejects, so it counts as neither.")
    return {
        "command": command,
        "implied": bool(verdict) and not isinstance(typed, Command),
        "source": "reviews",
        "source_id": review.id,
        "made_at": review.submitted_at.timestamp() if review.submitted_at else 0,
        "thread": payload.pull_request,
        "on_pull": True,
        "commit": review.commit_id or "(gone)",
    }
