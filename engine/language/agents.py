"""Settles who does a node's agent work: provider, model and options."""

import fnmatch
import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from engine.agents.contract import Capabilities
from engine.language import files
from engine.language.dialect import Dialect
from engine.language.document import Place
from engine.language.draft import Draft
from engine.language.model import Agent
from engine.language.problems import did_you_mean, listed
from engine.language.report import Report
from engine.language.schema.agent import AgentDefaults, AgentKeys, SandboxSpec
from engine.language.validation import keys_of

_TIERS = {"small": "haiku", "medium": "sonnet", "large": "opus"}
_RESTRICTIONS = ("allowed_tools", "denied_tools", "hooks", "maxBudgetUsd")
_FIELDS = {**keys_of(AgentKeys), "webSearchMode": "web_search_mode"}
_MODEL_KEYS = (*keys_of(AgentDefaults), "idle_timeout")

Settings = dict[str, tuple[Any, Place]]  # by YAML key: the value, and where it is written


def agent_for(draft: Draft) -> Agent:
    settings = _nearest(draft, [*draft.around.agent_keys, (draft.spec, draft.place)])
    _narrow_tools(draft, settings)
    return _agent(draft, settings)


def reader_for(draft: Draft, *own: tuple[AgentDefaults, Place]) -> Agent:
    """An agent that can only read. Of the node's settings it takes only the choice of model."""
    settings = _nearest(draft, [*draft.around.agent_keys, (draft.spec, draft.place), *own])
    settings = {key: value for key, value in settings.items() if key in _MODEL_KEYS}
    return _agent(draft, settings | {"allowed_tools": (["Read", "Glob", "Grep"], draft.place)})


def _agent(draft: Draft, settings: Settings) -> Agent:
    provider, model = _provider_and_model(draft, settings)
    idle_ms, _ = settings.pop("idle_timeout", (1_800_000, None))
    options = {}
    if capabilities := draft.compiler.dialect.providers.get(provider):
        if sources := draft.compiler.config.assistants.get(provider, {}).get("settingSources"):
            settings.setdefault("settingSources", (sources, draft.place))
        for key, (value, place) in settings.items():
            if key in capabilities.options:
                options[key] = _option(draft, key, _plain(value), place, capabilities)
            else:
                _report_unsupported(draft, provider, key, value, place)
    return Agent(provider=provider, model=model, options=options, idle_timeout=idle_ms / 1000)


def _nearest(draft: Draft, layers: Sequence[tuple[AgentDefaults, Place]]) -> Settings:
    """The nearest value of each key. A model does not outlive a change of provider."""
    settings: Settings = {}
    config = draft.compiler.config
    provider = config.provider
    for spec, place in layers:
        if spec.provider and spec.provider != provider:
            provider = spec.provider
            settings.pop("model", None)
        preset = config.presets.get(spec.model or "")
        if preset and preset.provider and spec.model not in _TIERS and not spec.provider:
            settings.pop("provider", None)  # a nearer alias names its own
        values = vars(spec)
        if effort := values.get("reasoning_effort"):
            settings["effort"] = (effort, place["modelReasoningEffort"])
        for key, name in _FIELDS.items():
            if values.get(name) is not None:
                settings[key] = (values[name], place[key])
    return settings


def _narrow_tools(draft: Draft, settings: Settings) -> None:
    """A node cannot lift the tool limits of a loop group or include around it."""
    for spec, place in draft.around.tool_limits:
        if (allowed := spec.allowed_tools) is not None:
            own, where = settings.get("allowed_tools", (allowed, place["allowed_tools"]))
            outer = set(map(str.lower, allowed))
            settings["allowed_tools"] = ([name for name in own if name.lower() in outer], where)
        if spec.denied_tools:
            own, where = settings.get("denied_tools", ([], place["denied_tools"]))
            settings["denied_tools"] = (list(dict.fromkeys([*own, *spec.denied_tools])), where)


