"""The workflow language as this App speaks it: the engine's, plus the `github` node."""

from importlib.resources import files
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from engine.agents.registry import CAPABILITIES
from engine.language.catalog import Dialect
from engine.language.sources import Folder

# For each action, the keys that it needs and the others that it takes.
_KEYS: dict[str, tuple[set[str], set[str]]] = {
    "open_pr": (set(), {"title", "body", "draft", "message"}),
    "push": (set(), {"message"}),
    "ready_for_review": (set(), set()),
    "comment": ({"body"}, set()),
    "review": ({"body"}, set()),
    "label": ({"labels"}, set()),
    "create_issue": ({"title"}, {"body", "labels"}),
}


class GitHubAction(BaseModel):
    """Something that the App does on GitHub, with its own credentials."""

    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    action: Literal[
        "open_pr", "push", "ready_for_review", "comment", "review", "label", "create_issue"
    ]
    title: str = Field("", description="Of the pull request or issue.")
    body: str = Field("", description="Markdown.")
    draft: bool = Field(True, description="Open the pull request as a draft.")
    message: str = Field("", description="The commit message.")
    labels: list[str] = Field([], description="Labels to add.")

    @model_validator(mode="after")
    def _fits_action(self) -> Self:
        needed, optional = _KEYS[self.action]
        if missing := needed - self.model_fields_set:
            raise ValueError(f"`{self.action}` needs `{min(missing)}`")
        if extra := self.model_fields_set - needed - optional - {"action"}:
            raise ValueError(f"`{self.action}` does not take `{min(extra)}`")
        return self


DIALECT = Dialect(
    kinds={"github": GitHubAction},
    providers=CAPABILITIES,
    sources={"issue": "", "head": "", "ci": "", "path": "GLOB"},
)
BUNDLED = Folder(str(files("workflows")), trusted=True)
