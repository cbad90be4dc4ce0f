"""Putting a streamed reply together, and judging how it ended."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from anthropic.types import RawContentBlockDelta, RawMessageStreamEvent, RefusalStopDetails
from pydantic_core import from_json

from engine.agents.contract import AgentError, Text, Thinking, Usage
from engine.agents.model import Rejected, Unavailable
from engine.agents.prices import priced
from engine.agents.providers.claude_models import MAX_TOKENS
from engine.agents.transcript import Call, Part, Reply, Said, Thought, guess_tokens

_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Draft:
    """The SDK's own accumulator parses a tool's whole input again at each delta; this is linear."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._blocks: dict[int, dict[str, Any]] = {}
        self._pieces: defaultdict[int, list[str]] = defaultdict(list)
        self._counts: dict[str, int] = {}
        self._stop_reason: str | None = None
        self._refusal: RefusalStopDetails | None = None

    def take(self, event: RawMessageStreamEvent) -> Text | Thinking | None:
        match event.type:
            case "message_start":
                self._count(event.message.usage)
            case "content_block_start":
                self._blocks[event.index] = dict(event.content_block)
            case "content_block_delta":
                return self._extend(event.index, event.delta)
            case "message_delta":
                self._count(event.usage)
                self._stop_reason = event.delta.stop_reason
                self._refusal = event.delta.stop_details
        return None

    def _count(self, usage: object) -> None:
        for name in (*_INPUT_COUNTS, "output_tokens"):
            self._counts[name] = getattr(usage, name, None) or self._counts.get(name, 0)

    def _extend(self, index: int, delta: RawContentBlockDelta) -> Text | Thinking:
        match delta.type:
            case "text_delta":
                self._pieces[index].append(delta.text)
                return Text(delta.text)
            case "thinking_delta":
                self._pieces[index].append(delta.thinking)
                return Thinking(delta.thinking)
            case "input_json_delta":
                self._pieces[index].append(delta.partial_json)
            case "signature_delta":
                self._blocks[index]["signature"] = delta.signature
        return Thinking("")  # nothing to show, but the call is alive

    def usage(self) -> Usage | None:
        if not self._counts:
            return None
        output, cut = self._counts["output_tokens"], self._stop_reason is None
        if cut:  # the true count comes only at the end
            streamed = sum(len(piece) for pieces in self._pieces.values() for piece in pieces)
            output = max(output, guess_tokens(streamed))
        fresh, read, written = (self._counts[name] for name in _INPUT_COUNTS)
        return priced(
            self._model,
            fresh=fresh,
            output=output,
            cache_read=read,
            cache_write=written,
            guessed=cut,
        )

    def reply(self, setup: str) -> Reply:
        self._check_ending()
        parts = tuple(filter(None, map(self._part, self._blocks)))
        reply = Reply(parts=parts, setup=setup, tokens=sum(self._counts.values()))
        if not reply.calls and (not reply.text or self._stop_reason == "tool_use"):
            raise AgentError(f"{self._model} gave an empty reply. Try the step again.", "other")
        return reply

    def _check_ending(self) -> None:
        model = self._model
        match self._stop_reason:
            case "end_turn" | "tool_use" | "stop_sequence":
                return
            case None:
                raise Unavailable(f"The stream from {model} ended in the middle of a reply.")
            case "refusal":
                why = self._refusal and (self._refusal.explanation or self._refusal.category)
                raise AgentError(
                    f"{model} refused the request{f' ({why})' if why else ''}. "
                    "Reword the request, or use another model.",
                    "fatal",
                )
            case "schema_enforcement_failed":
                raise Rejected(f"The reply from {model} did not fit the output schema.", "schema")
            case "max_tokens":
                cause = f"at the limit of {MAX_TOKENS:,} tokens. Ask for less, or lower `effort`"
            case "model_context_window_exceeded":
                cause = "by a full context window. Shorten the prompt, or set `context: fresh`"
            case other:
                cause = f"with the stop reason '{other}'"
        raise AgentError(f"The reply from {model} was cut off {cause}.", "other")

    def _part(self, index: int) -> Part | None:
        block, streamed = self._blocks[index], "".join(self._pieces[index])
        match block["type"]:
            case "text":
                text = (block["text"] or "") + streamed
                return Said(text=text) if text.strip() else None
            case "thinking":
                thinking = (block["thinking"] or "") + streamed
                signed = {"thinking": thinking, "signature": block["signature"] or ""}
                return Thought(block={"type": "thinking", **signed})
            case "redacted_thinking":
                return Thought(block={"type": "redacted_thinking", "data": block["data"]})
            case "tool_use":
                given = _object_in(streamed) if streamed else block["input"]
                return Call(
                    id=block["id"], name=block["name"], input=given or {}, malformed=given is None
                )
        return None


def _object_in(text: str) -> dict[str, Any] | None:
    with suppress(ValueError):
        if isinstance(value := from_json(text, allow_inf_nan=False), dict):
            return value
    return None
