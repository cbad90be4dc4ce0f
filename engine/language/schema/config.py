"""The keys of `.archon/config.yaml`."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints

from engine.language.schema.agent import Effort, SettingSources, Thinking
from engine.language.schema.base import (
    ConfigBudgetSpec,
    Count,
    RightsKeys,
    Section,
    Text,
    expecting,
)
from engine.language.schema.triggers import Names, Triggers

_Command = Annotated[str | Literal[False], expecting("a shell command, or `false` for none")]
_Alias = Annotated[str, StringConstraints(pattern="^@."), expecting('a name such as "@fast"')]
_Variable = Annotated[
    str,
    StringConstraints(pattern="^[A-Za-z_][A-Za-z0-9_]*$"),
    expecting("the name of an environment variable"),
]
_Scalar = Annotated[str | bool | int | float, expecting("text, a number, `true` or `false`")]


class _Optional(Section):
    """In config, a key without a value is as good as absent."""

    nullable: ClassVar[bool] = True


class AssistantSpec(_Optional):
    model_config = ConfigDict(extra="allow")  # each provider has keys of its own

    model: Text | None = None
    setting_sources: SettingSources | None = Field(None, alias="settingSources")


class Preset(Section):
    provider: Text | None = None
    model: Text
    effort: Effort | None = None
    thinking: Thinking | None = None


class CommandsSpec(_Optional):
    folder: Text | None = None
    auto_load: bool | None = Field(None, alias="autoLoad")


class CheckoutSpec(_Optional):
    base_branch: Text | None = Field(None, alias="baseBranch")
    copy_files: list[Text] | None = Field(None, alias="copyFiles")
    init_submodules: bool | None = Field(None, alias="initSubmodules")
    remote: Text | None = None
    path: str | None = None


class DocsSpec(_Optional):
    path: Text | None = None


class DefaultsSpec(_Optional):
    workflows: bool | None = Field(None, alias="loadDefaultWorkflows")
    commands: bool | None = Field(None, alias="loadDefaultCommands")
    copy_defaults: bool | None = Field(None, alias="copyDefaults")


class ApproversSpec(Section):
    """With no users and no teams, anyone who can write."""

    users: Names = Field([])
    teams: Names = Field([])
    count: Count = 1
    not_requester: bool = False


def _by_kind(value: Any) -> Any:
    """`[ada, octo/core]` names a user and a team."""
    names = [value] if isinstance(value, str) else value
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        return value
    return {"users": [n for n in names if "/" not in n], "teams": [n for n in names if "/" in n]}


class ConfigSpec(_Optional, RightsKeys):
    assistant: Text | None = None
    default_assistant: Text | None = Field(None, alias="defaultAssistant")
    assistants: dict[str, AssistantSpec | None] | None = None
    tiers: dict[Literal["small", "medium", "large"], Preset] | None = None
    aliases: dict[_Alias, Preset] | None = None
    env: dict[_Variable, _Scalar] | None = None
    commands: CommandsSpec | None = None
    worktree: CheckoutSpec | None = None
    docs: DocsSpec | None = None
    defaults: DefaultsSpec | None = None
    setup: _Command | None = None
    test: _Command | None = None
    budget: ConfigBudgetSpec | None = None
    on: dict[str, Triggers] | None = None
    approvers: Annotated[ApproversSpec | None, BeforeValidator(_by_kind)] = None
    protected_paths: list[Text] | None = None
    hold_push: Literal["auto", "always", "never"] | None = None

    # Settings of Archon's own server, which may share the file.
    bot_name: Any = Field(None, alias="botName")
    recommended: Any = Field(None, alias="recommendedWorkflows")
    streaming: Any = None
    paths: Any = None
    concurrency: Any = None
    container: Any = None
