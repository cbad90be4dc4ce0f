import json
import os
import subprocess

import pytest

from tests.support import ARCHON, git, write

BRANCHING = """
    - {id: scan, bash: echo scan >> trace}
    - {id: fix, depends_on: [scan], when: "$scan.output == 'bug'", prompt: Fix $ARGUMENTS}
    - {id: loud, depends_on: [scan], when: "$INPUTS.mode == 'loud'", bash: echo loud}
    - {id: gate, depends_on: [fix], approval: {message: OK?}}
"""
INPUTS = "{mode: {default: quiet}}"


def test_list_has_bundled_home_and_repository_workflows(checkout, own_home):
    checkout.flow(BRANCHING)
    write(own_home, {".archon/workflows/m.yaml": "name: mine\ndescription: d\nnodes: []\n"})

    names = [entry["name"] for entry in checkout.json("list")["workflows"]]

    assert {"flow", "implement", "mine"} <= set(names)
    assert "A test." in checkout.archon("workflow", "list").out


def test_validate_reports_every_error_with_its_place(checkout):
    assert checkout.archon("validate", "workflows").code == 0
    checkout.flow("- {id: a, bash: x, depends-on: [b]}\n- {id: b, bash: $nope.output}")

    done = checkout.archon("validate", "workflows")

    assert done.code == 2
    assert "flow.yaml:4" in done.out and "flow.yaml:5" in done.out and "`depends_on`" in done.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "flwo"], "flow"),
        (["run", "flow", "--input", "moed=1"], "mode"),
        (["run", "flow", "--input", "mode"], "NAME=VALUE"),
        (["get", "123"], "no run"),
        (["run"], "NAME"),
    ],
)
def test_an_invalid_request_exits_with_2_and_one_json_object(checkout, arguments, cause):
    checkout.flow(BRANCHING, inputs=INPUTS)

    done = checkout.archon("workflow", *arguments, "--json")

    answer = json.loads(done.out)
    assert (done.code, answer["status"]) == (2, "invalid")
    assert cause in answer["error"]


def test_runs_are_listed_newest_first_and_status_shows_the_unfinished(checkout):
    first = checkout.run("- {id: a, bash: 'true'}")
    second = checkout.run("- {id: a, approval: {message: OK?}}")

    assert [run["run_id"] for run in checkout.json("runs")["runs"]] == [second.id, first.id]
    assert [run["run_id"] for run in checkout.json("status")["runs"]] == [second.id]
    shown = checkout.archon("workflow", "get", second.id)
    assert shown.code == 3 and f"archon workflow approve {second.id}" in shown.out


def test_a_dry_run_runs_nothing(checkout):
    checkout.flow(BRANCHING, inputs=INPUTS)

    run = checkout.json("run", "flow", "--dry-run", "--no-worktree")

    forecast = {node["id"]: node["runs"] for node in run["nodes"]}
    assert forecast == {"scan": True, "fix": None, "loud": False, "gate": None}
    assert (checkout.trace, checkout.json("runs")["runs"]) == ([], [])


def test_graph_as_text_and_as_mermaid(checkout):
    checkout.flow(BRANCHING, inputs=INPUTS)

    text = checkout.archon("workflow", "graph", "flow").out
    mermaid = checkout.archon("workflow", "graph", "implement", "--format", "mermaid").out

    assert "3. gate  (approval; after fix)" in text
    assert mermaid.startswith("flowchart TD") and 'n4 -. "rejected" .-> n2' in mermaid


def test_bash_completes_workflow_names(checkout):
    checkout.flow(BRANCHING, inputs=INPUTS)
    words = {"COMP_WORDS": "archon workflow run fl", "COMP_CWORD": "3"}
    env = {**os.environ, **words, "_ARCHON_COMPLETE": "bash_complete"}

    assert subprocess.check_output(ARCHON, env=env, text=True) == "plain,flow\n"
    assert "_ARCHON_COMPLETE" in checkout.archon("completion", "bash").out


def test_settings_come_from_an_env_file_as_people_save_it(checkout, tmp_path):
    write(tmp_path, {"settings": "\ufeffARCHON_MAX_BUDGET_USD=3\r\nARCHON_APP_ID=\r\n"})
    checkout.add({".env": "ARCHON_MAX_BUDGET_USD=1\n"})

    assert checkout.run("- {id: a, bash: 'true'}")["budget_usd"] == 20
    assert checkout.json("run", "flow", "--env-file", str(tmp_path / "settings"))["budget_usd"] == 3


def test_serve_names_the_settings_that_it_lacks(checkout):
    done = checkout.archon("serve")

    assert done.code == 2 and "ARCHON_APP_ID" in done.err


def test_output_cannot_drive_the_terminal(checkout):
    checkout.flow(r"""- {id: a, bash: "printf '\\033]0;x\\007a' | tee /dev/stderr"}""")

    done = checkout.archon("workflow", "run", "flow")

    assert done.code == 0 and "\x1b" not in done.out + done.err


CASES = """
- name: a bug is fixed
  workflow: flow
  message: the crash
  nodes:
    scan: {output: bug}
    fix: {output: Fixed.}
  answers: [approve]
  expect:
    nodes: {fix: completed, loud: skipped}
    outputs: {fix: Fixed.}
    prompts: {fix: Fix the crash}
- name: nothing to fix
  workflow: flow
  inputs: {mode: loud}
  expect:
    outputs: {loud: %s}
"""


def test_workflow_test_plays_cases_and_leaves_nothing_behind(checkout):
    checkout.flow(BRANCHING, inputs=INPUTS)
    write(checkout.root, {".archon/tests/flow.yaml": CASES % "loud"})

    done = checkout.archon("workflow", "test")

    assert (done.code, done.out.splitlines()[-1]) == (0, "2 passed, 0 failed")
    assert (checkout.trace, checkout.json("runs")["runs"]) == ([], [])
    assert git(checkout.root, "branch") == "* main"


@pytest.mark.parametrize(
    ("cases", "code", "said"),
    [
        (CASES % "quiet", 1, 'is "loud", not "quiet"'),
        ("{workflow: flow, nodes: {scan: {output: bug}}}", 1, "needs an agent"),
        ("{workflow: flow, nodes: {scna: {output: x}}}", 1, "no such node"),
        ("{workflow: flow, answers: [approve]}", 1, "does not apply"),
        ("{workflow: flow, expect: {stauts: failed}}", 2, "flow.yaml:1"),
    ],
)
def test_workflow_test_says_what_differs(checkout, cases, code, said):
    checkout.flow(BRANCHING, inputs=INPUTS)
    write(checkout.root, {".archon/tests/flow.yaml": cases})

    done = checkout.archon("workflow", "test", "flow")

    assert done.code == code and said in done.out + done.err
