import pytest

from engine.language.inputs import bind_inputs
from engine.language.model import Constant
from engine.language.problems import Invalid
from engine.language.references import Input, Output, Template
from engine.rights import Rights
from tests.language.support import error, load, nodes_of, other, refusal, with_main

GREET = other(
    "greet",
    """
    - {id: make, prompt: Hello $INPUTS.who}
    - {id: loud, bash: echo $make.output, depends_on: [make], when: $INPUTS.tone == 'loud'}
    - {id: last, bash: x, depends_on: [make], trigger_rule: all_done}
    """,
    "inputs: {who: {required: true}, tone: {default: calm}, extra: {}}\nreturns: make",
)


def test_an_include_is_expanded_in_place():
    nodes = nodes_of(
        """
        - {id: make, bash: x}
        - id: one
          include: greet
          depends_on: [make]
          trigger_rule: one_success
          when: $make.output == 1 || $make.output == 2
          with: {who: $make.output}
        - {id: after, prompt: $one.output, depends_on: [one]}
        """,
        "model: opus",
        GREET,
    )
    assert list(nodes) == ["make", "one__make", "one__loud", "one__last", "after"]
    entry, loud = nodes["one__make"], nodes["one__loud"]
    assert (entry.depends_on, entry.trigger_rule) == (("make",), "one_success")
    assert (entry.work.inherits, entry.work.agent.model) == (False, None)
    assert loud.inputs == {"who": Template((Output("make"),)), "tone": Constant("calm")}
    assert loud.work.program.references == (Output("one__make"),)
    assert set(loud.reads) == {"make", "one__make"}
    (guard,) = nodes["one__last"].guards
    assert (guard.depends_on, guard.trigger_rule) == (("make",), "one_success")
    assert nodes["after"].depends_on == ("one__loud", "one__last")
    assert nodes["after"].work.text.references == (Output("one__make"),)


def test_nested_includes_splice_their_inputs():
    middle = other(
        "middle",
        """
        - id: in
          include: greet
          when: $INPUTS.n == 3
          with: {who: $INPUTS.name and $INPUTS.n, tone: $INPUTS.n}
        """,
    )
    main = "- {id: out, include: middle, with: {name: Dr $INPUTS.name, n: 3}}"
    node = nodes_of(main, files=GREET | middle)["out__in__make"]
    assert node.inputs["tone"] == Constant(3)
    assert str(node.inputs["who"]) == "Dr $INPUTS.name and 3"
    assert node.inputs["who"].references == (Input("name"),)
    assert node.guards[0].inputs["n"] == Constant(3)


def test_an_included_command_keeps_its_own_with_and_a_group_gets_the_prefix():
    block = """
        - id: g
          loop_group:
            max_iterations: 1
            until: X
            nodes: [{id: a, command: c, with: {own: $INPUTS.x}}]
    """
    files = other("block", block) | {".archon/commands/c.md": "$INPUTS.own $LOOP_PREV.a.output"}
    main = "- {id: a, bash: x}\n- {id: i, include: block, depends_on: [a], with: {x: $a.output}}"
    node = nodes_of(main, files=files)["i__g"].work.body.nodes["i__a"]
    assert node.inputs["own"] == Template((Output("a"),))
    assert node.work.text.references[1] == Output("i__a", previous=True)


def test_rights_come_from_the_nearest_place():
    files = other("block", "- {id: a, bash: x}\n- {id: b, bash: x, network: none}")
    files[".archon/config.yaml"] = "network: public\npermissions: {pull-requests: write}"
    main = "- {id: i, include: block, network: [PyPI.example]}\n- {id: z, bash: x, permissions: {}}"
    rights = {i: node.rights for i, node in nodes_of(main, files=files).items()}
    write = (("pull_requests", "write"),)
    assert rights == {
        "i__a": Rights(network=("pypi.example",), permissions=write),
        "i__b": Rights(permissions=write),
        "z": Rights(network="public"),
    }


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("- {id: i, include: greet}", "needs the input `who`"),
        ("- {id: i, include: greet, with: {who: x, toen: y}}", "Did you mean `tone`?"),
        ("- {id: i, include: Greet}", "Did you mean `greet`?"),
        ("- {id: i, include: main}", "includes itself: main → main"),
        ("- {id: i, include: needy}", "Add `x` under `with`"),
        ("- {id: a, bash: x}\n- {id: i, include: nosy, depends_on: [a]}", "through `with`"),
        ("- {id: a, bash: x}\n- {id: i, include: greet, with: {who: $a.output}}", "run yet"),
        ("- {id: i__n, bash: x}\n- {id: i, include: needy, with: {x: 1}}", "already taken"),
        ("- {id: w, workflow: greet}", "needs the input `who`"),
        ("- {id: w, workflow: gree}", "no workflow named"),
        ("- {id: w, workflow: main}", "starts itself"),
        ("- {id: w, workflow: asks, fan_out: {items: '[]'}}", "cannot be fanned out"),
    ],
)
def test_errors(nodes, words):
    files = {
        **GREET,
        **other("needy", "- {id: n, bash: echo $INPUTS.x}"),
        **other("nosy", "- {id: n, command: c}"),
        **other("asks", "- {id: n, approval: {message: m}}"),
        ".archon/commands/c.md": "$a.output",
    }
    assert words in str(error(nodes, files=files))


def chain(kind, length, width=1):
    files = other(f"w{length}", "- {id: a, bash: x}")
    for n in range(1, length):
        files |= other(
            f"w{n}", "\n".join(f"- {{id: a{m}, {kind}: w{n + 1}}}" for m in range(width))
        )
    return files


@pytest.mark.parametrize(("kind", "most"), [("include", 3), ("workflow", 4)])
def test_depth_limits(kind, most):
    assert nodes_of(f"- {{id: a, {kind}: w1}}", files=chain(kind, most))
    nodes = f"- {{id: short, {kind}: w2}}\n- {{id: long, {kind}: w1}}"
    assert "more than" in error(nodes, files=chain(kind, most + 1)).message


def test_includes_that_multiply_are_refused():
    nodes = "\n".join(f"- {{id: a{n}, include: w1}}" for n in range(300))
    assert "50,000 nodes" in error(nodes, files=chain("include", 3, 300)).message


def test_a_child_is_loaded_with_its_caller():
    node = "- {id: w, workflow: GREET, isolation: worktree, fan_out: {items: '[1]', as: who}}"
    child = nodes_of(node, files=GREET)["w"].work
    assert (child.workflow.name, child.workflow.returns) == ("greet", "make")
    assert (child.own_worktree, child.fan_out.as_input) == (True, "who")
    (problem,) = refusal(with_main("- {id: w, workflow: kid}", files=other("kid", "- {id: a}")))
    assert problem.path == ".archon/workflows/kid.yaml"


def test_bind_inputs():
    greet = with_main("- {id: a, bash: x}", files=GREET).load("greet")
    assert bind_inputs(greet, {"who": "Bo"}) == {"who": "Bo", "tone": "calm"}
    with pytest.raises(Invalid) as caught:
        bind_inputs(greet, {"woh": "Bo"})
    assert len(caught.value.problems) == 2
    assert bind_inputs(load("- {id: a, bash: x}"), {"any": 1}) == {"any": 1}


def test_an_undeclared_input_is_caught_at_load():
    assert error("- {id: a, prompt: $INPUTS.nmae}", "inputs: {name: {}}").fix.endswith("`name`?")
