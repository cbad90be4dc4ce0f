"""The keys that say which agent works, and how."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from engine.language.schema.base import Count, Kebab, Positive, Section, Text, expecting

Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]
SettingSources = list[Literal["project", "user"]]
HookEvent = Literal[
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "Notification",
    "UserPromptSubmit",
    "SessionStart",
    "SessionEnd",
    "Stop",
    "SubagentStart",
    "SubagentStop",
    "PreCompact",
    "PermissionRequest",
    "Setup",
    "TeammateIdle",
    "TaskCompleted",
    "Elicitation",
    "ElicitationResult",
    "ConfigChange",
    "WorktreeCreate",
    "WorktreeRemove",
    "InstructionsLoaded",
]
_ThinkingType = Literal["adaptive", "enabled", "disabled"]


class ThinkingSpec(Section):
    type: _ThinkingType
    budget_tokens: Count | None = Field(None, alias="budgetTokens")


Thinking = Annotated[
    _ThinkingType | ThinkingSpec,
    expecting("`adaptive`, `enabled`, `disabled` or `{type, budgetTokens}`"),
]


class _Open(Section):
    model_config = ConfigDict(extra="allow")


class SandboxNetwork(_Open):
    allowed_domains: list[str] | None = Field(None, alias="allowedDomains")
    managed_only: bool | None = Field(None, alias="allowManagedDomainsOnly")


class SandboxFiles(_Open):
    deny_read: list[str] | None = Field(None, alias="denyRead")
    deny_write: list[str] | None = Field(None, alias="denyWrite")


class SandboxSpec(_Open):
    enabled: bool | None = None
    network: SandboxNetwork | None = None
    filesystem: SandboxFiles | None = None

    @property
    def restricts(self) -> bool:
        """Whether it asks for more than that the agent runs in a sandbox."""
        network, files = self.network, self.filesystem
        return self.enabled is not False and bool(
            (network and (network.allowed_domains or network.managed_only))
            or (files and (files.deny_read or files.deny_write))
        )


class HookSpec(Section):
    matcher: str | None = None
    response: dict[str, Any]
    timeout: Positive | None = None


class SubagentSpec(Section):
    description: Text
    prompt: Text
    model: Text | None = None
    tools: list[Text] | None = None
    disallowed_tools: list[Text] | None = Field(None, alias="disallowedTools")
    skills: list[Text] | None = None
    max_turns: Count | None = Field(None, alias="maxTurns")


class PiSpec(Section):
    enable_extensions: bool | None = Field(None, alias="enableExtensions")
    interactive: bool | None = None
    extension_flags: dict[str, Any] | None = Field(None, alias="extensionFlags")


class AgentDefaults(Section):
    """The agent keys that a workflow can set for all its nodes."""

    provider: Text | None = None
    model: Text | None = Field(
        None, description="A model id, a tier (`small`, `medium`, `large`) or an `@alias`."
    )
    effort: Effort | None = None
    thinking: Thinking | None = None
    fallback_model: Text | None = Field(None, alias="fallbackModel")
    betas: list[Text] | None = Field(None, min_length=1)
    sandbox: SandboxSpec | None = None


class AgentKeys(AgentDefaults):
    allowed_tools: list[Text] | None = Field(None, description="The only tools; `[]` for none.")
    denied_tools: list[Text] | None = None
    system_prompt: Text | None = Field(None, alias="systemPrompt")
    max_budget_usd: Positive | None = Field(None, alias="maxBudgetUsd")
    skills: list[Text] | None = Field(None, description="Folders of .claude/skills/.")
    setting_sources: SettingSources | None = Field(None, alias="settingSources")
    mcp: Text | None = Field(None, description="The path of a JSON file of MCP servers.")
    hooks: dict[HookEvent, list[HookSpec]] | None = None
    agents: dict[Kebab, SubagentSpec] | None = None
    pi: PiSpec | None = None
    idle_timeout: Positive | None = Field(
        None, description="Milliseconds without any sign of life from the agent."
    )
