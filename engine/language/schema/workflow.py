"""The keys at the top of a workflow file."""

from typing import Any, ClassVar, Literal

from pydantic import Field, SkipValidation

from engine.language.model import Risk
from engine.language.schema.agent import AgentDefaults
from engine.language.schema.base import BudgetSpec, RightsKeys, Section, Text
from engine.language.schema.nodes import Asks, NodeSpec
from engine.language.schema.triggers import Triggers


class InputEntry(Section):
    nullable: ClassVar[bool] = True

    required: bool = False
    default: Any = None
    description: str = ""


class WorktreeSpec(Section):
    enabled: bool | None = None


class ContainerSpec(Section):
    enabled: bool | None = None
    write_back: Literal["approve", "auto"] | None = None


class EvidencePolicy(Section):
    required: bool


class WorkflowSpec(RightsKeys, AgentDefaults):
    # Discovery checks these two, since a listing needs them.
    name: SkipValidation[str] = ""
    description: SkipValidation[str] = ""
    # Entries of `nodes` and `inputs` are validated one by one.
    nodes: list[SkipValidation[NodeSpec]] = Field(min_length=1)
    inputs: dict[str, SkipValidation[InputEntry]] | None = None
    returns: Text | None = Field(None, description="The node whose output callers get.")
    outcome_field: Text | None = Field(None, description="A boolean field of the `returns` node.")
    evidence_policy: EvidencePolicy | None = None
    on: Triggers | None = None
    order: Literal["layers", "eager"] = "layers"
    budget: BudgetSpec | None = None
    max_asks: Asks = 0
    risk: Risk | None = Field(None, description="What a plan step of this kind may do.")
    setup: str = Field("", description="Bash that prepares the worktree before the first node.")
    reasoning_effort: Literal["minimal", "low", "medium", "high", "xhigh"] | None = Field(
        None, alias="modelReasoningEffort", description="An older name of `effort`."
    )
    web_search_mode: Literal["disabled", "cached", "live"] | None = Field(
        None, alias="webSearchMode"
    )
    persist_sessions: bool = False
    interactive: bool = False
    worktree: WorktreeSpec | None = None
    container: ContainerSpec | None = None
    mutates_checkout: bool = Field(True, description="False for a workflow that only reads.")
    requires: list[Literal["github"]] | None = None
    tags: list[str] | None = None


# A bad value of one of these is dropped with a warning; of any other key, it is an error.
FORGIVEN = frozenset(
    {
        *(field.alias or name for name, field in AgentDefaults.model_fields.items()),
        "modelReasoningEffort",
        "webSearchMode",
        "persist_sessions",
        "interactive",
        "worktree",
        "container",
        "mutates_checkout",
        "inputs",
        "requires",
        "tags",
    }
)
