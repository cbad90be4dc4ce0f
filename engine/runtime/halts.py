"""What a person may do with a run. Comments, checks and the command line all ask here."""

from engine.runtime.events import HaltCode
from engine.runtime.state import RunState, Wait

# The status that each halt gives the run, and whether a person may vouch for the step.
_HALTS: dict[HaltCode, tuple[str, bool]] = {
    "interrupted": ("blocked", True),
    "unavailable": ("blocked", False),
    "publish_refused": ("blocked", False),
    "verification_failed": ("seized", True),
    "bad_result": ("seized", True),
    "budget_exceeded": ("seized", False),
}
# One event can cause these in many nodes at once, so one retry ends them all.
_SHARED = ("interrupted", "unavailable", "budget_exceeded")

ANSWER = "answer"  # the one choice of an agent's question
# The host's answer to a gate whose commit is no longer the head: test again, then ask again.
REFRESH = "(refresh)"


def status(wait: Wait) -> str:
    return _HALTS[wait.opened.code][0] if wait.opened.code else "paused"


def ways_out(state: RunState) -> dict[str, str]:
    """Each verb that the run takes now, with what it does."""
    if state.status in ("completed", "cancelled"):
        return {}
    ways: dict[str, str] = {}
    if state.status == "failed":
        ways["retry"] = "resume at the node that failed"
    elif wait := state.wait:
        ways = _ways_out_of(wait)
    return ways | {"cancel": "end the run and keep its work"}


def _ways_out_of(wait: Wait) -> dict[str, str]:
    code = wait.opened.code
    if code is None:
        return dict(wait.opened.choices)
    ways = {}
    if code == "budget_exceeded":
        if wait.opened.grant:
            ways["retry"] = "go on with one more budget"
    elif status(wait) == "seized":
        ways["retry"] = "allow as many tries again; text after it guides the agent"
    else:
        ways["retry"] = "run the step again"
    if _HALTS[code][1] and wait.path:
        ways["accept"] = "go on without it, on your word; this shows as an override"
    return ways


def answered_together(state: RunState, wait: Wait, verb: str) -> list[Wait]:
    if verb == "retry" and wait.opened.code in _SHARED:
        return [other for other in state.waits.values() if other.opened.code == wait.opened.code]
    return [wait]
