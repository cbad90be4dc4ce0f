"""A node's provider options, typed."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator
from pydantic.alias_generators import to_camel

from engine.agents.contract import AgentError


class _Settings(BaseModel, frozen=True, alias_generator=to_camel, populate_by_name=True):
    pass


class ThinkingMode(_Settings, frozen=True):
    type: Literal["adaptive", "enabled", "disabled"]
    budget_tokens: int | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_word(cls, value: object) -> object:
        return {"type": value} if isinstance(value, str) else value


class HookDetails(_Settings, frozen=True):
    permission_decision: Literal["allow", "deny", "ask"] | None = None
    permission_decision_reason: str = ""
    additional_context: str = ""
    updated_input: dict[str, Any] = Field(default_factory=dict)
    updated_mcp_output: Any = Field(None, alias="updatedMCPToolOutput")


class HookResponse(_Settings, frozen=True):
    go_on: bool = Field(True, alias="continue")
    stop_reason: str = ""
    decision: Literal["approve", "block"] | None = None
    reason: str = ""
    system_message: str = ""
    hook_specific_output: HookDetails = HookDetails.model_validate({})


class Hook(_Settings, frozen=True):
    matcher: re.Pattern[str] | None = None
    response: HookResponse

    @field_validator("matcher", mode="before")
    @classmethod
    def _as_expression(cls, value: object) -> object:
        """Plain names match whole names; anything else is a regular expression to search for."""
        if not isinstance(value, str):
            return value
        if value in ("", "*"):
            return None
        return f"(?i)^(?:{value})$" if re.fullmatch(r"[\w|-]+", value) else f"(?i){value}"


class SubAgent(_Settings, frozen=True):
    description: str
    prompt: str
    model: str | None = None
    tools: tuple[str, ...] | None = None
    disallowed_tools: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    max_turns: int | None = None


class Options(_Settings, frozen=True):
    allowed_tools: tuple[str, ...] | None = None
    denied_tools: tuple[str, ...] = ()
    effort: Literal["minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    thinking: ThinkingMode | None = None
    system_prompt: str | None = None
    fallback_model: str | None = None
    betas: tuple[str, ...] = ()
    setting_sources: tuple[str, ...] = ("project",)
    hooks: dict[str, tuple[Hook, ...]] = Field(default_factory=dict)
    skills: tuple[str, ...] = ()
    agents: dict[str, SubAgent] = Field(default_factory=dict)
    mcp: str | None = None


def read_options(given: Mapping[str, Any]) -> Options:
    try:
        return Options.model_validate({k: v for k, v in given.items() if v is not None})
    except ValidationError as error:
        raise AgentError(f"The agent's options are not valid: {faults(error)}", "fatal") from error


def faults(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
