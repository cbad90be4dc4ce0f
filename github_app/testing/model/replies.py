"""What a script can answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

Block = dict[str, Any]

_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    blocks: tuple[Block, ...] = ()
    stop_reason: str = "end_turn"
    usage: Mapping[str, int] = field(default_factory=dict)
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    error: Mapping[str, Any] | None = None
    dropped: bool = False

    def after_thinking(self, thought: str) -> "Reply":
        """The same reply behind a thinking block, signed for this conversation."""
        return replace(self, blocks=({"type": "thinking", "thinking": thought}, *self.blocks))

    def costing(self, **usage: int) -> "Reply":
        """The same reply with these usage figures, such as `output_tokens=100_000`."""
        return replace(self, usage=usage)


def say(text: str) -> Reply:
    return Reply(blocks=_text(text))


def call(tool: str, /, text: str = "", **input: Any) -> Reply:
    use = {"type": "tool_use", "name": tool, "input": input}
    return Reply(blocks=(*_text(text), use), stop_reason="tool_use")


def calls(*replies: Reply) -> Reply:
    """Several `call`s in one reply."""
    return Reply(blocks=tuple(b for r in replies for b in r.blocks), stop_reason="tool_use")


def fail(
    status: int,
    message: str = "Scripted failure.",
    headers: Mapping[str, str] | None = None,
    *,
    code: str | None = None,
) -> Reply:
    """An HTTP error. `code` is the API's `error_code`."""
    other = "api_error" if status >= 500 else "invalid_request_error"
    error: Block = {"type": _ERROR_TYPES.get(status, other), "message": message}
    if code:
        error["details"] = {"error_code": code}
    return Reply(status=status, headers=headers or {}, error=error)


def refuse(text: str = "") -> Reply:
    return Reply(blocks=_text(text), stop_reason="refusal")


def cut_off(text: str = "I was about to", reason: str = "max_tokens") -> Reply:
    return Reply(blocks=_text(text), stop_reason=reason)


def empty() -> Reply:
    return Reply()


def drop(text: str = "I was about to", *, status: int | None = None) -> Reply:
    """A stream that breaks off after `text`: it just closes, or sends the error of `status`."""
    return Reply(blocks=_text(text), dropped=True, error=fail(status).error if status else None)


def _text(text: str) -> tuple[Block, ...]:
    return ({"type": "text", "text": text},) if text else ()
