"""Makes agents' and programs' text safe to post: it can notify, close, load and hide nothing."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

BODY_LIMIT = 65_000  # bytes; GitHub's own limit is a little higher

_BREAK = "\u200b"  # invisible, and enough to stop GitHub from acting on the text around it
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable("inline")
# A mention, an image, an HTML tag or comment, and an entity that could spell one of them.
_ACTIVE = re.compile(r"(?<![A-Za-z0-9])@(?=[\w\\&])|!(?=\[)|<(?=[A-Za-z/!?])|&(?=#|commat;|num;)")
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=\w)")
_MAY_TAKE_A_BACKTICK = re.compile(r"[`\\<$]|\][(:\[]|://|www\.")
_CLOSING = re.compile(
    r"(?<![a-z])(c(?=lose[sd]?{0})|f(?=ix(?:e[sd])?{0})|r(?=esolve[sd]?{0}))".format(
        r"[\W_]{1,12}?(?:(?:[\w.-]{1,100}/[\w.-]{1,100})?#\d|gh-\d|https?://)"
    ),
    re.IGNORECASE,
)
_SKIPS_CI = re.compile(
    r"\[(?=(?:skip|no)[ _-](?:ci|actions)\]|(?:ci|actions)[ _-]skip\])|skip(?=-checks\s*:)",
    re.IGNORECASE,
)
_SECRET = re.compile(
    r"\b(?:gh[pousr]_|github_pat_|sk-ant-)[\w.-]{16,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\w+/=]*(?:-----END [A-Z ]*PRIVATE KEY-----)?"
)
_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


def cut(text: str, limit: int) -> str:
    """At most `limit` bytes of UTF-8. The middle goes, since a log's verdict is at its end."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return data.decode()
    gap = "\n[...]\n" if "\n" in text else "..."
    head, tail = (limit - len(gap) + 1) // 2, (limit - len(gap)) // 2
    return (
        data[:head].decode(errors="ignore") + gap + data[len(data) - tail :].decode(errors="ignore")
    )


def plain(text: str, limit: int) -> str:
    """For a place that is not Markdown."""
    text = _CONTROL.sub("", re.sub(r"\r\n?", "\n", text))
    return _CLOSING.sub(rf"\1{_BREAK}", cut(_SECRET.sub("[secret]", text), limit))


def prose(text: str, limit: int = 20_000) -> str:
    """Markdown that ends where it should. Code blocks stay as they are, to be copied."""
    lines = plain(text, limit).strip("\n").split("\n")
    safe = list(_defused(lines))
    for token in _MARKDOWN.parse("\n".join([*lines, "", "end"])):
        if token.type == "fence" and token.level == 0 and token.map:
            start, end = token.map
            safe[start + 1 : end] = lines[start + 1 : end]
            if end > len(lines):
                safe.append(token.markup)
    result = "\n".join(safe)
    return result if len(result.encode()) <= limit + 100 else prose(text, limit // 2)


def line(text: str, limit: int = 200) -> str:
    """One line, such as a title."""
    return _defuse(plain(" ".join(text.split()), limit))


def title(text: str) -> str:
    """For an issue or pull request, whose title is not Markdown."""
    return commit_message(cut(" ".join(text.split()), 240))


def commit_message(text: str) -> str:
    """It cannot switch CI off either, and nor can a title, which a squash merge commits."""
    return _SKIPS_CI.sub(rf"\g<0>{_BREAK}", _MENTION.sub(f"@{_BREAK}", plain(text, 4000)))


def cell(text: str, limit: int = 200) -> str:
    return re.sub(r"\\*\|", r"\\|", line(text, limit))


def code(text: str, limit: int = 200) -> str:
    """A code span, which is also safe in a table."""
    return "`" + cell(text, limit).replace("`", "'") + "`"


def block(text: str, limit: int = 20_000, language: str = "text") -> str:
    content = plain(text, limit).strip("\n")
    content = re.sub(r"`{20}(?=`)", rf"\g<0>{_BREAK}", content)
    fence = "`" * max([2, *map(len, re.findall(r"`+", content))]) + "`"
    return f"{fence}{language}\n{content}\n{fence}"


def _defused(lines: list[str]) -> Iterator[str]:
    """Code spans stay as they are too, while their paragraph leaves no doubt where they end."""
    certain = True
    for each in lines:
        pieces = re.split(r"(`[^`|]+`)", each)
        doubt = "``" in each or any(_MAY_TAKE_A_BACKTICK.search(piece) for piece in pieces[::2])
        certain = (certain or not each.strip(" \t")) and not doubt
        if certain:
            yield "".join(piece if n % 2 else _defuse(piece) for n, piece in enumerate(pieces))
        else:
            yield _defuse(each)


def _defuse(text: str) -> str:
    return _ACTIVE.sub(rf"\g<0>{_BREAK}", text)
