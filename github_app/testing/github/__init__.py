"""A stand-in for GitHub on loopback: REST, some GraphQL, git over HTTP and signed webhooks."""

from github_app.testing.github.errors import Refusal
from github_app.testing.github.issues import Issue
from github_app.testing.github.pulls import Pull
from github_app.testing.github.records import CheckRun, Comment, Review, ReviewComment, WorkflowRun
from github_app.testing.github.repository import Repository
from github_app.testing.github.standin import StandInGitHub
from github_app.testing.github.traffic import Exchange
from github_app.testing.github.webhooks import Delivery

__all__ = [
    "CheckRun",
    "Comment",
    "Delivery",
    "Exchange",
    "Issue",
    "Pull",
    "Refusal",
    "Repository",
    "Review",
    "ReviewComment",
    "StandInGitHub",
    "WorkflowRun",
]
