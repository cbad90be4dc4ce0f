"""Reading GitHub's Markdown as a person sees it."""

import re

from markdown_it import MarkdownIt

_BLOCKS = MarkdownIt("commonmark").disable("inline")
# A code span is matched only so that a comment inside it is passed over.
_SPAN_OR_COMMENT = re.compile(r"(?<![`\\])(`+)(?!`).+?(?<!`)\1(?!`)|(<!--.*?-->)", re.DOTALL)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


def visible(markdown: str | None) -> str:
    """Without the HTML comments that a reader does not see. Those in code are seen."""
    text = re.sub(r"\r\n?", "\n", markdown or "").replace("\0", "")
    if "<!--" not in text:
        return text.strip()
    lines = [f"{line}\n" for line in text.split("\n")]
    for token in _BLOCKS.parse(text):
        if token.map and token.type in ("html_block", "inline"):
            start, end = token.map
            block = "".join(lines[start:end])
            if token.type == "html_block":
                shown = _COMMENT.sub("", block)
            elif "-->" in block:
                shown = _SPAN_OR_COMMENT.sub(lambda match: "" if match[2] else match[0], block)
            else:
                continue
            lines[start:end] = [shown, *[""] * (end - start - 1)]
    return "".join(lines).strip()
