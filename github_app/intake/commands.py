"""Reads `/archon ...` out of a comment."""

import difflib
import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from github_app.markdown import visible

VERBS = ("approve", "reject", "answer", "retry", "accept", "cancel", "status", "help")

_PREFIX = "/archon"
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_FIRST_WORDS = re.compile(r"(\S+)[^\S\n]*(\S*)(.*)", re.DOTALL)
_MARKDOWN = MarkdownIt("commonmark")


@dataclass(frozen=True, slots=True)
class Command:
    word: str  # a verb or a workflow's name, in lower case
    text: str = ""
    typed: str = field(default="", compare=False)  # the word and the text, as they were written


@dataclass(frozen=True, slots=True)
class NearMiss:
    """Meant as a command, but not one. It gets an answer, and nothing runs."""

    advice: str


def parse(body: str) -> Command | NearMiss | None:
    """Only the first line counts, because a reply by e-mail can repeat an old command unquoted."""
    body = re.sub(r"\r\n?", "\n", body)
    lines = body.split("\n")
    start = next((n for n, line in enumerate(lines) if line.translate(_INVISIBLE).strip()), None)
    if start is None:
        return None
    first = lines[start].translate(_INVISIBLE)
    is_code = first.expandtabs(4).startswith("    ")
    if not is_code and first.lstrip().startswith("/"):
        words = _FIRST_WORDS.match(visible("\n".join([first, *lines[start + 1 :]])))
        assert words
        prefix, word = words[1].lower(), words[2].lower().rstrip(".,:;!")
        if prefix == _PREFIX:
            return Command(word or "help", words[3].strip(), (words[2] + words[3]).strip())
        if meant := _meant(prefix, word):
            return NearMiss(f"Did you mean `{meant}`?")
    if _PREFIX in body.lower() and _has_later_command(body):
        return NearMiss("A command counts only on the first line of a comment.")
    return None


def _meant(prefix: str, word: str) -> str | None:
    if joined := re.fullmatch(r"/archon[-:_]([\w-]{1,50})", prefix):
        return f"{_PREFIX} {joined[1]}"
    if len(prefix) < 20 and difflib.SequenceMatcher(None, prefix, _PREFIX).ratio() >= 0.8:
        return f"{_PREFIX} {word}" if re.fullmatch(r"[\w-]{1,50}", word) else _PREFIX
    return None


def _has_later_command(body: str) -> bool:
    """Whether a line of plain, unquoted prose starts with the prefix."""
    for block in _MARKDOWN.parse(body):
        if block.type == "inline" and block.level == 1:
            at_line_start = True
            for token in block.children or ():
                starts = token.content.lower().split()[:1] == [_PREFIX]
                if at_line_start and token.type == "text" and starts:
                    return True
                at_line_start = token.type in ("softbreak", "hardbreak")
    return False
