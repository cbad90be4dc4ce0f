import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from github_app.reporting import text

PIECES = ["@team", "&#64;x", "![a](b)", "<img>", "<!--", "fixes #1", "```", "~~~", "````", "`"]
PIECES += [
    "\n",
    "\n\n",
    "\r",
    " ",
    "    ",
    "> ",
    "- ",
    "\\",
    "|",
    "😀",
    "<div>",
    "[a](",
    ")",
    "_",
    "word",
]
MARKDOWN = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@given(st.text(), st.integers(10, 60))
def test_cutting_counts_bytes(words, limit):
    assert len(text.cut(words, limit).encode()) <= limit


@settings(max_examples=1500)
@given(MARKDOWN)
def test_prose_does_nothing_and_swallows_nothing(words):
    html = MarkdownIt().render(f"{text.prose(words)}\n\nOURS")

    outside_code = re.sub(r"<code.*?</code>", "", html, flags=re.DOTALL)
    assert html.endswith("<p>OURS</p>\n")
    assert not re.search(r"(?<![A-Za-z0-9])@\w|<img|<div|<!--|(?<![a-z])fixes #1", outside_code)


@given(MARKDOWN)
def test_a_block_holds_anything(words):
    tokens = MarkdownIt().parse(f"{text.block(words)}\n\nOURS")

    assert [token.type for token in tokens[:2]] == ["fence", "paragraph_open"]


@pytest.mark.parametrize(
    "words",
    ["Closes: #1", "**fixed** a/b#2", "RESOLVES https://github.com/a/b/issues/3", "fix GH-4"],
)
def test_closing_keywords_are_broken(words):
    assert text.line(words) != words and text.line(words).replace("\u200b", "") == words


def test_code_and_addresses_stay_as_they_are_and_tokens_do_not():
    kept = "Mail a@example.com about the prefix #1 and `npm i @types/node`."
    kept += "\n\n```python\n@property\ndef x(): '<b>'\n```"

    assert text.prose(kept) == kept
    assert text.block("ghs_1_" + "aB.c-" * 40) == "```text\n[secret]\n```"


@pytest.mark.parametrize(
    "words",
    [
        *["[skip ci]", "[CI Skip]", "[no ci]", "[skip actions]", "[actions skip]"],
        *["Fix\n\n\nskip-checks: true", "Fix\r\n\r\n\r\nSkip-Checks:true"],
    ],
)
def test_a_commit_message_cannot_switch_ci_off(words):
    for safe in (text.commit_message(words), text.title(words)):
        assert "\u200b" in safe and safe.replace("\u200b", "").split() == words.split()
