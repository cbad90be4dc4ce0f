"""What a person may do with a run. Comments, checks and the command line all ask here."""

from engine.runtime.events import HaltCode
from engine.runtime.state import RunState, Wait

_AGAIN = "run the step again"
_MORE = "allow as many tries again; text after it guides the agent"
_VOUCH = "go on without it, on your word; this shows as an override"
# The status that each halt gives the run, and what `retry` and `accept` do, if they are allowed.
_HALTS: dict[HaltCode, tuple[str, str, str]] = {
    "stale_context": (
        "blocked",
        "take this version, and work again from the step that read it",
        "take this version, and go on with the work as it is",
    ),
    "missing_source": ("blocked", "", "go on without it"),
    "manual_review": ("blocked", "", "say that a person has dealt with it, and go on"),
    "interrupted": ("blocked", _AGAIN, _VOUCH),
    "unavailable": ("blocked", _AGAIN, ""),
    "publish_refused": ("blocked", _AGAIN, ""),
    "verification_failed": ("seized", _MORE, _VOUCH),
    "bad_result": ("seized", _MORE, _VOUCH),
    "budget_exceeded": ("seized", "go on with one more budget", ""),
}
_SHARED = ("interrupted", "unavailable", "budget_exceeded")
# A person may retry these only so often at one step. The others are no fault of the work.
LIMITED = ("stale_context", "verification_failed", "bad_result")
MAX_RETRIES = 5

PROTECTED = "protected_paths"  # the key of a `publish_refused` halt whose retry does more
_UNPROTECT = (
    "leave out just those changes, test again and push the rest; with text after it, send the "
    "work back to the agent instead"
)

ANSWER = "answer"  # the one choice of an agent's question
# The host's answer to a gate whose commit is no longer the head, which is its text.
REFRESH = "(refresh)"
ABANDON = "(abandon)"  # a `cancel` that cannot be taken for a decision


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
        ways = _ways_out_of(wait, state.step(wait.path).retries)
    ways.setdefault("cancel", "end the run and keep its work")
    return ways


def cancels(state: RunState, verb: str) -> bool:
    """`cancel` ends the run, unless its open gate has a decision of that name."""
    is_decision = state.wait and verb in state.wait.opened.choices
    return verb == ABANDON or (verb == "cancel" and not is_decision)


def _ways_out_of(wait: Wait, retries: int) -> dict[str, str]:
    code = wait.opened.code
    if code is None:
        return dict(wait.opened.choices)
    _, retry, accept = _HALTS[code]
    if wait.opened.key == PROTECTED:
        retry = _UNPROTECT
    if code in LIMITED:
        retry = f"{retry} (retry {retries + 1} of {MAX_RETRIES})" if retries < MAX_RETRIES else ""
    ways = {
        "retry": retry if wait.opened.grant or code != "budget_exceeded" else "",
        "accept": accept if wait.path else "",
    }
    return {verb: effect for verb, effect in ways.items() if effect}


def answered_together(state: RunState, wait: Wait, verb: str) -> list[Wait]:
    """One cause can halt many nodes at once, and then one answer ends it for all."""
    code, changes = wait.opened.code, wait.opened.changes
    if not (changes or (verb == "retry" and code in _SHARED)):
        return [wait]
    return [w for w in state.waits.values() if (w.opened.code, w.opened.changes) == (code, changes)]