def _provider_and_model(draft: Draft, settings: Settings) -> tuple[str, str | None]:
    config = draft.compiler.config
    provider, provider_place = settings.pop("provider", ("", draft.place))
    model, model_place = settings.pop("model", ("", draft.place))
    preset = config.presets.get(model)
    if preset and provider and preset.provider not in (None, provider):
        message = f"config sets `{model}` to a model of `{preset.provider}`, not of `{provider}`"
        draft.report.warn(model_place, message, "`provider` wins. Remove it to follow the config.")
        model = model if model in _TIERS else ""
    elif preset:
        if preset.provider and not provider:
            provider, provider_place = preset.provider, model_place
        model = preset.model
        for key, value in (("effort", preset.effort), ("thinking", preset.thinking)):
            if value:
                settings.setdefault(key, (value, model_place))
    elif model.startswith("@"):
        fix = did_you_mean(model, config.presets, "Add it to `aliases` in .archon/config.yaml.")
        draft.report.error(model_place, f"there is no model alias `{model}`", fix)
    if not provider:
        provider, provider_place = config.provider, config.places.get("provider", draft.place)
    check_provider(provider, provider_place, draft.compiler.dialect, draft.report)
    model = model or config.assistants.get(provider, {}).get("model", "")
    return provider, _TIERS.get(model, model) or None


def check_provider(name: str, place: Place, dialect: Dialect, report: Report) -> None:
    if name not in dialect.providers:
        fix = f"The providers are: {listed(dialect.providers)}."
        report.error(place, f"there is no provider `{name}`", fix)


def _report_unsupported(draft: Draft, provider: str, key: str, value: Any, place: Place) -> None:
    if isinstance(value, SandboxSpec) and value.restricts:
        message = f"the provider `{provider}` cannot enforce these `sandbox` restrictions"
        fix = "Every node runs in a sandbox. Limit it with `network` and `allowed_tools`."
        draft.report.error(place, message, fix)
    elif key in _RESTRICTIONS and (value or key == "allowed_tools"):
        message = f"the provider `{provider}` cannot enforce `{key}`"
        draft.report.error(place, message, "Use another provider, or remove the restriction.")
    else:
        draft.report.warn(place, f"the provider `{provider}` ignores `{key}`", "Remove it.")


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True, exclude_unset=True)
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list) else value


def _option(draft: Draft, key: str, value: Any, place: Place, capabilities: Capabilities) -> Any:
    match key:
        case "systemPrompt":
            return draft.template(value, place)
        case "mcp":
            return files.mcp_path(draft, value, place)
        case "skills":
            for name in value:
                files.check_skill(draft, name, place)
        case "allowed_tools" | "denied_tools":
            _check_tools(draft, value, place, capabilities, denied=key == "denied_tools")
        case "hooks":
            _check_hooks(draft, place, capabilities)
        case "agents":
            return {
                name: _subagent(draft, value[name], place[name], capabilities) for name in value
            }
    return value


def _subagent(
    draft: Draft, agent: dict[str, Any], place: Place, capabilities: Capabilities
) -> dict[str, Any]:
    for name in agent.get("skills", ()):
        files.check_skill(draft, name, place["skills"])
    for key in ("tools", "disallowedTools"):
        _check_tools(draft, agent.get(key, ()), place[key], capabilities, denied=key != "tools")
    return agent | {
        key: draft.template(agent[key], place[key]) for key in ("description", "prompt")
    }


def _check_tools(
    draft: Draft, names: Sequence[str], place: Place, capabilities: Capabilities, *, denied: bool
) -> None:
    tools = sorted(capabilities.tools)
    for name in names:
        pattern = name.lower()
        if denied and "(" in name:
            fix = f"Write `{name.partition('(')[0]}` to deny the whole tool."
            draft.report.error(place, f"denying `{name}` cannot be enforced", fix, near=name)
        elif not (pattern.startswith("mcp__") or fnmatch.filter(map(str.lower, tools), pattern)):
            fix = did_you_mean(name, tools, f"The tools are: {listed(tools)}.")
            draft.report.warn(place, f"there is no tool `{name}`", fix, near=name)


def _check_hooks(draft: Draft, place: Place, capabilities: Capabilities) -> None:
    for event, hooks in place.items().items():
        if hooks.value and event not in capabilities.hook_events:
            fix = f"It runs hooks for {listed(sorted(capabilities.hook_events))}."
            draft.report.error(hooks, f"the provider cannot run `{event}` hooks", fix)
        for hook in hooks.items().values():
            try:
                if (matcher := hook["matcher"].value) not in (None, "*"):
                    re.compile(matcher)
            except (re.error, RecursionError, OverflowError) as error:
                message = f"`matcher` is not a regular expression: {error}"
                draft.report.error(hook["matcher"], message, "Write it like `Write|Edit`.")
