import json

import pytest

from github_app.testing.model import fail, say

KINDS = {
    "look": ("low", "[read]"),
    "edit": ("write", "[fix]"),
    "wipe": ("destructive", "[]"),
}
PLAN = "- {id: p, plan: {steps: {look: look, edit: edit, wipe: wipe}, %s}}"


@pytest.fixture(autouse=True)
def kinds(checkout):
    for name, (risk, tags) in KINDS.items():
        node = f"""
            - id: do
              bash: echo "{name} $INPUTS.what" >> trace; [ "$INPUTS.what" != bad ] || [ -e go ]
              {"gates: [{bash: 'test $INPUTS.what != ugly'}]" if name == "edit" else ""}
        """
        checkout.flow(node, name, risk=risk, tags=tags, inputs="{what: {required: true}}")


def tasks(*items):
    return "Do these:\r\n\r\n" + "".join(f"* [ ] {item}\r\n" for item in items)


def steps(run, *keys):
    return [tuple(step[key] for key in keys) for step in run.node("p")["plan"]["steps"]]


def proposing(*proposed):
    filled = [
        {"title": "A step", "rationale": "Because.", "input": {}, **step} for step in proposed
    ]
    return [say(json.dumps({"steps": filled}))]


def test_low_steps_run_in_order_without_asking_as_child_runs(checkout):
    run = checkout.run(PLAN % "", tasks("LOOK: one", "Reading two", "look: one"))

    assert (run.status, checkout.trace) == (
        "completed",
        ["look one", "look Reading two", "look one"],
    )
    children = {child for (child,) in steps(run, "child_run")}
    assert len(children) == 3 and all(checkout.json("get", c).id == run.id for c in children)


def test_tasks_in_quotes_and_code_are_not_steps(checkout):
    goal = tasks("look: real") + "\n> - [ ] wipe: quoted\n\n```\n- [ ] wipe: code\n```\n"

    assert steps(checkout.run(PLAN % "", goal), "title") == [("real",)]


def test_one_approval_covers_the_plan_but_never_a_destructive_step(checkout):
    run = checkout.run(PLAN % "", tasks("look: a", "edit: b", "wipe: c", "edit: d"))
    assert checkout.trace == [] and '"what": "c"' in run["wait"]["message"]

    asked = checkout.json("approve", run.id)
    assert checkout.trace == ["look a", "edit b"]
    assert "risk `destructive`" in asked["wait"]["message"] and steps(asked, "approved_by")[2] == (
        None,
    )
    finished = checkout.json("approve", run.id)

    assert checkout.trace == ["look a", "edit b", "wipe c", "edit d"]
    verified = [status for (status,) in steps(finished, "verification")]
    assert verified == ["unchecked", "passed", "unchecked", "passed"]


def test_step_by_step_asks_for_each_risky_step(checkout):
    run = checkout.run(PLAN % "", tasks("edit: a", "look: b", "edit: c", "edit: d"))

    checkout.json("respond", run.id, "step")
    assert checkout.trace == []
    checkout.json("respond", run.id, "skip")
    checkout.json("approve", run.id)

    assert checkout.json("reject", run.id).status == "cancelled"
    assert checkout.trace == ["look b", "edit c"]


def test_a_model_cannot_invent_a_kind_lower_a_risk_or_pass_a_bad_input(checkout, model):
    model.script = proposing(
        {"kind": "delete_database"},
        {"kind": "wipe", "risk": "low", "input": {"what": "x"}},
        {"kind": "edit", "input": {"what": "x", "sudo": True}},
        {"kind": "edit", "input": {"what": " "}},
    )

    run = checkout.run(PLAN % "planner: model", "Tidy up")

    assert run.node("p")["plan"]["planner"] == "model"
    manual = ("manual_review", "low")
    assert steps(run, "kind", "risk") == [manual, ("wipe", "destructive"), manual, manual]
    assert not {"Bash", "Write", "Edit"} & set(model.requests[0].tools)
    halted = checkout.json("approve", run.id)
    assert (halted["wait"]["code"], list(halted["ways_out"])) == (
        "manual_review",
        ["accept", "cancel"],
    )
    assert "delete_database" in halted["wait"]["message"]
    assert checkout.json("retry", run.id).status == "invalid"
    statuses = [
        checkout.json(verb, run.id).status for verb in ("accept", "approve", "accept", "accept")
    ]
    assert (statuses[-1], checkout.trace) == ("completed", ["wipe x"])


