import json
import re
import textwrap
from itertools import product

import pytest
import yaml

from github_app.testing.model import call, say
from tests.support import write

HEAD = "flow: {id: notes, name: Notes, goal: Explain things.}\npaths: {OUT: ./out}\nsteps:\n"
WRITTEN = ".archon/workflows/notes.yaml"
ONE = "- {id: a, type: make, brief: Write.}"


def flow(steps, head=HEAD):
    return head + textwrap.dedent(steps).strip("\n") + "\n"


def attempt(checkout, steps, *arguments, head=HEAD):
    write(checkout.root, {"flow.yaml": flow(steps, head)})
    return checkout.json("import", "flow.yaml", *arguments)


def imported(checkout, steps, head=HEAD):
    report = attempt(checkout, steps, head=head)
    assert (report.status, report["problems"]) == ("imported", [])
    return {n["id"]: n for n in yaml.safe_load((checkout.root / WRITTEN).read_text())["nodes"]}


def make(name, more=""):
    return f"- {{id: {name}, type: make, brief: Do it., {more}}}\n"


def branch(name, yes, no, more=""):
    route = f"route: {{yes: {yes}, no: {no}}}"
    return f"- {{id: {name}, type: branch, arbiter: {{brief: Good?}}, {route}, {more}}}\n"


def step_of(request):
    return re.search(r"^## (\w+)$", request.text, re.MULTILINE)[1]


def run_with(checkout, model, answers):
    """The run, and the steps that called the model. Judges give their `answers` in turn."""
    seen = []

    def script(request):
        name = step_of(request)
        if name in answers:
            seen.append(name)
            return say(json.dumps({"answer": answers[name].pop(0), "reason": f"{name} says so"}))
        if request.turn:
            return say("Done.")
        seen.append(name)
        return call("Write", file_path=f"out/{name}-{len(model.requests)}.md", content="Text")

    model.script = script
    return checkout.json("run", "notes", "--no-worktree"), seen


def test_a_checked_step_runs_with_its_gates_and_review(checkout, model):
    write(checkout.root, {"briefs/list.md": "\ufeffList the fruit in ${OUT}.\r\nBe brief.\r\n"})
    imported(
        checkout,
        """
        - id: list
          type: make-check
          maker: {brief_file: briefs/list.md, refs: [README.md]}
          checker:
            brief: Be strict.
            viewpoints: [{id: V1, severity: high, rule: Only fruit.}]
          inputs: [{id: source, path: ./, note: the project}]
          outputs: [{id: list, path: "${OUT}/list.md"}]
          gates:
            - exists: ${OUT}/list.md
            - sections: [Fruit]
            - table_rows_min: 1
        """,
    )
    table = "\n\n| name |\n|---|\n| fig |\n"
    model.script = [
        call("Write", file_path="out/list.md", content="# Fruits" + table),
        say("Done."),
        call("Bash", command="sed -i s/Fruits/Fruit/ out/list.md"),
        say("Mended."),
        say(json.dumps({"verdicts": {"V1": {"verdict": "pass", "evidence": "A fig."}}})),
    ]

    assert checkout.json("run", "notes", "--no-worktree").status == "completed"
    told = ("Explain things.", "List the fruit in out.\nBe brief.", "README.md", "the project")
    assert all(text in model.requests[0].prompt for text in told)
    assert all(text in model.requests[-1].prompt for text in ("Be strict.", "Only fruit."))
    assert "prompt: |\n" in (checkout.root / WRITTEN).read_text()


def test_gates_read_the_first_output_file(checkout):
    nodes = imported(
        checkout,
        """
        - id: a
          type: make
          brief: Write.
          outputs: [{id: d, path: out/d/}, {id: x, path: out/x.md}, {id: y, path: out/y.csv}]
          gates: [exists: out/y.csv, min_lines: 2, count_match: {ref: "${OUT}/r.csv"}]
        - {id: b, type: make, brief: Write., gates: [exists: out/b.md, sections: ["1e3", "no"]]}
        """,
    )

    assert nodes["a"]["gates"] == [
        {"exists": "out/y.csv"},
        {"min_lines": 2, "file": "out/x.md"},
        {"count_match": {"ref": "out/r.csv", "tolerance": 0}, "file": "out/x.md"},
    ]
    assert nodes["b"]["gates"][1] == {"sections": ["1e3", "no"], "file": "out/b.md"}
    assert (nodes["b"]["depends_on"], nodes["b"]["context"]) == (["a"], "fresh")


@pytest.mark.parametrize(
    ("keys", "rounds"),
    [
        ("", 4),
        ("max_rounds: 1", 1),
        ("gates: [exists: x]", 5),
        ("max_rounds: 10, gates: [exists: x]", 10),
    ],
)
def test_the_free_gate_retry_is_one_more_round(checkout, keys, rounds):
    checked = "maker: {brief: Do.}, checker: {viewpoints: [{id: V, severity: low, rule: Ok.}]}"
    steps = f"- {{id: a, type: make-check, {checked}, {keys}}}"

    assert (
        imported(checkout, steps, "defaults: {max_rounds: 4}\n" + HEAD)["a"]["max_rounds"] == rounds
    )


