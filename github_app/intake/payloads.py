"""The few fields that we read from webhooks. GitHub's full models reject many real payloads."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel


class User(BaseModel):
    login: str
    type: str = "User"


class Installation(BaseModel):
    id: int


class Repository(BaseModel):
    id: int
    full_name: str
    clone_url: str
    html_url: str
    default_branch: str


class Thread(BaseModel):
    """An issue or a pull request."""

    number: int
    title: str
    body: str | None = None
    comments: int | None = None
    pull_request: dict[str, Any] | None = None


class Comment(BaseModel):
    id: int
    body: str | None = None
    created_at: datetime
    commit_id: str | None = None
    original_commit_id: str | None = None


class Review(BaseModel):
    id: int
    body: str | None = None
    state: str
    commit_id: str | None = None
    submitted_at: datetime | None = None


class Event(BaseModel):
    action: str
    sender: User
    installation: Installation
    repository: Repository


class IssueComment(Event):
    issue: Thread
    comment: Comment


class PullRequestReview(Event):
    pull_request: Thread
    review: Review


class ReviewComment(Event):
    pull_request: Thread
    comment: Comment


MODELS: dict[str, type[IssueComment | PullRequestReview | ReviewComment]] = {
    "issue_comment": IssueComment,
    "pull_request_review": PullRequestReview,
    "pull_request_review_comment": ReviewComment,
}
