"""A question as the parameters of a Messages API call."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from engine.agents.model import Question
from engine.agents.providers.claude_models import MAX_TOKENS, is_claude, reasoning
from engine.agents.providers.claude_schema import native_schema
from engine.agents.transcript import Answer, Answers, Call, Entry, Part, Reply, Said, Thought

Json = dict[str, Any]

_CACHED = {"type": "ephemeral"}
# Some servers reject a conversation that holds tool calls unless the request defines a tool.
_NO_TOOL: Json = {"name": "none", "description": "Unusable.", "input_schema": {"type": "object"}}


def parameters(question: Question) -> tuple[Json, str]:
    """The parameters, and the digest of the setup that the reply's thinking will be bound to."""
    chosen = reasoning(question.model, question.options)
    tools = [
        {
            "name": tool.name,
            "description": tool.description,
            "input_schema": tool.schema,
            "eager_input_streaming": True,  # or else a long file arrives after a long silence
        }
        for tool in question.tools
    ]
    if not tools and any(isinstance(entry, Answers) for entry in question.entries):
        tools = [_NO_TOOL]
    callable_tools = question.tools and not question.text_only
    output: Json = {"effort": chosen.effort} if chosen.effort else {}
    enforceable = question.schema is not None and is_claude(question.model)
    if enforceable and (schema := native_schema(question.schema or {})):
        output["format"] = {"type": "json_schema", "schema": schema}
    bound = [question.model, question.system, tools, output.get("format")]
    setup = hashlib.sha256(json.dumps(bound).encode()).hexdigest()[:16]
    system = question.system.encode(errors="replace").decode()
    betas = ",".join(question.options.betas)
    params = {
        "model": question.model,
        "max_tokens": MAX_TOKENS,
        # One breakpoint that all of a run's sessions share, and one that follows the conversation.
        "system": [{"type": "text", "text": system, "cache_control": _CACHED}],
        "cache_control": _CACHED,
        "tools": tools,
        "tool_choice": {"type": "none"} if tools and not callable_tools else None,
        "thinking": chosen.thinking,
        "output_config": output,
        "messages": _messages(question.entries, setup),
        "extra_headers": {"anthropic-beta": betas} if betas else None,
    }
    return {name: value for name, value in params.items() if value}, setup


def _messages(entries: Sequence[Entry], setup: str) -> list[Json]:
    """The API rejects a thinking block once anything before it has changed.

    So thinking is sent back only for the replies since the last one made with another setup.
    Those replies were themselves made without the thinking that is left out here.
    """
    others = (n for n, e in enumerate(entries) if isinstance(e, Reply) and e.setup != setup)
    last_other = max(others, default=-1)
    return [_message(entry, thoughts=n > last_other) for n, entry in enumerate(entries)]


def _message(entry: Entry, *, thoughts: bool) -> Json:
    match entry:
        case Reply():
            parts = [part for part in entry.parts if thoughts or not isinstance(part, Thought)]
            return {"role": "assistant", "content": [_block(part) for part in parts]}
        case Answers():
            return {"role": "user", "content": [_result(answer) for answer in entry.answers]}
        case _:
            return {"role": "user", "content": [{"type": "text", "text": entry.text}]}


def _block(part: Part) -> Json:
    match part:
        case Said():
            return {"type": "text", "text": part.text}
        case Call():
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.input}
        case Thought():
            return part.block


def _result(answer: Answer) -> Json:
    content: list[Json] = [{"type": "text", "text": answer.full_text}]
    if image := answer.image:
        source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
        content.append({"type": "image", "source": source})
    return {
        "type": "tool_result",
        "tool_use_id": answer.id,
        "content": content,
        "is_error": answer.failed,
    }
