import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.checks.documents import (
    BadTable,
    count_lines,
    count_rows,
    has_section,
    headings,
    read_table,
)

CSV = "id,name,note\na,Zoë,one\nb,Bo,two\n"
MARKDOWN = "| id | name | note |\n|---|:-:|--:|\n| a | Zoë | one |\n| b | Bo | two |\n"
COLUMNS = ("id", "name", "note")
CELLS = [("a", "Zoë", "one"), ("b", "Bo", "two")]


def read(text, name="t.csv"):
    table = read_table(text.encode(), name)
    return table.columns, [row.cells for row in table.rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "name"), [(CSV, "T.CSV"), (CSV, ""), (MARKDOWN, "t.md"), (MARKDOWN, "t.txt")]
)
def test_encoding_and_line_ends_change_nothing(text, name, newline, encoding):
    table = read_table(text.replace("\n", newline).encode(encoding), name)
    assert (table.columns, [row.cells for row in table.rows]) == (COLUMNS, CELLS)


@pytest.mark.parametrize(
    "text",
    [
        CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace(",", " , "),
        "sep=;\n" + CSV.replace(",", ";"),
        CSV.replace("\n", "\n\n,,\n"),
        CSV.replace("\n", ",,\n"),
        ",id,name,note\n,a,Zoë,one\n,b,Bo,two",
        "id,name,note\na,Zoë,one,\nb,Bo,two,,\n",
        f"```csv\n{CSV}```\n",
        "Our list\n" + CSV,
        "Our list,,\nSaved today,,\n,,\n" + CSV,
        "Our list, complete\n\n" + CSV.replace(",", ";"),
        '"id", "name", "note"\n"a", "Zoë", "one"\n"b", "Bo", "two"\n',
    ],
)
def test_csv_as_people_save_it(text):
    assert read(text) == (COLUMNS, CELLS)
    assert count_rows(text.encode(), "t.csv") == 2


def test_rows_know_their_line():
    table = read_table(b'sep=,\nid,note\n\na,"one\r\ntwo"\nb,"say ""hi"", twice"\n', "t.csv")
    assert table.rows == [(4, ("a", "one\ntwo")), (6, ("b", 'say "hi", twice'))]


def test_other_delimiters_inside_cells_are_text():
    assert read("id;price\na;1,5\nb;2,5\n")[1] == [("a", "1,5"), ("b", "2,5")]
    assert read("id,tags\na,x;y;z\n")[1] == [("a", "x;y;z")]
    assert read("id\tlast, first\na\tDoe, J\n", "t.tsv")[1] == [("a", "Doe, J")]


def test_one_column_and_no_rows():
    assert read('path\na.py\n"b, c.py"\n') == (("path",), [("a.py",), ("b, c.py",)])
    assert read("id,name\n") == (("id", "name"), [])


@pytest.mark.parametrize(
    "text",
    [
        "# Title\n\nSome | prose.\n\n" + MARKDOWN + "\nMore | prose.\n\n| x |\n|---|\n| y |\n",
        "Here it is:\n" + MARKDOWN + "## Next\n",
        "```\n| x |\n|---|\n| y |\n```\n" + MARKDOWN,
        "<!--\n| x |\n|---|\n-->\n\n" + MARKDOWN,
        "id | name | note\n--|--|--\na | Zoë | one\nb | Bo | two",
        "- In a list:\n\n" + "".join(f"  {line}\n" for line in MARKDOWN.splitlines()),
        "".join(f"> {line}\n" for line in MARKDOWN.splitlines()),
        MARKDOWN + "| | | |\n\n| x |\n|---|\n",
    ],
)
def test_the_first_markdown_table(text):
    assert read(text, "t.md") == read(text, "") == (COLUMNS, CELLS)


def test_escaped_pipes_and_empty_cells():
    table = read_table(b"Intro\n\n| a | b |\n|-|-|\n| `x \\| y` ||\n|| z\\|\n", "t.md")
    assert table.rows == [(5, ("`x | y`", "")), (6, ("", "z|"))]


