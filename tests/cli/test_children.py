import json

from tests.support import git

FAN = """
    - {id: list, always_run: true, bash: cat items}
    - id: fan
      depends_on: [list]
      workflow: each
      fan_out: {items: $list.output, join: %s, max_parallel: 2}
"""
EACH = """
    - id: x
      bash: echo "$ARGUMENTS" >> trace; [ "$ARGUMENTS" != bad ] && echo "did $ARGUMENTS"
"""


def fan_out(checkout, items, join):
    checkout.add({"items": json.dumps(items)})
    checkout.flow(EACH, name="each", mutates_checkout="false")
    return checkout.run(FAN % join)


def test_a_child_has_its_own_id_artifacts_and_typed_inputs(checkout):
    checkout.flow(
        """
        - {id: answer, bash: 'echo "$WORKFLOW_ID $(ls "$ARTIFACTS_DIR") $INPUTS_N $INPUTS_D"'}
        - {id: other, depends_on: [answer], bash: echo not this}
        """,
        name="kid",
        inputs="{n: {required: true}, d: {default: [1]}}",
        returns="answer",
    )

    run = checkout.run("""
        - {id: a, bash: 'touch "$ARTIFACTS_DIR/parents"; echo ''{"n": 7}'''}
        - {id: call, depends_on: [a], workflow: kid, with: {n: $a.output.n}}
    """)

    child_id, rest = run["result"].split(" ", 1)
    assert (child_id != run.id, rest) == (True, " 7 [1]")
    assert checkout.json("get", child_id).id == run.id


def test_a_cancelled_child_fails_only_its_node(checkout):
    checkout.flow("- {id: stop, cancel: not today}", name="kid")

    run = checkout.run("""
        - {id: call, workflow: kid}
        - {id: after, depends_on: [call], trigger_rule: all_done, bash: echo after >> trace}
    """)

    assert (run.status, checkout.trace) == ("failed", ["after"])
    assert "not today" in run["summary"]


def test_a_resumed_fan_out_matches_children_by_item(checkout):
    run = fan_out(checkout, ["a", "bad", "c"], "all_success")
    assert run.status == "failed"
    (checkout.root / "items").write_text('["a", "b", "changed"]')

    resumed = checkout.json("resume", run.id)

    assert json.loads(resumed["result"]) == ["did a", "did b", "did changed"]


def test_a_resumed_fan_out_reruns_only_the_children_that_failed(checkout):
    run = fan_out(checkout, ["a", "bad", "c"], "all_success")

    checkout.json("resume", run.id)

    assert sorted(checkout.trace) == ["a", "bad", "bad", "c"]


def test_a_fan_out_in_which_every_child_fails_fails(checkout):
    assert fan_out(checkout, ["bad", "bad"], "all_done").status == "failed"


def test_children_with_their_own_worktrees_leave_a_branch_each(checkout):
    checkout.flow("- {id: x, bash: 'cat shared; echo $ARGUMENTS > mine'}", name="each")
    checkout.flow("""
        - {id: before, bash: echo from the parent > shared}
        - id: fan
          depends_on: [before]
          workflow: each
          isolation: worktree
          fan_out: {items: '["a", "b"]'}
    """)

    run = checkout.json("run", "flow")

    assert json.loads(run["result"]) == ["from the parent"] * 2
    branches = git(checkout.root, "branch", "--format=%(refname:short)", "-l", f"archon/{run.id}.*")
    assert sorted(git(checkout.root, "show", f"{b}:mine") for b in branches.split()) == ["a", "b"]
    assert "mine" not in git(checkout.root, "ls-tree", run["branch"])
