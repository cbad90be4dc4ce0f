"""The requests that the Messages API rejects with a 400."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

from github_app.testing.model.prefix import Link
from github_app.testing.model.replies import Block
from github_app.testing.model.request import blocks_of

_REQUIRED = ("model", "max_tokens", "messages")
_OPTIONAL = (
    "cache_control",
    "container",
    "diagnostics",
    "inference_geo",
    "metadata",
    "output_config",
    "service_tier",
    "speed",
    "stop_sequences",
    "stream",
    "system",
    "thinking",
    "tool_choice",
    "tools",
)
_MAX_BREAKPOINTS = 4


def body_faults(body: dict[str, Any]) -> Iterator[str]:
    yield from (f"{name}: required, and not empty" for name in _REQUIRED if not body.get(name))
    yield from (f"{name}: unknown field" for name in body if name not in _REQUIRED + _OPTIONAL)
    names = [tool["name"] for tool in body.get("tools", ())]
    if len(set(names)) < len(names):
        yield "tools: names must be unique"
    yield from (f"tools: bad name {n!r}" for n in names if not re.fullmatch(r"[\w-]{1,128}", n))
    if "tool_choice" in body and not names:
        yield "tool_choice: needs tools"
    budget = body.get("thinking", {}).get("budget_tokens")
    if budget is not None and not 1024 <= budget < body["max_tokens"]:
        yield "thinking.budget_tokens: must be at least 1024 and less than max_tokens"
    yield from _content_faults(body["messages"])
    yield from _pairing_faults(body["messages"])


def chain_faults(links: list[Link]) -> Iterator[str]:
    if sum(link.breakpoint for link in links) > _MAX_BREAKPOINTS:
        yield f"cache_control: at most {_MAX_BREAKPOINTS} breakpoints are allowed"
    for before, link in pairwise(links):
        if link.block.get("type") == "thinking" and link.block["signature"] != before.digest:
            yield "thinking: the signature was made for another system prompt, tools or messages"


def _content_faults(messages: list[Block]) -> Iterator[str]:
    if messages[-1]["role"] == "assistant":
        yield "messages: the conversation must end with a user message"
    for index, message in enumerate(messages):
        blocks = blocks_of(message["content"])
        if not blocks or any(_is_blank(block) for block in blocks):
            yield f"messages.{index}: content must not be empty"


def _is_blank(block: Block) -> bool:
    if block["type"] == "tool_result":
        content = block.get("content")
        return any(map(_is_blank, blocks_of(content))) if content else bool(block.get("is_error"))
    return block["type"] == "text" and not block["text"].strip()


def _pairing_faults(messages: list[Block]) -> Iterator[str]:
    asked: list[str] = []
    for _, group in groupby(messages, lambda message: message["role"]):
        blocks = [block for message in group for block in blocks_of(message["content"])]
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(answered) != sorted(asked):
            yield f"messages: tool_use ids {asked} are followed by tool_result ids {answered}"
        if any(block["type"] != "tool_result" for block in blocks[: len(answered)]):
            yield "messages: tool_result blocks must come first in their message"
        asked = [block["id"] for block in blocks if block["type"] == "tool_use"]