@pytest.mark.parametrize("reply", [fail(529, headers={"retry-after": "0"}), fail(401), say("No.")])
def test_when_the_model_fails_the_deterministic_planner_steps_in_and_says_so(
    checkout, model, reply
):
    model.script = lambda request: reply

    run = checkout.run(PLAN % "planner: model", "Please fix the typo")

    assert (run.node("p")["plan"]["planner"], steps(run, "kind")) == ("deterministic", [("edit",)])
    assert "because the model failed" in run["wait"]["message"]


def test_what_does_not_fit_is_left_to_a_person_not_dropped(checkout):
    run = checkout.run(PLAN % "max_steps: 2", tasks("Ponder", "look: b", "look: c", "look: d"))

    assert steps(run, "kind") == [("manual_review",), ("look",), ("manual_review",)]
    assert "c; d" in steps(run, "rationale")[2][0]


@pytest.mark.parametrize(("verb", "verified"), [("retry", "unchecked"), ("accept", "overridden")])
def test_a_failed_step_halts_the_plan_and_a_recovered_plan_completes(checkout, verb, verified):
    run = checkout.run(PLAN % "", tasks("look: a", "look: bad", "look: c"))
    assert (run.status, steps(run, "verification")[1]) == ("seized", ("failed",))
    (checkout.root / "go").touch()

    finished = checkout.json(verb, run.id)

    assert (finished.status, checkout.trace.count("look a")) == ("completed", 1)
    assert steps(finished, "verification", "retries")[1] == (verified, int(verb == "retry"))


def test_a_steps_verification_comes_from_its_gates(checkout):
    run = checkout.json("approve", checkout.run(PLAN % "", tasks("edit: ugly")).id)

    assert (run["wait"]["path"], steps(run, "verification")) == ("p[1]/do", [("failed",)])
    shown = checkout.archon("workflow", "get", run.id).out
    assert "1. edit: ugly (waiting; risk write" in shown and "verification failed" in shown


def test_a_step_is_blocked_only_by_its_own_evidence(checkout, model):
    checkout.add({"a.txt": "1\n", "b.txt": "1\n"})
    model.script = proposing(
        {"kind": "edit", "input": {"what": "a"}, "evidence": ["path:a.txt", "path:new.txt", "x"]},
        {"kind": "edit", "input": {"what": "b"}, "evidence": ["path:b.txt"]},
    )
    run = checkout.run(PLAN % "planner: model", "Go")
    checkout.add({"b.txt": "2\n"})

    halted = checkout.json("approve", run.id)

    assert (halted["wait"]["code"], checkout.trace) == ("stale_context", ["edit a"])
    expected = [(["path:a.txt"], "fresh"), (["path:b.txt"], "stale")]
    assert steps(halted, "evidence", "freshness") == expected


def test_a_changed_artifact_blocks_each_dependent_node_with_one_answer(checkout):
    run = checkout.run("""
        - {id: write, bash: echo one > $ARTIFACTS_DIR/spec}
        - {id: read, depends_on: [write], evidence: [artifact:spec], bash: cat $ARTIFACTS_DIR/spec}
        - {id: spoil, depends_on: [read], bash: echo two > $ARTIFACTS_DIR/spec}
        - {id: a, depends_on: [spoil], bash: echo a $read.output >> trace}
        - {id: b, depends_on: [spoil], bash: echo b $read.output >> trace}
    """)
    assert "-one\n+two" in run["wait"]["message"] and checkout.trace == []

    assert checkout.json("retry", run.id).status == "completed"
    assert sorted(checkout.trace) == ["a two", "b two"]


@pytest.mark.parametrize(
    ("node", "said"),
    [
        ("{id: p, plan: {steps: {build: implement}}}", "declares no `risk`"),
        ("{id: p, plan: {steps: {manual_review: look}}}", "the engine's own kind"),
        ("{id: p, plan: {steps: {x: nothing}}}", "nothing"),
        ("{id: p, bash: x, evidence: [weather]}", "`path:GLOB`"),
        ("{id: p, bash: x, evidence: ['artifact:../x']}", "relative path"),
    ],
)
def test_load_errors(checkout, node, said):
    assert said in checkout.run(f"- {node}")["error"]
