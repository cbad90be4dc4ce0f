"""A pull request's description: the repository's template, with the run's parts set into it.

Each part stands between two markers. A later version replaces only those, so what people have
written or ticked around them stays.
"""

import asyncio
import re
from collections.abc import Mapping
from itertools import pairwise

from markdown_it import MarkdownIt

from engine.workspace.mirror import Mirror
from github_app.github.repository import marker
from github_app.markdown import visible
from github_app.reporting import text

_END = "<!-- /archon -->"
PARTS = {"summary": 30_000, "verified": 18_000, "footer": 1_000}  # in order, with their bytes
_TEMPLATE_BYTES = 14_000
_FOLDERS = (".github/", "", "docs/")  # in GitHub's order
_TEMPLATE = re.compile(r"pull_request_template(\.md|\.markdown|\.txt)?")
_HEADINGS = {
    "verified": re.compile(r"\b(test(s|ed|ing)?|verif\w+|validat\w+|qa)\b", re.IGNORECASE),
    "summary": re.compile(
        r"summary|descri|overview|\bwhat\b(?! (type|kind))|\bchanges\b|purpose", re.IGNORECASE
    ),
}
_NOT_FOR_TEXT = re.compile(r"check ?list|\b(types?|kinds?) of|breaking", re.IGNORECASE)
_TICK = re.compile(r"^([ \t>*+\-\d.)]*[-*+.)][ \t]+)\[[xX]\]", re.MULTILINE)
_MARKDOWN = MarkdownIt("commonmark").disable("inline")


async def template(mirror: Mirror, commit: str) -> str:
    """The one that GitHub offers by default, or else the only one in a template folder."""
    names = await _listed(mirror, commit, [])
    folders = [f"{name}/" for name in names if f"{name.lower()}/" in _FOLDERS]
    names += await _listed(mirror, commit, folders) if folders else []
    wanted = [
        name
        for folder in _FOLDERS
        for name in names
        if name.lower().startswith(folder) and _TEMPLATE.fullmatch(name.lower()[len(folder) :])
    ]
    if not wanted:
        return ""
    files = await asyncio.to_thread(mirror.read_files, commit, wanted)
    single = [name for name in wanted if name in files] or (list(files) if len(files) == 1 else [])
    return files[single[0]].decode("utf-8-sig", errors="replace") if single else ""


def written(run_id: str, parts: Mapping[str, str], form: str) -> str:
    """A new description. Without a template, all the parts are one section."""
    if not (form := unticked(text.plain(visible(form[:100_000]), _TEMPLATE_BYTES))):
        return _section(run_id, "", parts)
    lines, places = form.split("\n"), _places(form)
    places.setdefault("summary", 0)
    for name, line in sorted(places.items(), key=lambda place: place[1], reverse=True):
        lines.insert(line, f"\n{_section(run_id, name, {name: parts[name]})}\n")
    rest = {name: part for name, part in parts.items() if name not in places}
    return "\n".join([*lines, "", _section(run_id, "", rest)]).strip()


def updated(run_id: str, parts: Mapping[str, str], old: str) -> str:
    rest = dict(parts)
    for name in (*parts, ""):
        before, start, tail = old.partition(_start(run_id, name))
        _, end, after = tail.partition(_END)
        if start and end:
            old = before + _section(run_id, name, {name: rest.pop(name)} if name else rest) + after
    return text.cut(old, text.BODY_LIMIT)


def unticked(markdown: str) -> str:
    """The engine cannot tell what a checkbox claims, so only a person ticks one."""
    return _TICK.sub(r"\1[ ]", markdown)


def _places(form: str) -> dict[str, int]:
    """For each part that has a fitting heading, the line after that heading."""
    places: dict[str, int] = {}
    tokens = _MARKDOWN.parse(form)
    for token, content in pairwise(tokens):
        if token.type == "heading_open" and token.map and not _NOT_FOR_TEXT.search(content.content):
            fitting = (name for name, words in _HEADINGS.items() if words.search(content.content))
            if name := next(fitting, None):
                places.setdefault(name, token.map[1])
    return places


def _section(run_id: str, name: str, parts: Mapping[str, str]) -> str:
    kept = (text.cut(parts[each], limit) for each, limit in PARTS.items() if parts.get(each))
    content = re.sub(r"<(?=!-- /?archon)", "<\u200b", "\n\n".join(kept))  # as in a code block
    return "\n".join([_start(run_id, name), content, "", _END])


def _start(run_id: str, name: str) -> str:
    return marker(run_id, "pull", *filter(None, [name])).strip()


async def _listed(mirror: Mirror, commit: str, folders: list[str]) -> list[str]:
    return (await mirror.git("ls-tree", "-z", "--name-only", commit, "--", *folders)).names()
