import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

RULES = ["all_success", "one_success", "none_failed_min_one_success", "all_done"]


@st.composite
def graphs(draw):
    nodes, layers = [], {}
    for number in range(draw(st.integers(2, 9))):
        node = {"id": f"n{number}", "trigger_rule": draw(st.sampled_from(RULES))}
        node["depends_on"] = draw(
            st.lists(st.sampled_from(list(layers)), unique=True, max_size=3)
            if layers
            else st.just([])
        )
        layer = 1 + max((layers[source] for source in node["depends_on"]), default=0)
        # A node may read any earlier layer, not only what it depends on.
        visible = [name for name, other in layers.items() if other < layer]
        reads = draw(st.lists(st.sampled_from(visible), max_size=2)) if visible else []
        if visible and draw(st.booleans()):
            source, sign = draw(st.sampled_from(visible)), draw(st.sampled_from(["==", "!="]))
            node["when"] = f"${source}.output {sign} ''"
        words = "".join(f"${name}.output" for name in reads)
        pause, code = draw(st.sampled_from([0, 0, 0.03])), draw(st.sampled_from([0, 0, 0, 1]))
        node["bash"] = f'sleep {pause}; echo "{number}({words})"; exit {code}'
        layers[node["id"]] = layer
        nodes.append(node)
    return nodes


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(graphs())
def test_both_orders_give_the_same_statuses_and_outputs(checkout, nodes):
    runs = [checkout.run(yaml.safe_dump(nodes), order=order) for order in ("layers", "eager")]

    layered, eager = (
        (run.status, [(node["status"], node["output"]) for node in run["nodes"]]) for run in runs
    )
    assert layered == eager


def test_eager_does_not_wait_for_an_unrelated_node(checkout):
    run = checkout.run(
        """
        - {id: waits, timeout: 20000, bash: 'until [ -e done ]; do sleep 0.01; done'}
        - {id: a, bash: "true"}
        - {id: b, depends_on: [a], bash: touch done}
        """,
        order="eager",
    )

    assert run.status == "completed"


def test_a_long_chain_meets_no_recursion_limit(checkout):
    chain = [{"id": f"n{i}", "depends_on": [f"n{i - 1}"], "bash": "false"} for i in range(1, 3000)]

    run = checkout.run(yaml.safe_dump([{"id": "n0", "bash": "false"}, *chain]))

    assert list(run.statuses.values()) == ["failed", *["skipped"] * 2999]
