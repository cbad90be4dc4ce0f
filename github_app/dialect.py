"""The workflow language as this App speaks it: the engine's, plus the `github` node."""

from importlib.resources import files
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from engine.agents.registry import CAPABILITIES
from engine.language.catalog import Dialect
from engine.language.sources import Folder

# The actions that write nothing on GitHub, and whose output only GitHub can give.
READING = (
    "read_diff",
    "read_threads",
    "read_failed_jobs",
    "read_labels",
    "require_push",
    "merge_base",
)
# For each action, the keys that it needs and the others that it takes.
_KEYS: dict[str, tuple[set[str], set[str]]] = {
    "open_pr": (set(), {"title", "body", "draft", "message"}),
    "push": (set(), {"message"}),
    "ready_for_review": (set(), set()),
    "comment": ({"body"}, set()),
    "review": (set(), {"body", "findings"}),
    "reply": ({"threads", "replies"}, set()),
    "label": (set(), {"labels", "chosen"}),
    "create_issue": ({"title"}, {"body", "labels"}),
    **{action: (set(), set()) for action in READING},
}
_NEEDS_ONE = ("review", "label")  # of the keys that it takes


class GitHubAction(BaseModel):
    """Something that the App does on GitHub, with its own credentials."""

    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    action: Literal[
        "open_pr",
        "push",
        "ready_for_review",
        "comment",
        "review",
        "reply",
        "label",
        "create_issue",
        "read_diff",
        "read_threads",
        "read_failed_jobs",
        "read_labels",
        "require_push",
        "merge_base",
    ]
    title: str = Field("", description="Of the pull request or issue.")
    body: str = Field("", description="Markdown.")
    draft: bool = Field(True, description="Open the pull request as a draft.")
    message: str = Field("", description="The commit message.")
    labels: list[str] = Field([], description="Labels to add.")
    chosen: str = Field("", description="A JSON array of labels; only those that exist are added.")
    findings: str = Field("", description="A JSON array of findings, to check against the diff.")
    threads: str = Field("", description="The `threads` of `read_threads`.")
    replies: str = Field("", description="A JSON array of `{thread, reply}`.")

    @model_validator(mode="after")
    def _fits_action(self) -> Self:
        needed, optional = _KEYS[self.action]
        if missing := needed - self.model_fields_set:
            raise ValueError(f"`{self.action}` needs `{min(missing)}`")
        if self.action in _NEEDS_ONE and not optional & self.model_fields_set:
            raise ValueError(f"`{self.action}` needs `{'` or `'.join(sorted(optional))}`")
        if extra := self.model_fields_set - needed - optional - {"action"}:
            raise ValueError(f"`{self.action}` does not take `{min(extra)}`")
        return self


DIALECT = Dialect(
    kinds={"github": GitHubAction},
    providers=CAPABILITIES,
    sources={"issue": "", "head": "", "ci": "", "path": "GLOB"},
)
BUNDLED = Folder(str(files("workflows")), trusted=True)
