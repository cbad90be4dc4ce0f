import pytest

from engine.language import limits
from engine.language.yaml_reader import read_yaml
from tests.language.support import MAIN, catalog, error, refusal, warning, workflow


@pytest.mark.parametrize(
    ("source", "value"),
    [
        *(
            (text, text)
            for text in ("yes", "off", "1_000", "0b11", "1:30", "2026-01-02", "=", "<<")
        ),
        ("010", 10),
        ("09", 9),
        ("0o17", 15),
        ("0x1F", 31),
        ("1e3", 1000),
        ("1.0", 1),
        ("1.10", 1.1),
        ("-.inf", float("-inf")),
        ("TRUE", True),
        ("~", None),
        ("'5'", "5"),
        ("!!str 5", "5"),
        ("!custom text", "text"),
        ("\ttabbed", "tabbed"),
        ("[http://a?b]", ["http://a?b"]),
        ("{on: 1, 2: 2, true: 3}", {"on": 1, "2": 2, "true": 3}),
    ],
)
def test_core_schema(source, value):
    read = read_yaml("f", f"key: {source}".encode()).data["key"]
    assert (read, type(read)) == (value, type(value))


def test_own_keys_beat_merged_ones_and_earlier_merges_beat_later():
    text = b"a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}"
    assert read_yaml("f", text).data["c"] == {"x": 3, "y": 1, "z": 2}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_encodings_and_line_ends_change_nothing(encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    good = workflow("- id: a\n  prompt: |\n    é\n    b\n- id: b\n  command: c")
    loaded = catalog({MAIN: saved(good), ".archon/commands/c.md": saved("é\nb")}).load("main")
    assert [str(node.work.text) for node in loaded.graph.nodes.values()] == ["é\nb", "é\nb"]
    (problem,) = refusal(catalog({MAIN: saved(workflow("- id: é\n  bash: true"))}))
    assert (problem.line, problem.text) == (5, "  bash: true")


def test_a_repeated_key_names_both_lines():
    problem = error("- id: a\n  bash: one\n  bash: two")
    assert (problem.line, problem.message) == (6, "the key `bash` is already set on line 5")


def test_a_negation_that_yaml_takes_for_a_tag_is_pointed_out():
    assert "tag" in warning("- id: a\n  bash: ! grep -q x file").message


def test_a_closing_document_marker_is_harmless():
    assert read_yaml("f", b"---\na: 1\n---\n").data == {"a": 1}


def _bomb():
    rows = ["a0: &a0 [x, x, x, x, x, x, x, x, x]"]
    rows += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]
    return "\n".join(rows).encode()


_TOWER = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 100))
_REFUSED = {
    "aliases add more": _bomb(),
    "nested more": b"[" * 65 + b"]" * 65,
    "nest": b"[" * 1_000_000,
    "64 deep": _TOWER.encode(),
    "larger than": b"#" * (limits.FILE_BYTES + 1),
    "has no anchor": b"a: &a [*a]",
    "several documents": b"a: 1\n---\nb: 2",
    "must be text": b"a: {{ name }}",
    "merges maps": b"<<: 5",
    "invalid YAML": b"model: @fast",
    "unreadable text": b"a: caf\xe9 noir",
}


@pytest.mark.parametrize("message", _REFUSED)
def test_refusals(message):
    (problem,) = refusal(catalog({MAIN: _REFUSED[message]}))
    assert message in problem.message
    assert problem.fix
    assert len(problem.text) <= 200