def test_each_row_writes_its_own_file(checkout, model):
    checkout.add({"items.md": "| Kind | Name |\n|-|-|\n| a/b | x |\n| c | y |\n"})
    rows = "foreach: {table: items.md, key: [Kind, Name]}, outputs: [{id: note, path: out/}]"
    imported(checkout, make("a", rows + ", gates: [min_lines: 1]"))

    def script(request):
        path = re.search(r"- note: (.*)", request.text)[1]
        return say("Done.") if request.turn else call("Write", file_path=path, content="Text")

    model.script = script

    assert checkout.json("run", "notes", "--no-worktree").status == "completed"
    assert sorted(path.name for path in (checkout.root / "out").iterdir()) == ["a_b_x.md", "c_y.md"]


def test_text_that_looks_like_a_reference_stays_text(checkout, model):
    text = (
        "Keep $a.output.x-y, $ARGUMENTS_2, $$INPUTS.z, $ITEM.id, $CONTEXT and ${HOME} as they are."
    )
    checkout.add({"t.csv": "id\n1\n"})
    rows = "foreach: {table: t.csv, key: id}"
    imported(checkout, f"{ONE}\n- {{id: b, type: make, brief: '{text}', {rows}}}")
    model.script = lambda request: say("Done.")

    assert checkout.json("run", "notes", "a message", "--no-worktree").status == "completed"
    assert text in model.requests[1].prompt


def test_a_route_back_repeats_the_steps_in_between_with_the_reason(checkout, model):
    more = "uses: [a], carry: {to: a, keys: [reason]}"
    imported(checkout, make("a") + make("b") + branch("j", "c", "a", more) + make("c"))

    run, seen = run_with(checkout, model, {"j": ["no", "yes"]})

    assert (run.status, "".join(seen)) == ("completed", "abjabjc")
    assert any(step_of(r) == "a" and "j says so" in r.text for r in model.requests)


def test_a_loop_is_seized_past_its_laps(checkout, model):
    loop = (
        "- {id: j, type: loop, arbiter: {brief: Enough?}, route: {done: b, again: a}, max_laps: 1}"
    )
    imported(checkout, f"{make('a')}{loop}\n{make('b')}")

    run, seen = run_with(checkout, model, {"j": ["no", "no"]})

    assert (run.status, "".join(seen)) == ("seized", "ajaj")


@pytest.mark.parametrize("route", ["yes: a, no: b", "true: a, false: b", "'yes': a, 'No': b"])
def test_a_yes_that_goes_back_turns_the_question_round(checkout, route):
    judge = f"- {{id: j, type: branch, arbiter: {{brief: Any faults?}}, route: {{{route}}}}}\n"

    written = imported(checkout, make("a") + judge + make("b"))["j"]["judge"]

    assert (written["back_to"], written["max_returns"]) == ("a", 3)
    assert 'Answer "yes" if it is "no"' in written["prompt"]


@pytest.mark.parametrize(("j", "k"), list(product(["yes", "no"], repeat=2)))
def test_forward_routes_take_one_way_and_meet_again(checkout, model, j, k):
    imported(
        checkout,
        branch("j", "b", "k", "carry: {to: b}")
        + branch("k", "a", "b")
        + make("z", "next: end")
        + make("a", "next: z")
        + make("b", "next: z")
        + make("end"),
    )

    run, seen = run_with(checkout, model, {"j": [j], "k": [k]})

    way = ["b"] if j == "yes" else ["k", "a" if k == "yes" else "b"]
    assert (run.status, seen) == ("completed", ["j", *way, "z", "end"])
    assert all("j says so" in r.text for r in model.requests if step_of(r) == "b")


def test_a_failed_branch_stops_the_steps_after_it(checkout, model):
    imported(checkout, branch("j", "c", "a") + make("a") + make("b") + make("c"))
    model.script = [say('{"answer": "no", "reason": "Not yet."}'), say("")]

    run = checkout.json("run", "notes", "--no-worktree")

    assert (run.status, run.statuses["c"]) == ("failed", "skipped")


