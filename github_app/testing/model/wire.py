"""A reply as the API would send it: one message, or a stream of events."""

import json
import secrets
from collections.abc import Iterator, Mapping

from github_app.testing.model.prefix import count_tokens
from github_app.testing.model.replies import Block, Reply


def message(reply: Reply, model: str, usage: Mapping[str, int], signature: str) -> Block:
    content = [_completed(block, signature) for block in reply.blocks]
    return {
        "type": "message",
        "id": f"msg_{secrets.token_hex(12)}",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": reply.stop_reason,
        "stop_sequence": None,
        "usage": {**usage, "output_tokens": count_tokens(json.dumps(content)), **reply.usage},
    }


def events(reply: Reply, whole: Block) -> Iterator[Block]:
    usage = {**whole["usage"], "output_tokens": 1}
    opening: Block = {**whole, "content": [], "stop_reason": None, "usage": usage}
    yield {"type": "message_start", "message": opening}
    yield {"type": "ping"}
    for index, block in enumerate(whole["content"]):
        start, deltas = _split(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        if not reply.dropped:
            yield {"type": "content_block_stop", "index": index}
    if reply.error:
        yield {"type": "error", "error": reply.error}
    elif not reply.dropped:
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": whole["stop_reason"], "stop_sequence": None},
            "usage": {"output_tokens": whole["usage"]["output_tokens"]},
        }
        yield {"type": "message_stop"}


def _completed(block: Block, signature: str) -> Block:
    if block["type"] == "tool_use":
        return {"id": f"toolu_{secrets.token_hex(12)}", **block}
    return {**block, "signature": signature} if block["type"] == "thinking" else block


def _split(block: Block) -> tuple[Block, list[Block]]:
    match block["type"]:
        case "text":
            return {**block, "text": ""}, _deltas("text_delta", "text", block["text"])
        case "thinking":
            deltas = _deltas("thinking_delta", "thinking", block["thinking"])
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
            return {**block, "thinking": "", "signature": ""}, deltas
        case _:
            # Input given as a string is sent as it is, so that a script can send broken JSON.
            given = block["input"]
            text = given if isinstance(given, str) else json.dumps(given)
            return {**block, "input": {}}, _deltas("input_json_delta", "partial_json", text)


def _deltas(kind: str, key: str, text: str) -> list[Block]:
    step = max(24, len(text) // 16)
    return [{"type": kind, key: text[at : at + step]} for at in range(0, len(text), step)]
