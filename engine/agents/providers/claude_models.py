"""Claude's models, and which thinking and effort settings each accepts."""

import re
from dataclasses import dataclass
from typing import Any

from engine.agents.options import Options

MAX_TOKENS = 64_000
_ALIASES = {
    "haiku": "claude-haiku-5-5",
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "opusplan": "claude-opus-5-6",
    "fable": "claude-fable-5-2",
}
_DEFAULT = "sonnet"
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_USUAL_BUDGET = 16_000


@dataclass(frozen=True, slots=True, kw_only=True)
class _Traits:
    adaptive: bool = True
    budget: bool = False  # takes `budget_tokens`
    off: str | None = None  # the thinking type that turns thinking off
    efforts: tuple[str, ...] = _EFFORTS
    efforts_when_off: tuple[str, ...] = _EFFORTS


_BUDGET_ONLY = _Traits(adaptive=False, budget=True, off="disabled", efforts=())
_BOTH_KINDS = _Traits(budget=True, off="disabled", efforts=("low", "medium", "high", "max"))
# A Claude model that is not listed is taken to be a new one, which always thinks adaptively.
_TRAITS = {
    "claude-haiku-4-5": _BUDGET_ONLY,
    "claude-sonnet-4-5": _BUDGET_ONLY,
    "claude-opus-4-5": _Traits(adaptive=False, budget=True, off="disabled", efforts=_EFFORTS[:3]),
    "claude-sonnet-4-6": _BOTH_KINDS,
    "claude-opus-4-6": _BOTH_KINDS,
    "claude-opus-4-7": _Traits(off="disabled"),
    "claude-opus-4-8": _Traits(off="disabled"),
    "claude-sonnet-5": _Traits(off="disabled"),
    "claude-opus-5": _Traits(off="disabled", efforts_when_off=_EFFORTS[:3]),
    "claude-haiku-5-5": _Traits(off="disabled", efforts_when_off=_EFFORTS[:3]),
    "claude-sonnet-5-5": _Traits(off="between_tools", efforts_when_off=_EFFORTS[:3]),
}
# Another vendor's model behind a compatible server gets only what the workflow asks for.
_FOREIGN = _Traits(adaptive=False, budget=True, off="disabled")


def resolve(name: str | None) -> str:
    # `[1m]` asks for the long context window, which the models that have one now always use.
    name = re.sub(r"(?i)\[1m\]$", "", (name or "").strip())
    if name.lower() in ("", "default", "inherit"):
        name = _DEFAULT
    if name.lower().startswith("claude-"):
        return name.lower()
    return _ALIASES.get(name.lower(), name)


def is_claude(model: str) -> bool:
    return model.startswith("claude-")


@dataclass(frozen=True, slots=True)
class Reasoning:
    thinking: dict[str, Any] | None
    effort: str | None
    caveats: list[str]


def reasoning(model: str, options: Options) -> Reasoning:
    """The nearest settings to `options` that the model accepts."""
    usual = _Traits() if is_claude(model) else _FOREIGN
    traits = _TRAITS.get(re.sub(r"-\d{8}$", "", model), usual)
    caveats: list[str] = []
    thinking = _thinking(traits, options, caveats)
    levels = traits.efforts
    if thinking and thinking["type"] == traits.off:
        levels = tuple(level for level in levels if level in traits.efforts_when_off)
    effort = _effort(levels, options, caveats)
    return Reasoning(thinking, effort, [f"{model} {caveat}" for caveat in caveats])


def _thinking(traits: _Traits, options: Options, caveats: list[str]) -> dict[str, Any] | None:
    mode = options.thinking.type if options.thinking else None
    budget = options.thinking.budget_tokens if options.thinking else None
    if mode == "disabled":
        if traits.off:
            return {"type": traits.off}
        caveats.append("always thinks, so `thinking: disabled` has no effect. Lower `effort`.")
    elif mode and traits.budget and (mode == "enabled" or not traits.adaptive):
        tokens = min(max(budget or _USUAL_BUDGET, 1024), MAX_TOKENS - 4096)
        return {"type": "enabled", "budget_tokens": tokens}
    elif budget:
        caveats.append("decides how long to think, so `budgetTokens` has no effect. Use `effort`.")
    # Without a summary to stream, long thinking would look like a stalled call.
    return {"type": "adaptive", "display": "summarized"} if traits.adaptive else None


def _effort(levels: tuple[str, ...], options: Options, caveats: list[str]) -> str | None:
    if options.effort is None:
        return None
    wanted = "low" if options.effort == "minimal" else options.effort
    lower = [level for level in _EFFORTS[: _EFFORTS.index(wanted) + 1] if level in levels]
    if not lower:
        caveats.append("has no effort levels, so `effort` has no effect.")
        return None
    if lower[-1] != wanted:
        caveats.append(f"does not take `effort: {wanted}` here, so it runs at {lower[-1]}.")
    return lower[-1]
