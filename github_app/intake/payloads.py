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


class RepositoryId(BaseModel):
    id: int
    pushed_at: datetime | None = None


class Branch(BaseModel):
    ref: str
    sha: str
    repo: RepositoryId | None = None  # None if it was a fork, and is deleted


class Thread(BaseModel):
    """An issue or a pull request."""

    number: int
    title: str
    body: str | None = None
    user: User | None = None
    state: str = "open"
    comments: int | None = None
    pull_request: dict[str, Any] | None = None


class Pull(Thread):
    head: Branch
    base: Branch
    draft: bool = False
    merged: bool | None = None
    merged_by: User | None = None

    @property
    def is_fork(self) -> bool:
        return not (self.head.repo and self.base.repo and self.head.repo.id == self.base.repo.id)


class Label(BaseModel):
    name: str


class Numbered(BaseModel):
    number: int


class Comment(BaseModel):
    id: int
    body: str | None = None
    created_at: datetime
    commit_id: str | None = None
    original_commit_id: str | None = None
    in_reply_to_id: int | None = None


class Review(BaseModel):
    id: int
    body: str | None = None
    state: str
    commit_id: str | None = None
    submitted_at: datetime | None = None


class Event(BaseModel):
    action: str = ""
    sender: User
    installation: Installation
    repository: Repository


class IssueComment(Event):
    issue: Thread
    comment: Comment


class PullRequestReview(Event):
    pull_request: Pull
    review: Review


class ReviewComment(Event):
    pull_request: Pull
    comment: Comment


class Issues(Event):
    issue: Thread
    label: Label | None = None


class PullRequest(Event):
    pull_request: Pull
    label: Label | None = None
    before: str | None = None
    changes: dict[str, Any] = {}


class Check(BaseModel):
    """A check run or a check suite."""

    head_sha: str
    external_id: str | None = None
    pull_requests: list[Numbered] = []  # empty for a fork


class Button(BaseModel):
    identifier: str = ""


class CheckRun(Event):
    check_run: Check
    requested_action: Button | None = None


class CheckSuite(Event):
    check_suite: Check


class ActionsRun(BaseModel):
    name: str | None = None
    head_sha: str
    conclusion: str | None = None
    pull_requests: list[Numbered | None] = []


class WorkflowRun(Event):
    workflow_run: ActionsRun


class Group(BaseModel):
    head_sha: str
    head_ref: str


class MergeGroup(Event):
    merge_group: Group


class Commit(BaseModel):
    added: list[str] = []
    modified: list[str] = []
    removed: list[str] = []


class Push(Event):
    ref: str
    forced: bool = False
    commits: list[Commit] = []


class Schedule(Event):
    """Not GitHub's: the clock stores it in the inbox."""

    workflow: str


class Removal(BaseModel):
    action: str
    sender: User
    installation: Installation
    repositories_removed: list[RepositoryId] | None = None  # None: all


MODELS: dict[str, type[Event | Removal]] = {
    "issue_comment": IssueComment,
    "pull_request_review": PullRequestReview,
    "pull_request_review_comment": ReviewComment,
    "issues": Issues,
    "pull_request": PullRequest,
    "check_run": CheckRun,
    "check_suite": CheckSuite,
    "workflow_run": WorkflowRun,
    "merge_group": MergeGroup,
    "push": Push,
    "schedule": Schedule,
    "installation": Removal,
    "installation_repositories": Removal,
}
