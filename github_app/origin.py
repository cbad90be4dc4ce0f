"""Where on GitHub a run was asked for. Stored with the run, so this is a stored format."""

from typing import Literal

from pydantic import BaseModel

from engine.runtime.state import RunState
from github_app.markdown import legible, visible

PULL_LINK = "pull"
OUTSIDER_NOTE = "outsider_text"  # the lasting note of a node that hands on an outsider's words

Trigger = Literal["pull_request", "merge_queue", "issues", "ci_failure", "schedule"]


class RepositoryRef(BaseModel, frozen=True):
    installation_id: int
    id: int
    full_name: str
    clone_url: str
    html_url: str
    default_branch: str

    @property
    def project(self) -> str:
        """By id, so that a renamed repository keeps its runs."""
        return f"github:{self.id}"


class Origin(BaseModel, frozen=True):
    repository: RepositoryRef
    number: int  # of the issue or pull request
    title: str
    body: str = ""
    pull_branch: str | None = None  # the head branch, if it is a pull request
    fork: bool = False  # that branch is in another repository
    outsiders: bool = False  # `$CONTEXT` or the code has text of someone without write access
    trigger: Trigger | None = None  # None if a person asked for this very run
    review_thread: int | None = None  # the first comment of the inline thread that asked
    promised_checks: tuple[str, ...] = ()  # named checks that the starting commit must get

    @classmethod
    def of(cls, state: RunState) -> "Origin":
        return cls.model_validate(state.created.origin)


def issue_text(title: str, body: str | None) -> str:
    """The part of `$CONTEXT` that the evidence `issue` stands for."""
    return f"{legible(title)}\n\n{visible(body) or '(It has no description.)'}"


def current_title(state: RunState) -> str:
    adopted = state.adopted.get("issue")
    return str((adopted and adopted.details.get("title")) or Origin.of(state).title)


def heard_outsider(state: RunState) -> bool:
    notes = (step.notes.get(OUTSIDER_NOTE) for step in state.steps.values())
    return Origin.of(state).outsiders or any(notes)


def thread_link(number: int) -> str:
    return f"thread:{number}"


def own_pull(state: RunState) -> int | None:
    """The number of the pull request that the run opened."""
    return state.links.get(PULL_LINK, {}).get("number")


def conversation(state: RunState) -> int:
    """The thread in which the run asks for decisions."""
    return own_pull(state) or Origin.of(state).number
