"""A bash text's syntax tree, with here-documents found by bash's own rules.

tree-sitter-bash ends here-documents early, loses expansions in them and cannot read two on a line.
So it is shown `<<EOF` as `< EOF` with the body blanked, and each body is parsed on its own.
"""

import bisect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from engine.language.programs.syntax import overwritten, parse, path_to

if TYPE_CHECKING:
    from tree_sitter import Node

_OPERATOR = re.compile(
    r"""(?<!<)(<<-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s'"\\<>|&;()`])+)""",
)
_QUOTING = re.compile(r"""'([^']*)'|"([^"]*)"|\\(.)""")
_REST_OF_LINE = re.compile(r"(?:\\.|[^\n])*+\n?", re.DOTALL)
# Valid bash that the parser rejects, to be shown to it as digits: `${v:$n}`, `${v: -$n}`, `<>`.
_UNREADABLE = re.compile(r"(\$\{\w+(?:\[[@*]\])?:(?: +-?)?)(\$\w+|\$\{\w+\})|(<)(>)")
_BODY_TOKEN = re.compile(r'\\.|\$\(|[()`"]', re.DOTALL)


@dataclass(frozen=True, slots=True)
class Heredoc:
    operator: range
    word: range
    body: range
    terminator: range  # empty if the body runs to the end of the text
    quoted: bool

    def shifted(self, by: int) -> "Heredoc":
        def shift(span: range) -> range:
            return range(span.start + by, span.stop + by)

        return replace(
            self,
            operator=shift(self.operator),
            word=shift(self.word),
            body=shift(self.body),
            terminator=shift(self.terminator),
        )


@dataclass(frozen=True, slots=True)
class Spot:
    """What surrounds one character."""

    path: "list[Node]"  # innermost first; from a here-document it goes on at the redirection
    literal: Heredoc | None = None  # the quoted here-document that holds it
    doubt: str = ""  # the text around it, if the parser did not understand that text


class BashTree:
    def __init__(self, text: str) -> None:
        self._text = text
        self._parts: dict[int, BashTree] = {}
        readable = _UNREADABLE.sub(lambda m: (m[1] or m[3]).ljust(len(m[0]), "0"), text)
        self._root, self._heredocs = _parse(readable)

    def spot(self, offset: int) -> Spot:
        index = bisect.bisect(self._heredocs, offset, key=lambda heredoc: heredoc.body.start)
        if not index or offset not in (heredoc := self._heredocs[index - 1]).body:
            path = path_to(self._root, offset)
            spot = Spot(path, doubt=self._doubt(path, offset))
            if path[0].type in ("regex", "extglob_pattern"):  # left unparsed by the grammar
                pattern = range(path[0].start_byte, path[0].end_byte)
                return self._within(pattern, _as_word, offset, spot)
            return spot
        outer = self.spot(heredoc.operator.start)
        if heredoc.quoted:
            return replace(outer, literal=heredoc)
        return self._within(heredoc.body, _as_string, offset, outer)

    def _within(self, part: range, wrap: Callable[[str], str], offset: int, outer: Spot) -> Spot:
        """Parse a part on its own, as an argument that `wrap` puts three characters before."""
        if part.start not in self._parts:
            self._parts[part.start] = BashTree(wrap(self._text[part.start : part.stop]))
        shift = part.start - 3
        inner = self._parts[part.start].spot(offset - shift)
        literal = inner.literal and inner.literal.shifted(shift)
        return Spot(inner.path + outer.path, literal, inner.doubt + outer.doubt)

    def _doubt(self, path: "list[Node]", offset: int) -> str:
        if not self._root.has_error and path[0].type != "word":
            return ""
        broken = [node for node in path if node.has_error and node.type != "program"]
        start = broken[-1].start_byte if broken else offset
        return self._text[self._text.rfind("\n", 0, start) + 1 : _line_end(self._text, offset)]


def _parse(text: str) -> "tuple[Node, list[Heredoc]]":
    """Take each `<<` that has a terminator to open a here-document, until the parser disagrees."""
    verdicts: dict[int, bool] = {}
    while True:
        candidates = list(_candidates(text, verdicts))
        patches = [(h.operator.start, "<".ljust(len(h.operator))) for h, _ in candidates]
        heredocs = [heredoc for heredoc, taken in candidates if taken]
        patches += [(h.body.start, " " * (h.terminator.stop - h.body.start)) for h in heredocs]
        root = _parse_lines(overwritten(text, patches) + "\n")
        for heredoc, taken in candidates:
            start = heredoc.operator.start
            if start not in verdicts and _redirects(root, start) != taken:
                verdicts[start] = not taken
                break
        else:
            return root, heredocs


def _parse_lines(text: str) -> "Node":
    """The parser takes the line after `a=1 b=2 > log` to be its command, unless `;` ends it."""
    root = parse("bash", text)
    ends = []
    for newline in re.finditer(r"(?<!\\)\n", text):
        node = root.descendant_for_byte_range(*newline.span())
        if node and node.type == "command":
            before = [child for child in node.children if child.end_byte <= newline.start()]
            ends += [(child.end_byte, ";") for child in before if child.type != "comment"][-1:]
    return parse("bash", overwritten(text, ends)) if ends else root


def _redirects(root: "Node", offset: int) -> bool:
    token, *around = path_to(root, offset)
    return token.type == "<" and around[0].type in ("file_redirect", "ERROR")


def _candidates(text: str, verdicts: dict[int, bool]) -> Iterator[tuple[Heredoc, bool]]:
    """Each `<<word` outside the bodies of those before it, and whether it is taken as one."""
    position = 0
    while first := _OPERATOR.search(text, position):
        position = line_end = _line_end(text, first.end())
        for match in _OPERATOR.finditer(text, first.start(), line_end):
            heredoc = _heredoc(text, match, position)
            taken = verdicts.get(match.start(), bool(heredoc.terminator))
            if taken:
                position = min(heredoc.terminator.stop + 1, len(text))
            yield heredoc, taken


def _heredoc(text: str, match: re.Match[str], start: int) -> Heredoc:
    delimiter = _QUOTING.sub(r"\1\2\3", match[2])
    indent = r"\t*" if match[1] == "<<-" else ""
    end = re.compile(rf"^{indent}({re.escape(delimiter)})$", re.MULTILINE).search(text, start)
    return Heredoc(
        operator=range(*match.span(1)),
        word=range(*match.span(2)),
        body=range(start, end.start() if end else len(text)),
        terminator=range(*end.span(1)) if end else range(len(text), len(text)),
        quoted=delimiter != match[2],
    )


def _line_end(text: str, offset: int) -> int:
    match = _REST_OF_LINE.match(text, offset)
    assert match
    return match.end()


def _as_word(pattern: str) -> str:
    """A pattern, without the operators that would end a word."""
    return ": %" + (pattern if "$(" in pattern else re.sub(r"[()|<>;& ]", "%", pattern))


def _as_string(body: str) -> str:
    """A body expands as a double-quoted string does, except that its own quotes are plain text."""
    patches, depth, backticks = [], 0, False
    for token in _BODY_TOKEN.finditer(body):
        if token[0] == "$(" or (depth and token[0] == "("):
            depth += 1
        elif depth and token[0] == ")":
            depth -= 1
        elif token[0] == "`":
            backticks = not backticks
        elif token[0] == '"' and not depth and not backticks:
            patches.append((token.start(), "%"))
    return f': "{overwritten(body, patches)}"'
