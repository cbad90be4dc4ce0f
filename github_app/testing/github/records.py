"""The things that hang off issues, pull requests and commits. Each `user` is a login."""

from dataclasses import dataclass, field

from github_app.testing.github.errors import Json
from github_app.testing.github.webhooks import Delivery


@dataclass(kw_only=True, eq=False)
class Comment:
    """`reactions` holds names such as `eyes`; `edits` holds the earlier bodies, oldest first."""

    id: int
    user: str
    body: str
    created_at: str
    updated_at: str
    reactions: list[str] = field(default_factory=list)
    edits: list[str] = field(default_factory=list)
    delivery: Delivery = field(init=False, repr=False)


@dataclass(kw_only=True, eq=False)
class ReviewComment(Comment):
    review_id: int
    commit: str
    path: str
    line: int
    side: str
    start_line: int | None
    position: int
    diff_hunk: str
    in_reply_to: int | None = None


@dataclass(kw_only=True, eq=False)
class Review:
    """`state` is in lower case, as in webhooks."""

    id: int
    user: str
    state: str
    body: str | None
    commit: str
    submitted_at: str
    comments: list[ReviewComment] = field(default_factory=list)
    delivery: Delivery = field(init=False, repr=False)


@dataclass(kw_only=True, eq=False)
class Fork:
    id: int
    owner: str
    deleted: bool = False


@dataclass(kw_only=True, eq=False)
class CheckRun:
    id: int
    name: str
    head_sha: str
    started_at: str
    status: str = "queued"
    conclusion: str | None = None
    completed_at: str | None = None
    title: str | None = None
    summary: str | None = None
    text: str | None = None
    app: str | None = None  # the slug of another App
    external_id: str = ""
    details_url: str | None = None
    actions: list[Json] = field(default_factory=list)
    annotations: list[Json] = field(default_factory=list)


@dataclass(kw_only=True, eq=False)
class Job:
    """A job of GitHub Actions, which shares its id with its check run."""

    check: CheckRun
    log: str


@dataclass(kw_only=True, eq=False)
class WorkflowRun:
    id: int
    name: str
    number: int
    head_sha: str
    head_branch: str | None
    event: str
    fork: Fork | None
    conclusion: str
    user: str
    created_at: str
    jobs: list[Job]
    delivery: Delivery = field(init=False, repr=False)
