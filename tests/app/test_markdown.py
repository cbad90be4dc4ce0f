import pytest

from github_app.markdown import visible


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        ("a <?x HIDDEN ?> <!X HIDDEN> <![CDATA[HIDDEN]]> <!-- HIDDEN --> b", "a     b"),
        ("<?x\n\nHIDDEN ?>\n\n<!X HIDDEN>\n\n<![CDATA[HIDDEN]]>\n\nb", "b"),
        ("~~~js HIDDEN words\nx\n~~~", "~~~js\nx\n~~~"),
        ("> ```js HIDDEN\n> x\n> ```", "> ```js\n> x\n> ```"),
        ("|a|\n|-|\n|b|HIDDEN|", "|a|\n|-|\n|b|"),
        ("> x\n> a|b\n> -|:-\n> c\\|d|e|HIDDEN", "> x\n> a|b\n> -|:-\n> c\\|d|e|"),
        ("|a|b|\n|-|-|\n|`|<!-- HIDDEN -->`|", "|a|b|\n|-|-|\n|`|`|"),
        ("[a](u (HIDDEN)) [b](u_(v) 'HIDDEN')", "[a](u) [b](u_(v))"),
        ('[a](<u v> "HID\\"DEN")', "[a](<u v>)"),
        ('<a title="a>b HIDDEN" href="u">x</a>', '<a href="u">x</a>'),
        ("\\`<!-- HIDDEN -->`", "\\``"),
    ],
)
def test_what_a_reader_does_not_see_is_removed(written, seen):
    assert visible(written) == seen


@pytest.mark.parametrize(
    "written",
    [
        "`<?php x ?>` and ``a ` <!DOCTYPE html>`` and `[a](u (t))`",
        "```xml\n<?xml?><![CDATA[x]]>\n|a|\n|-|\n|b|c|\n~~~js more\n```",
        "a\n\n    <!DOCTYPE html>\n    x",
        "a | b | c\nd | e\n\n| a | b |\n|---|--:|\n| `c` | d |\n| e |",
        "an open <!-- stays, and so does \\<?x ?>",
    ],
)
def test_code_and_plain_text_stay_whole(written):
    assert visible(written) == written


@pytest.mark.parametrize("piece", ["<?", "<!--", "<![CDATA[", "<!a", "](a (", '<a b="<a " ', "|-"])
def test_a_flood_of_openers_is_read(piece):
    written = "x " + piece * (200_000 // len(piece))

    assert visible(written) == written.strip()
