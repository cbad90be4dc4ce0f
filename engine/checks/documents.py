"""Tables, headings and lines of the files that gates and `for_each` read."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 50
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_TOTAL = re.compile(r"((grand )?totals?|合計):?", re.IGNORECASE)
_ONE_FENCE = re.compile(r"(\s*)```(?:csv|tsv)?(\n.*\n)```\s*", re.DOTALL | re.IGNORECASE)
_WITH_LEVEL = re.compile(r"(#{1,6})\s+(.*)")


class BadTable(Exception):
    """The table cannot be read with certainty. The message gives the place, cause and fix."""

    def __init__(self, line: int, cause: str, fix: str) -> None:
        super().__init__(f"line {line}: {cause}. {fix}.")


class Row(NamedTuple):
    line: int
    cells: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Table:
    columns: tuple[str, ...]
    rows: list[Row]


def read_table(raw: bytes, name: str) -> Table:
    """`name` is the file's path, or "" for a node's output. Cells are trimmed, else as written."""
    with _errors_in(name):
        table = _table(_records(raw, name, strict=True))
        _refuse_total(table.rows)
    return table


def count_rows(raw: bytes, name: str) -> int:
    """Rows below the header. Ragged rows and stray quotes count, though `read_table` refuses."""
    with _errors_in(name):
        return len(_records(raw, name, strict=False)) - 1


def headings(text: str) -> list[str]:
    """The Markdown headings outside code, as written but without their `#`s."""
    return [title for _, title in _headings(text)]


def has_section(text: str, wanted: str) -> bool:
    """Whether a heading is spelt exactly so. Leading `#`s, if given, also fix its level."""
    wanted = unicodedata.normalize("NFC", wanted.strip())
    found = _headings(unicodedata.normalize("NFC", text))
    if marked := _WITH_LEVEL.fullmatch(wanted):
        return (len(marked[1]), marked[2]) in found
    return any(title == wanted for _, title in found)


def count_lines(text: str) -> int:
    """Blank lines do not count, so padding cannot pass a gate."""
    return sum(1 for line in io.StringIO(text, newline=None) if line.strip())


@contextmanager
def _errors_in(name: str) -> Iterator[None]:
    try:
        yield
    except BadTable as error:
        error.args = (f"{name or 'The output'}, {error}",)
        raise


def _records(raw: bytes, name: str, *, strict: bool) -> list[Row]:
    """The header, then each row that is not empty."""
    text = _text(raw)
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in (".csv", ".tsv"):
        return _delimited(text, strict=strict, tabs=suffix == ".tsv")
    if records := _markdown(text):
        return records
    if suffix not in (".md", ".markdown") and not text.lstrip().startswith(("{", "[")):
        records = _delimited(text, strict=True, tabs=False)
        if len(records[0].cells) > 1:
            _table(records)  # only its regularity tells a table from prose with commas
            return records
    fix = "Write a header, a `|---|` line and rows, outside code fences; or use a .csv file"
    raise BadTable(1, "there is no table", fix)


def _text(raw: bytes) -> str:
    fix = "Save the file as UTF-8 text (in Excel, CSV UTF-8)"
    try:
        text = io.TextIOWrapper(io.BytesIO(raw), json.detect_encoding(raw)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadTable(line, "the bytes are not UTF-8 or UTF-16 text", fix) from None
    if control := re.search("[\0\x1a]", text):
        line = text.count("\n", 0, control.start()) + 1
        raise BadTable(line, f"there is a control character, {control[0]!r}", fix)
    return text


def _table(records: list[Row]) -> Table:
    header, *rows = records
    names = header.cells
    named = [index for index, name in enumerate(names) if name]
    unnamed = [index for index, name in enumerate(names) if not name]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise BadTable(header.line, f"the column {repeated[0]!r} is repeated", "Rename one of them")
    if not named:
        raise BadTable(header.line, "the header is blank", "Name each column")
    width = named[-1] + 1
    for line, cells in rows:
        if len(cells) < width or any(cells[len(names) :]):
            cause = f"the header on line {header.line} has {width} cells, and this row {len(cells)}"
            fix = "Give it one cell for each column, and quote or escape a separator in a cell"
            raise BadTable(line, cause, fix)
        for index in unnamed:
            if index >= len(cells):
                break
            if cells[index]:
                cause = f"column {index + 1} has no name, and line {line} has a value in it"
                raise BadTable(header.line, cause, "Name the column or remove the value")
        if cells[:width] == names[:width]:
            raise BadTable(line, "the header is repeated", "Remove this row")
    if unnamed or any(len(row.cells) > width for row in rows):
        rows = [Row(line, tuple(cells[index] for index in named)) for line, cells in rows]
    return Table(tuple(names[index] for index in named), rows)


def _refuse_total(rows: list[Row]) -> None:
    if len(rows) > 1:
        label, *sums = filter(None, rows[-1].cells)
        if _TOTAL.fullmatch(label) and sums and all(map(_NUMBER.fullmatch, sums)):
            cause = f"{label!r} could be a row, or the sum of the rows above it"
            raise BadTable(rows[-1].line, cause, "Remove a sum; move a real row up")


def _delimited(text: str, *, strict: bool, tabs: bool) -> list[Row]:
    if fenced := _ONE_FENCE.fullmatch(text):
        text = fenced[1] + fenced[2]
    if declared := _DECLARED_DELIMITER.match(text):
        delimiter, text = declared[1], "\n" + text[declared.end() :]
    else:
        delimiter = _delimiter(text, tabs)
    records = list(_split(text, delimiter, strict=strict))
    return [row for row in records[_header_index(records) :] if any(row.cells)]


def _split(text: str, delimiter: str, *, strict: bool) -> Iterator[Row]:
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from io.StringIO(text)
        ended = True

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    fix = 'Put quotes around the whole cell, and write a quote inside it as ""'
    try:
        for cells in reader:
            if ended:
                raise BadTable(line, "a quote is never closed", fix)
            yield Row(line, tuple(map(str.strip, cells)))
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell is longer than {csv.field_size_limit():,} characters"
            raise BadTable(line, cause, "Close its quote, or shorten it") from None
        cause = "a quote is never closed" if ended else "text follows a closing quote"
        raise BadTable(line, cause, fix) from None


class _Fit(NamedTuple):
    """How well a delimiter splits the first rows; better compares greater."""

    even: bool  # every row has the same number of cells
    split: int  # rows of several cells
    alike: int  # the most of those that agree in number


def _delimiter(text: str, tabs: bool) -> str:
    fits = {delimiter: _fit(text, delimiter) for delimiter in _DELIMITERS}
    best = max(fits.values())
    winners = [delimiter for delimiter, fit in fits.items() if fit == best]
    if tabs and ("\t" in winners or not (best.even or fits["\t"].split)):
        return "\t"
    if len(winners) > 1 and best.split:
        cause = f"either {winners[0]!r} or {winners[1]!r} could be what separates the cells"
        raise BadTable(1, cause, f"Add a first line that says which, such as `sep={winners[0]}`")
    return winners[0]


def _fit(text: str, delimiter: str) -> _Fit:
    widths: Counter[int] = Counter()
    rows = (row for row in _split(text, delimiter, strict=False) if any(row.cells))
    with suppress(BadTable):  # the real reading reports it, if this delimiter wins
        widths.update(len(row.cells) for row in islice(rows, _SAMPLE_ROWS))
    unsplit = widths.pop(1, 0)
    return _Fit(len(widths) == 1 and not unsplit, widths.total(), max(widths.values(), default=0))


def _filled(cells: Iterable[str]) -> int:
    return sum(map(bool, cells))


def _header_index(records: list[Row]) -> int:
    """Lines of one cell above a wider table are its title, unless they could be its header."""
    used = list(islice((i for i, row in enumerate(records) if any(row.cells)), _SAMPLE_ROWS))
    if not used:
        raise BadTable(1, "there is no header", "Name the columns in the first line")
    first = used[0]
    header = next((i for i in used if _filled(records[i].cells) > 1), None)
    if header is None:
        sure = len(used) < 3 or used[1] - first <= used[2] - used[1]
    elif header == first:
        sure = True
    else:
        cells = records[header].cells
        set_apart = header - 1 not in used or _filled(cells) > 2
        sure = set_apart and header != used[-1] and not any(map(_NUMBER.fullmatch, cells))
    if not sure:
        other = records[used[1] if header is None else header].line
        cause = f"this could be the header, or a title above a header on line {other}"
        fix = "Start with the header, name every column, and quote a cell that holds a separator"
        raise BadTable(records[first].line, cause, fix)
    return first if header is None else header


def _blocks(text: str) -> list["Token"]:
    return _parser().parse(text.removeprefix("\ufeff"))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join"])
    parser.block.ruler.at("table", _table_rule, {"alt": ["paragraph", "reference"]})
    return parser


def _table_rule(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
    """The library's own rule drops surplus cells unseen, and makes three tokens for each cell."""
    from markdown_it.rules_block.table import getLine, table

    if not table(state, start, end, True):
        return False
    if silent:
        return True
    enders = state.md.block.ruler.getRules("blockquote")
    lines = [(start + 1, getLine(state, start))]
    at = start + 2
    while (
        at < end
        and not state.isEmpty(at)
        and state.sCount[at] >= state.blkIndent
        and not state.is_code_block(at)
        and not any(ends(state, at, end, True) for ends in enders)
    ):
        lines.append((at + 1, getLine(state, at)))
        at += 1
    after = state.skipEmptyLines(at)
    cut_off = after < end and "|" in getLine(state, after) and not table(state, after, end, True)
    stray = (after + 1, getLine(state, after)) if cut_off else None
    state.push("table", "table", 0).meta = {"lines": lines, "stray": stray}
    state.line = at
    return True


def _markdown(text: str) -> list[Row]:
    if "|" not in text:
        return []
    found = next((token.meta for token in _blocks(text) if token.type == "table"), None)
    if found is None:
        return []
    header, *rows = (Row(line, _cells(written)) for line, written in found["lines"])
    if found["stray"]:
        line, written = found["stray"]
        outer_pipes = found["lines"][0][1].startswith("|")
        if written.startswith("|") or (not outer_pipes and len(_cells(written)) == len(header[1])):
            cause = "this row is cut off from the table above it"
            raise BadTable(line, cause, "Remove the blank line or indentation before it")
    return [header, *(row for row in rows if any(row.cells))]


def _cells(line: str) -> tuple[str, ...]:
    cells = _CELL_BORDER.split(line.strip().removeprefix("|"))
    if not cells[-1]:
        cells.pop()
    return tuple(cell.replace("\\|", "|").strip() for cell in cells)


def _headings(text: str) -> list[tuple[int, str]]:
    tokens = _blocks(text)
    return [
        (int(token.tag[1]), tokens[index + 1].content.strip())
        for index, token in enumerate(tokens)
        if token.type == "heading_open"
    ]