@pytest.mark.parametrize(
    ("raw", "name", "message"),
    [
        (b"a,b\n1,2\n1,2,3\n", "t.csv", "line 3: the header on line 1 has 2 cells, and this row 3"),
        (b"a,b\n1,2\n1\n", "t.csv", "line 3: .* this row 1"),
        (b"a,b,a\n1,2,3\n", "t.csv", "line 1: the column 'a' is repeated"),
        (b"a,,c\n1,2,3\n", "t.csv", "line 1: column 2 has no name, and line 2"),
        (b"a,b\n1,2\na,b\n", "t.csv", "line 3: the header is repeated"),
        (b"a,b\nx,2\ny,3\nTotal,5\n", "t.csv", "line 4: 'Total' could be a row, or the sum"),
        (b"a,b\n1,2\n3,caf\xe9\n", "t.csv", "^t.csv, line 3: the bytes are not UTF-8"),
        (b"a,b\n1,\x002\n", "t.csv", "line 2: there is a control character"),
        (b'a,b\n1,"open\n2,x\n', "t.csv", "line 2: a quote is never closed"),
        (b'a,b\n1,"x"y\n', "t.csv", "line 2: text follows a closing quote"),
        (b"a,b\n1," + b"x" * 200_000, "t.csv", "line 2: a cell is longer than"),
        (b"a,b;c\n1,2;3\n", "t.csv", "line 1: either ',' or ';'"),
        (b"id,\na,x\nb,y\n", "t.csv", "line 1: this could be the header, or a title"),
        (b"name\nDoe, J\nRoe, K\n", "t.csv", "line 1: this could be the header"),
        (b"Title\n\nname\na\nb\n", "t.csv", "line 1: this could be the header"),
        (b"\n,,\n", "t.csv", "line 1: there is no header"),
        (b"|a|b|\n|-|-|\n|1|x|y|\n", "t.md", "line 3: .* this row 3"),
        (b"|a|b|\n|-|-|\n|1|2|\nThe end.\n", "t.md", "line 4: .* this row 1"),
        (b"|a|b|\n|-|-|\n|1|2|\n\n|3|4|\n", "t.md", "line 5: this row is cut off"),
        (b"| | |\n|-|-|\n|1|2|\n", "t.md", "line 1: the header is blank"),
        (b"a,b\n1,2\n", "t.md", "no table"),
        (b'{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', "", "no table"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_what_is_unclear_is_refused(raw, name, message):
    with pytest.raises(BadTable, match=message):
        read_table(raw, name)


def test_counting_forgives_cells():
    assert count_rows(b'a,a\n1,2,3\n4\n5,"x"y\n6,"two\nlines"\n', "t.csv") == 4
    assert count_rows(b"|a|b|\n|-|-|\n|1|x|y|\n|2|\n| | |\n", "t.md") == 2


@pytest.mark.parametrize(
    ("raw", "name"),
    [
        (b"I made the table.\nIt has rows.\nMany rows.\n", ""),
        (b"Well, I made it.\nIt has rows.\nMany, many, rows.\n", ""),
        (b'a,b\n1,"open\n2,x\n', "t.csv"),
    ],
)
def test_counting_does_not_guess(raw, name):
    with pytest.raises(BadTable):
        count_rows(raw, name)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.tuples(*[st.text('ab,;|\t"\n é', max_size=5).map(str.strip)] * 2), max_size=5),
    st.sampled_from(",;\t"),
)
def test_what_a_csv_writer_wrote_is_read_back(pairs, delimiter):
    rows = [(f"k{index}", *pair) for index, pair in enumerate(pairs)]
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter).writerows([COLUMNS, *rows])
    assert read(written.getvalue()) == (COLUMNS, rows)


@pytest.mark.parametrize(("head", "name"), [("a|b\n", "t.csv"), ("a|b\n--|--\n", "t.md")])
def test_a_hundred_thousand_rows(head, name):
    table = read_table((head + "".join(f"{n}|x\n" for n in range(100_000))).encode(), name)
    assert len(table.rows) == 100_000
    assert table.rows[-1].cells == ("99999", "x")


DOCUMENT = "\ufeff# Report\r\n\r\n## Open risks ##\r\n```\r\n# Code\r\n```\r\nNotes\r\n---\r\n#tag"


def test_headings():
    assert headings(DOCUMENT) == ["Report", "Open risks", "Notes"]


@pytest.mark.parametrize("wanted", ["Report", "# Report", "Open risks", "## Open risks", "Notes"])
def test_a_section_is_found(wanted):
    assert has_section(DOCUMENT, wanted)


@pytest.mark.parametrize("wanted", ["risks", "open risks", "# Open risks", "Code", "tag", ""])
def test_a_section_must_be_exact(wanted):
    assert not has_section(DOCUMENT, wanted)


def test_composed_and_decomposed_letters_are_the_same_heading():
    assert has_section("# Re\u0301sume\u0301", "Résumé")


def test_blank_lines_do_not_count():
    assert count_lines("a\r\n\r\n \t\nb\rc") == 3
    assert count_lines("") == 0