@pytest.mark.parametrize(
    ("steps", "line", "message"),
    [
        (make("a") + make("a"), 5, "already used on line 4"),
        (make("a", "next: c"), 4, "no step `c`"),
        (make("a") + make("b", "next: a"), 5, "only a `route` can go back"),
        (make("a") + branch("j", "b", "x") + make("b"), 5, "no step `x`"),
        (make("a") + branch("j", "a", "a"), 5, "both routes"),
        (branch("j", "b", "j") + make("b"), 4, "need not have run"),
        (branch("j", "a", "b", "uses: [x]") + make("a") + make("b"), 4, "no step `x`"),
        (branch("j", "a", "b", "uses: [a]") + make("a") + make("b"), 4, "does not run before"),
        (branch("j", "a", "a", "carry: {to: b}") + make("a") + make("b"), 4, "nothing would be"),
        (branch("j", "a", "a", "carry: {to: a, keys: [x]}") + make("a"), 4, "`reason`"),
        (branch("j", "a", "a").replace("no:", "again:") + make("a"), 4, "exactly `yes`, `no`"),
        (branch("j", "a", "a", "gates: [exists: x]") + make("a"), 4, "`gates` is not a known"),
        (make("a", "gates: [spelling: ok]"), 4, "`gates[0].spelling` is not a known"),
        (make("a", "gates: [{exists: x, min_lines: 1}]"), 4, "exactly one key"),
        (make("a", "gates: [min_lines: 3]"), 4, "no output file"),
        (make("a", "refs: ['${SRC}/x']"), 4, "`paths` has no `SRC`"),
        (make("a", "refs: ['${OUT}/../../x']"), 4, "outside the repository"),
        ("- {id: a, type: make}", 4, "`brief` or `brief_file`"),
        ("- {id: a, type: make, brief_file: none.md}", 4, "none.md is missing"),
        ("- {id: a, type: maek}", 4, "needs a `type`"),
        ("- {id: a, type: make-check, maker: {brief: Do.}}", 4, "`checker` is missing"),
        ("- {id: j, type: loop, arbiter: {brief: Ok?}, route: 3}", 4, "`max_laps` is missing"),
        ("- just text", 4, "needs an `id`"),
        ("- {id: a, brief: [}", 4, "invalid YAML"),
        (
            make("a") + "- {id: b, type: make-check, maker: {brief: Do.}, checker: {viewpoints: "
            "[&v {id: V, severity: low, rule: Ok.}, *v]}}",
            5,
            "as a workflow",
        ),
    ],
)
def test_what_cannot_be_expressed_is_named_and_nothing_is_written(checkout, steps, line, message):
    report = attempt(checkout, steps)

    assert report.status == "invalid"
    found = [(p["path"], p["line"]) for p in report["problems"] if message in p["message"]]
    assert found == [("flow.yaml", line)], report["error"]
    assert not (checkout.root / ".archon").exists()


def test_every_problem_is_reported_at_once(checkout):
    steps = make("a", "colour: red, next: x") + make("b")
    write(checkout.root, {"flow.yaml": flow(steps, "flow: {id: ../x}\npaths: {S: /s}\nsteps:\n")})

    done = checkout.archon("workflow", "import", "flow.yaml")

    assert done.code == 2
    assert re.findall(r"^flow.yaml:(\d)", done.err, re.MULTILINE) == ["1", "2", "2", "4", "4"]


@pytest.mark.parametrize("text", ["", "[]", "steps: 3", "name: a workflow\nnodes: []"])
def test_a_file_that_is_no_flow_is_refused(checkout, text):
    report = attempt(checkout, "", head=text)

    assert report.status == "invalid"
    assert report["problems"]


def test_a_workflow_is_replaced_only_with_force(checkout):
    write(checkout.root, {WRITTEN: "mine"})

    assert "--force" in attempt(checkout, ONE)["error"]
    assert (checkout.root / WRITTEN).read_text() == "mine"
    assert attempt(checkout, ONE, "--output", "x/y.yaml")["path"] == "x/y.yaml"
    assert attempt(checkout, ONE, "--force")["path"] == WRITTEN
    assert (checkout.root / WRITTEN).read_text() == (checkout.root / "x/y.yaml").read_text()
    assert checkout.archon("validate", "workflows", "notes").code == 0


def test_a_name_that_another_file_has_is_refused(checkout):
    checkout.add({".archon/workflows/old.yaml": "name: notes\ndescription: Old.\nnodes: []\n"})

    assert "old.yaml already has the name" in attempt(checkout, ONE)["error"]


def test_a_file_saved_on_windows_gives_the_same_workflow(checkout):
    steps = "- id: a\n  type: make\n  brief: |\n    One.\n    Two.\n"
    clean = imported(checkout, steps)
    write(checkout.root, {"flow.yaml": flow(steps).replace("\n", "\r\n").encode("utf-16")})

    assert checkout.json("import", "flow.yaml", "--force").status == "imported"
    assert yaml.safe_load((checkout.root / WRITTEN).read_text())["nodes"] == [clean["a"]]


def test_unreached_steps_are_pointed_out(checkout):
    report = attempt(checkout, make("a", "next: c") + make("b") + make("c"))

    [unreached] = (problem["message"] for problem in report["problems"])
    assert report.status == "imported"
    assert "nothing leads to the step `b`" in unreached
