import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.language.conditions import Condition, MalformedCondition
from engine.language.references import Input, Output
from engine.language.values import BadValue


@pytest.mark.parametrize(
    ("value", "test", "holds"),
    [
        ("pear", "== 'pear'", True),
        ("pear", "=='PEAR'", False),
        (" pear", "!= 'pear'", True),
        ("x && y", "== 'x && y'", True),
        ("", "== ''", True),
        (True, "== true", True),
        (True, "== 'true'", True),
        (None, "== 'null'", True),
        ([1, "a"], "== '[1,\"a\"]'", True),
        (10, "== 10.0", False),
        ("10", "> '9'", True),
        ("  10", "<= '10.0'", True),
        ("-2.5", "< -2", True),
        ("12px", "> 11", False),
        ("12px", "<= 12", False),
        ("", "< 1", False),
        ("nan", ">= 1", False),
        ("1_000", "> 1", False),
    ],
)
def test_comparison(value, test, holds):
    assert Condition.parse(f"$a.output {test}").holds(lambda reference: value) is holds


def test_and_binds_more_tightly_and_evaluation_stops_early():
    def resolve(reference):
        if reference.node == "bad":
            raise BadValue("no")
        return 1

    assert Condition.parse("$a.x == 2 && $bad.x == 1 || $a.x == 1 || $bad.x == 1").holds(resolve)
    with pytest.raises(BadValue):
        Condition.parse("$bad.x == 1 || $a.x == 1").holds(resolve)


def test_only_inputs_are_replaced_in_a_literal():
    condition = Condition.parse("$a.kind == '$INPUTS.tone $b.output'")
    values = {Output("a", ("kind",)): "calm $b.output", Input("tone"): "calm"}
    assert condition.references == tuple(values)
    assert condition.holds(values.__getitem__)


def test_renaming_keeps_the_source():
    condition = Condition.parse("$a.output == 1").renamed(lambda reference: Output("x__a"))
    assert (condition.references, str(condition)) == ((Output("x__a"),), "$a.output == 1")


@pytest.mark.parametrize(
    "source",
    [
        "",
        "$a.output",
        "($a.output == 'x')",
        '$a.output == "x"',
        "$a.output == x",
        "$a.output = 'x'",
        "$a.output === 'x'",
        "$a.output == 12px",
        "$a.output == $b.output",
        "$a.output == 1 &&",
        "$a.output == 1 and $a.output == 2",
        "$LOOP_PREV.a.output == 1",
    ],
)
def test_malformed(source):
    with pytest.raises(MalformedCondition) as caught:
        Condition.parse(source)
    assert caught.value.fix


@given(st.text(st.characters(exclude_characters="'$")))
def test_any_quoted_text_equals_itself(text):
    assert Condition.parse(f"$a.output == '{text}'").holds(lambda reference: text)
