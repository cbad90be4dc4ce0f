import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.language.model import CARRIED
from engine.language.references import Output
from tests.language.support import error, load, nodes_of, refusal, warning, with_main


@given(st.lists(st.sets(st.integers(0, 11)), min_size=1, max_size=12), st.randoms())
def test_a_layer_is_the_longest_chain_above_a_node(wishes, random):
    above = {f"n{n}": [f"n{m}" for m in wish if m < n] for n, wish in enumerate(wishes)}
    order = random.sample(list(above), len(above))
    graph = load("\n".join(f"- {{id: {i}, bash: x, depends_on: {above[i]}}}" for i in order)).graph
    depth = {name: n for n, layer in enumerate(graph.layers) for name in layer}
    assert depth == {i: max((depth[d] + 1 for d in above[i]), default=0) for i in above}
    assert list(graph.sinks) == [i for i in order if not any(i in deps for deps in above.values())]


def test_a_long_chain_and_a_long_cycle_need_no_recursion():
    chain = [f"- {{id: n{n}, prompt: $n0.output, depends_on: [n{n - 1}]}}" for n in range(1, 3000)]
    assert len(load("\n".join(["- {id: n0, bash: x}", *chain])).graph.layers) == 3000
    problem = error("\n".join(["- {id: n0, bash: x, depends_on: [n2999]}", *chain]))
    assert "cycle" in problem.message
    assert len(problem.message) < 200


BASE = "- {id: a, bash: x}\n- {id: b, bash: x}\n- {id: c, bash: x, depends_on: [b]}\n"


def test_an_earlier_layer_can_be_read_without_a_dependency():
    nodes = nodes_of(BASE + "- {id: d, prompt: $a.output, depends_on: [c], when: $b.output == 1}")
    assert set(nodes["d"].reads) == {"a", "b"}


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("bash: echo $a.output", "cannot have run yet"),
        ("prompt: $c.output, depends_on: [a]", "cannot have run yet"),
        ("prompt: $d.output, depends_on: [c]", "itself"),
        ("bash: x, gates: [{bash: echo $d.output}]", "itself"),
        ("command: late", "cannot have run yet"),
        ("command: go, with: {x: $a.output}, depends_on: [c]", "not upstream"),
        ("cancel: $ghost.output", "names no node"),
        ("prompt: $LOOP_PREV.a.output", "enclosing `loop_group`"),
    ],
)
def test_bad_references(node, words):
    files = {".archon/commands/late.md": "Use $c.output", ".archon/commands/go.md": "Go."}
    assert words in str(error(BASE + f"- {{id: d, {node}}}", files=files))


def test_with_may_name_a_remote_dependency():
    node = "- {id: d, command: go, with: {x: $b.output}, depends_on: [c]}"
    assert nodes_of(BASE + node, files={".archon/commands/go.md": "Go."})["d"].reads == ("b",)


@pytest.mark.parametrize("example", ["$foo.output", "$a.output"])
def test_an_example_in_a_command_file_stays_text(example):
    files = {".archon/commands/c.md": f"Title\nLater nodes write {example}."}
    problem = warning("- {id: a, command: c}", files=files)
    assert (problem.path, problem.line) == (".archon/commands/c.md", 2)
    text = nodes_of("- {id: a, command: c}", files=files)["a"].work.text
    assert (text.references, str(text)) == ((), files[".archon/commands/c.md"])


def test_fields_and_comparisons_are_checked_against_the_format():
    nodes = """
        - {id: free, prompt: p}
        - {id: typed, prompt: p, output_format: {properties: {kind: {}}}}
        - {id: a, bash: x, depends_on: [free], when: $free.output == 'x'}
        - {id: b, bash: x, depends_on: [typed], when: $typed.knid == 'x'}
        - {id: c, bash: x, depends_on: [typed], when: $typed.output == 'x' || $free.any == 1}
    """
    whole, field = refusal(with_main(nodes))
    assert (whole.line, field.line, field.fix) == (6, 7, "Did you mean `kind`?")


GROUP = """
- {id: outer, bash: x}
- {id: mid, bash: x, depends_on: [outer]}
- id: group
  depends_on: [mid]
  loop_group:
    max_iterations: 3
    until_bash: test $second.output
    nodes:
      - {id: first, prompt: $outer.output $LOOP_PREV.second.output}
      - {id: second, prompt: $first.output, depends_on: [first]}
"""


def test_a_group_reads_what_its_body_reads_outside():
    group = nodes_of(GROUP)["group"]
    first, second = group.work.body.nodes.values()
    assert (group.reads, first.reads, second.reads) == (("outer",), (), ("first",))
    assert first.work.text.references[1] == Output("second", previous=True)
    assert (first.session_before, group.work.body.last_session) == (CARRIED, "second")


def test_a_groups_body_is_hidden_from_outside():
    assert "names no node" in error(GROUP + "- {id: z, cancel: $first.output}").message


def test_groups_nest_only_so_deep():
    node = "{id: leaf, bash: x}"
    for n in range(9):
        node = f"{{id: g{n}, loop_group: {{max_iterations: 1, until: X, nodes: [{node}]}}}}"
    assert "nested more than 8" in error(f"- {node}").message


def test_the_session_chain():
    graph = load("""
        - {id: plan, prompt: p}
        - {id: test, bash: x, depends_on: [plan]}
        - {id: gate, approval: {message: m, on_reject: {prompt: r}}, depends_on: [test]}
        - {id: plain, approval: {message: m}, depends_on: [gate]}
        - id: group
          depends_on: [plain]
          loop_group: {max_iterations: 1, until: X, nodes: [{id: in, prompt: p}]}
        - {id: loop, loop: {prompt: p, until: X, max_iterations: 1}, depends_on: [group]}
        - {id: fresh, prompt: p, context: fresh, depends_on: [loop]}
        - {id: left, prompt: p, context: {resume: plan}, depends_on: [fresh]}
        - {id: right, prompt: p, depends_on: [fresh]}
        - {id: join, prompt: p, depends_on: [left, right]}
    """).graph
    nodes = graph.nodes
    before = {i: node.session_before for i, node in nodes.items() if node.session_before}
    assert before == {"gate": "plan", "loop": "gate", "fresh": "loop"}
    assert graph.last_session == "join"
    assert nodes["gate"].work.on_reject.reviser.inherits
    assert nodes["loop"].work.body.nodes["loop"].session_before == CARRIED
    assert not nodes["fresh"].work.inherits
    assert (nodes["left"].work.resume, nodes["left"].reads) == ("plan", ("plan",))
