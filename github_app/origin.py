"""Where on GitHub a run was asked for. Stored with the run, so this is a stored format."""

from pydantic import BaseModel

from engine.runtime.state import RunState
from github_app.markdown import visible

PULL_LINK = "pull"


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

    @classmethod
    def of(cls, state: RunState) -> "Origin":
        return cls.model_validate(state.created.origin)


def issue_text(title: str, body: str | None) -> str:
    """The part of `$CONTEXT` that the evidence `issue` stands for."""
    return f"{title}\n\n{visible(body) or '(It has no description.)'}"


def current_title(state: RunState) -> str:
    adopted = state.adopted.get("issue")
    return str((adopted and adopted.details.get("title")) or Origin.of(state).title)


def thread_link(number: int) -> str:
    return f"thread:{number}"


def own_pull(state: RunState) -> int | None:
    """The number of the pull request that the run opened."""
    return state.links.get(PULL_LINK, {}).get("number")


def conversation(state: RunState) -> int:
    """The thread in which the run asks for decisions."""
    return own_pull(state) or Origin.of(state).number
