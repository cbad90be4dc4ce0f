"""A request as a chain of blocks, on which the prompt cache and thinking signatures depend."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from github_app.testing.model.replies import Block
from github_app.testing.model.request import blocks_of

_IMAGE_TOKENS = 1500


@dataclass(frozen=True, slots=True)
class Link:
    block: Block
    digest: str  # of this block and all before it
    tokens: int  # likewise
    breakpoint: bool


def chain(body: dict[str, Any]) -> list[Link]:
    """Tools, then the system prompt, then the messages: the order in which the API reads them."""
    blocks = [*body.get("tools", ()), *blocks_of(body.get("system"))]
    blocks += [block for message in body["messages"] for block in blocks_of(message["content"])]
    digest, tokens, links = hashlib.sha256(), 0, []
    for number, block in enumerate(blocks, 1):
        text = json.dumps({key: value for key, value in block.items() if key != "cache_control"})
        digest.update(text.encode())
        tokens += _IMAGE_TOKENS if _holds_image(block) else count_tokens(text)
        marked = "cache_control" in block or (number == len(blocks) and "cache_control" in body)
        links.append(Link(block, digest.hexdigest(), tokens, marked))
    return links


def count_tokens(text: str) -> int:
    return len(text) // 4 + 1


def _holds_image(block: Block) -> bool:
    return any(part.get("type") == "image" for part in (block, *blocks_of(block.get("content"))))


class PromptCache:
    def __init__(self) -> None:
        self._known: set[tuple[str, str]] = set()

    def bill(self, model: str, links: list[Link]) -> dict[str, int]:
        """The input side of a reply's usage. Stores the prefixes that end at a breakpoint."""
        marked = [link for link in links if link.breakpoint]
        cacheable = marked[-1].tokens if marked else 0
        hits = (link.tokens for link in links if (model, link.digest) in self._known)
        read = max((tokens for tokens in hits if tokens <= cacheable), default=0)
        self._known.update((model, link.digest) for link in marked)
        return {
            "input_tokens": links[-1].tokens - cacheable,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cacheable - read,
        }
