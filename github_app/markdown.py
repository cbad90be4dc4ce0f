"""Reading GitHub's Markdown as a person sees it."""

import re
from typing import Any

from markdown_it import MarkdownIt

_BLOCKS = MarkdownIt("commonmark", {"inline_definitions": True}).disable("inline")
# Zero-width, direction and tag characters, and the variation selectors that no emoji needs.
_INVISIBLE = re.compile(
    "[\\x00\\u200b\\u202a-\\u202e\\u2060-\\u2069\\ufeff\\U000e0000-\\U000e01ef]"
)
_TAG = (
    r"(?P<tag><[a-z][a-z0-9-]{0,20}\s"
    r"""(?:[^<>=]*+=\s*+(?:"[^"]*+"|'[^']*+')?+){0,50}+[^<>]*+>)"""
)
_TITLE = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\((?:[^()\\]|\\.)*+\)"""
_TARGET = r"<[^<>\n]*+>|(?:[^\s()]|\([^\s()]*+\))*+"
# An escape is matched only so that it is passed over.
_IN_A_PARAGRAPH = re.compile(
    r"\\[\\`<]|(?P<ticks>`+)|(?P<opener><!--|<\?|<!\[CDATA\[|<!(?=[a-z]))"
    r"|(?P<gone>(?<=!\[)[^\[\]]++(?=\][(\[]))"
    rf"|(?P<target>\]\(\s*+(?:{_TARGET}))\s++(?:{_TITLE})\s*+(?=\))|{_TAG}",
    re.DOTALL | re.IGNORECASE,
)
_CLOSERS = {"<!--": "-->", "<?": "?>", "<![CDATA[": "]]>", "<!": ">"}
# To a browser, whatever else starts with `<?` or `<!` is a comment up to the first `>`.
_IN_HTML = re.compile(
    rf"(?P<gone><!--.*?(?:-->|\Z)|<[?!][^>]*+>?)|{_TAG}", re.DOTALL | re.IGNORECASE
)
_ATTRIBUTE = re.compile(r"""(?<!\s)\s++([^\s=>]++)\s*+=\s*("[^"]*"|'[^']*'|[^\s>]*)""")
_TICKS = re.compile("`+")
_PIPE = re.compile(r"(?<!\\)\|")
_ROW_START = re.compile(r"(?:[\s>]|[-+*]\s|\d{1,9}[.)]\s)*+\|?")
_RULE = re.compile(r"\s*+:?-++:?\s*+")
_LABEL = re.compile(r"\[([^\[\]]{1,999})\](?!:)")


def legible(text: str) -> str:
    """Without the characters that show as nothing."""
    return _INVISIBLE.sub("", text)


def visible(markdown: str | None) -> str:
    """Without what a reader does not see. Code is seen whole, and links keep their targets.

    That is HTML comments, declarations and attributes, images' and links' titles, unused link
    definitions, what follows a fence's language, and the cells that a table has no column for.
    """
    text = legible(re.sub(r"\r\n?", "\n", markdown or ""))
    if not any(sign in text for sign in ("<", "[", "|", "```", "~~~")):
        return text.strip()
    lines = [f"{line}\n" for line in text.split("\n")]
    used = {" ".join(label.split()).casefold() for label in _LABEL.findall(text)}
    for token in _BLOCKS.parse(text):
        if not token.map:
            continue
        start, end = token.map
        if token.type == "fence":
            indent, fence, info = lines[start].partition(token.markup)
            lines[start] = f"{indent}{fence}{''.join(info.split()[:1])}\n"
            continue
        if token.type == "definition":
            shown = _definition(token.meta, used)
        elif token.type == "html_block":
            shown = _IN_HTML.sub(_seen, "".join(lines[start:end]))
        elif token.type == "inline":
            shown = _paragraph(lines[start:end])
        else:
            continue
        lines[start:end] = [shown, *[""] * (end - start - 1)]
    return "".join(lines).strip()


def _paragraph(lines: list[str]) -> str:
    """It may end in a table. The parser's rule for those pads each row, which is not linear."""
    for n in range(1, len(lines)):
        rule = _cells(lines[n])
        if rule and all(map(_RULE.fullmatch, rule)) and len(_cells(lines[n - 1])) == len(rule):
            rows = (_row(line, len(rule)) for line in lines[n - 1 :])
            return _inline("".join(lines[: n - 1])) + "".join(rows)
    return _inline("".join(lines))


def _cells(line: str) -> list[str]:
    cells = _PIPE.split(_ROW_START.sub("", line, count=1))
    return cells if cells[-1].strip() else cells[:-1]


def _row(line: str, columns: int) -> str:
    rest = _ROW_START.sub("", line, count=1)
    cells = _PIPE.split(rest)
    kept = "|".join(map(_inline, cells[:columns]))
    return line[: len(line) - len(rest)] + kept + ("|\n" if cells[columns:] else "")


def _inline(text: str) -> str:
    """A closer is searched for only if there is one, so no stretch is read twice."""
    last_ticks = {run[0]: run.start() for run in _TICKS.finditer(text)}
    last_closer = {closer: text.rfind(closer) for closer in _CLOSERS.values()}
    shown, at = [], 0
    while match := _IN_A_PARAGRAPH.search(text, at):
        shown.append(text[at : match.start()])
        at, ticks, closer = match.end(), match["ticks"], _CLOSERS.get(match["opener"])
        if last_ticks.get(ticks, -1) >= at:
            at = next(run.end() for run in _TICKS.finditer(text, at) if run[0] == ticks)
            shown.append(text[match.start() : at])
        elif closer and last_closer[closer] >= at:
            at = text.index(closer, at) + len(closer)
        else:
            shown.append(_seen(match))
    return "".join([*shown, text[at:]])


def _seen(match: re.Match[str]) -> str:
    if match["tag"]:
        return _ATTRIBUTE.sub(lambda a: a[0] if a[1].lower() in ("href", "src") else "", match[0])
    return "" if match["gone"] else match.groupdict().get("target") or match[0]


def _definition(meta: dict[str, Any], used: set[str]) -> str:
    label = " ".join(meta["label"].split())
    return f"[{label}]: {meta['url']}\n" if label.casefold() in used else ""
