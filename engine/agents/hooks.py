"""What a node's static hooks say about one event."""

from dataclasses import dataclass, field
from typing import Any

from engine.agents.contract import AgentError
from engine.agents.options import Options


@dataclass(slots=True)
class Verdict:
    denial: str | None = None
    stop: AgentError | None = None
    notes: list[str] = field(default_factory=list)
    input: dict[str, Any] = field(default_factory=dict)
    mcp_output: Any = None


def consult(options: Options, event: str, *names: str) -> Verdict:
    """Every matching hook counts, so a denial wins over any permission."""
    verdict = Verdict()
    for hook in options.hooks.get(event, ()):
        if names and hook.matcher and not any(map(hook.matcher.search, names)):
            continue
        response, details = hook.response, hook.response.hook_specific_output
        verdict.notes += filter(None, (response.system_message, details.additional_context))
        verdict.input |= details.updated_input
        verdict.mcp_output = details.updated_mcp_output or verdict.mcp_output
        # Nobody is there to ask, so `ask` denies.
        if details.permission_decision in ("deny", "ask") or response.decision == "block":
            verdict.denial = details.permission_decision_reason or response.reason or _NO_REASON
        if not response.go_on:
            reason = response.stop_reason or _NO_REASON
            verdict.stop = AgentError(f"A {event} hook stopped the agent: {reason}", "fatal")
    return verdict


_NO_REASON = "the hook gives no reason."
