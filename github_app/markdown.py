"""Reading GitHub's Markdown as a person sees it."""

import re
from typing import Any

from markdown_it import MarkdownIt

_BLOCKS = MarkdownIt("commonmark", {"inline_definitions": True}).disable("inline")
# Zero-width, direction and tag characters, and the variation selectors that no emoji needs.
_INVISIBLE = re.compile(
    "[\\x00\\u200b\\u202a-\\u202e\\u2060-\\u2069\\ufeff\\U000e0000-\\U000e01ef]"
)
_TAG = r"<[a-z][a-z0-9-]{0,20}\s[^<>]{0,5000}>"
# A code span is matched only so that what is inside it is passed over.
_IN_A_PARAGRAPH = re.compile(
    r"(?<![`\\])(`+)(?!`).+?(?<!`)\1(?!`)"
    r"|(?P<gone><!--.*?-->|(?<=!\[)[^\[\]]{1,5000}(?=\][(\[]))"
    r"|(?P<target>\]\([^\s()]{0,2000})\s+(?:\"[^\"]{0,5000}\"|'[^']{0,5000}')\s*(?=\))"
    rf"|(?P<tag>{_TAG})",
    re.DOTALL | re.IGNORECASE,
)
_IN_HTML = re.compile(rf"(?P<gone><!--.*?(?:-->|\Z))|(?P<tag>{_TAG})", re.DOTALL | re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""\s+([^\s=>]+)\s*=\s*("[^"]*"|'[^']*'|[^\s>]*)""")
_LABEL = re.compile(r"\[([^\[\]]{1,999})\](?!:)")


def legible(text: str) -> str:
    """Without the characters that show as nothing."""
    return _INVISIBLE.sub("", text)


def visible(markdown: str | None) -> str:
    """Without what a reader does not see. Code is seen whole, and links keep their targets.

    That is HTML comments and attributes, images' and links' titles, and unused link definitions.
    """
    text = legible(re.sub(r"\r\n?", "\n", markdown or ""))
    if "<" not in text and "[" not in text:
        return text.strip()
    lines = [f"{line}\n" for line in text.split("\n")]
    used = {" ".join(label.split()).casefold() for label in _LABEL.findall(text)}
    for token in _BLOCKS.parse(text):
        if token.map and token.type in ("html_block", "inline", "definition"):
            start, end = token.map
            block = "".join(lines[start:end])
            if token.type == "definition":
                shown = _definition(token.meta, used)
            else:
                pattern = _IN_HTML if token.type == "html_block" else _IN_A_PARAGRAPH
                shown = pattern.sub(_seen, block)
            lines[start:end] = [shown, *[""] * (end - start - 1)]
    return "".join(lines).strip()


def _seen(match: re.Match[str]) -> str:
    if match["tag"]:
        return _ATTRIBUTE.sub(lambda a: a[0] if a[1].lower() in ("href", "src") else "", match[0])
    return "" if match["gone"] else match.groupdict().get("target") or match[0]


def _definition(meta: dict[str, Any], used: set[str]) -> str:
    label = " ".join(meta["label"].split())
    return f"[{label}]: {meta['url']}\n" if label.casefold() in used else ""
