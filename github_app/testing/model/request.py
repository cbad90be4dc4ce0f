"""A request as a script sees it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from github_app.testing.model.replies import Block


@dataclass(frozen=True, slots=True)
class ModelRequest:
    body: dict[str, Any]
    headers: Mapping[str, str]  # names in lower case
    received_at: float  # time.monotonic()

    @property
    def system(self) -> str:
        return _text_of(self.body.get("system"))

    @property
    def tools(self) -> list[str]:
        return [tool["name"] for tool in self.body.get("tools", ())]

    @property
    def prompt(self) -> str:
        """The text of the latest user message that is not only tool results."""
        content = self._since_prompt()[0]["content"]
        return _text_of([block for block in blocks_of(content) if block["type"] == "text"])

    @property
    def turn(self) -> int:
        """How many replies the model has given since that prompt."""
        return sum(message["role"] == "assistant" for message in self._since_prompt())

    @property
    def tool_results(self) -> list[str]:
        """The texts of the results that answer the model's latest reply."""
        texts: list[str] = []
        for message in reversed(self.body["messages"]):
            if message["role"] == "assistant":
                break
            blocks = blocks_of(message["content"])
            texts[:0] = [_text_of([block]) for block in blocks if block["type"] == "tool_result"]
        return texts

    @property
    def text(self) -> str:
        """The whole conversation, without the system prompt."""
        return "\n".join(_text_of(message["content"]) for message in self.body["messages"])

    def _since_prompt(self) -> list[Block]:
        messages: list[Block] = self.body["messages"]
        for index in reversed(range(len(messages))):
            kinds = {block["type"] for block in blocks_of(messages[index]["content"])}
            if messages[index]["role"] == "user" and kinds != {"tool_result"}:
                return messages[index:]
        return messages


def blocks_of(content: str | list[Block] | None) -> list[Block]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text_of(content: str | list[Block] | None) -> str:
    texts = []
    for block in blocks_of(content):
        match block["type"]:
            case "text":
                texts.append(block["text"])
            case "tool_use":
                texts.append(f"{block['name']} {json.dumps(block['input'], ensure_ascii=False)}")
            case "tool_result":
                texts.append(_text_of(block.get("content")))
    return "\n".join(texts)
