import os
import pty

import pytest

from github_app.testing.model import say

GATE_THEN_ECHO = """
    - id: gate
      approval: {message: "Go on?", %s}
    - id: after
      depends_on: [gate]
      bash: echo "got=$gate.output" >> trace
"""


def test_a_gate_waits_and_is_answered_later_by_id(checkout):
    checkout.flow(GATE_THEN_ECHO % "capture_response: true")
    assert checkout.archon("workflow", "run", "flow", "--no-worktree").code == 3
    [listed] = checkout.json("runs")["runs"]
    assert (listed["status"], checkout.trace) == ("paused", [])

    run = checkout.json("approve", listed["run_id"][:6], "ship", "it")

    assert (run.status, checkout.trace) == ("completed", ["got=ship it"])
    assert checkout.json("approve", run.id).status == "invalid"


def test_rejecting_a_plain_gate_cancels_for_good(checkout):
    run = checkout.json("reject", checkout.run(GATE_THEN_ECHO % "").id, "no")

    assert (run.status, checkout.trace) == ("cancelled", [])
    assert checkout.json("resume", run.id).status == "invalid"


def test_own_decisions_complete_the_gate_and_others_are_refused(checkout):
    run = checkout.run(GATE_THEN_ECHO % "decisions: [{id: approve}, {id: revise, label: Again}]")
    assert list(run["ways_out"]) == ["approve", "reject", "revise", "cancel"]
    assert "It takes: approve" in checkout.json("respond", run.id, "maybe")["error"]

    checkout.json("respond", run.id, "Revise", "shorter")

    assert checkout.trace == ['got={"decision":"revise","text":"shorter"}']


def test_resume_does_not_answer_a_gate(checkout):
    run = checkout.run(GATE_THEN_ECHO % "")

    assert (checkout.json("resume", run.id).status, checkout.trace) == ("paused", [])


def test_a_gate_is_answered_at_the_prompt(checkout):
    checkout.flow(GATE_THEN_ECHO % "capture_response: true")
    ours, theirs = pty.openpty()
    process = checkout.spawn("workflow", "run", "flow", "--no-worktree", stdin=theirs)
    os.write(ours, b"APPROVE\nfrom the prompt\n")

    process.communicate()

    assert (process.returncode, checkout.trace) == (0, ["got=from the prompt"])


def test_a_session_survives_a_gate_and_carries_the_revision(checkout, model):
    model.script = [say("Plan A"), say("Plan B"), say("Built")]
    run = checkout.run("""
        - {id: plan, prompt: Make a plan}
        - id: gate
          depends_on: [plan]
          approval:
            message: "Review: $plan.output"
            on_reject: {prompt: "Revise for: $REJECTION_REASON"}
        - {id: build, depends_on: [gate], prompt: Implement as planned}
    """)

    revised = checkout.json("reject", run.id, "too big")
    finished = checkout.json("approve", run.id)

    _, reviser, builder = model.requests
    assert "Plan A" in reviser.text and reviser.prompt == "Revise for: too big"
    assert "Plan B" in revised["wait"]["message"]
    assert "Plan B" in builder.text and builder.prompt == "Implement as planned"
    assert finished.status == "completed"


def test_the_last_allowed_rejection_cancels_a_revising_gate(checkout, model):
    model.script = [say("Revised")]
    run = checkout.run(GATE_THEN_ECHO % "on_reject: {prompt: Revise, max_attempts: 2}")

    statuses = [checkout.json("reject", run.id).status for _ in range(2)]

    assert (statuses, len(model.requests)) == (["paused", "cancelled"], 1)


def test_back_to_voids_what_depends_on_the_node_then_seizes_then_takes_guidance(checkout):
    run = checkout.run("""
        - {id: early, bash: echo early >> trace}
        - id: make
          depends_on: [early]
          bash: echo "make $(tail -n 1 <<< "$REJECTION_REASON")" >> trace
        - {id: test, depends_on: [make], bash: echo test >> trace}
        - id: gate
          depends_on: [test]
          approval: {message: OK?, on_reject: {back_to: make, max_attempts: 2}}
    """)

    assert checkout.json("reject", run.id, "one").status == "paused"
    seized = checkout.json("reject", run.id, "two")
    assert (seized.status, seized["wait"]["code"]) == ("seized", "verification_failed")
    assert checkout.json("approve", run.id).status == "invalid"
    assert checkout.json("retry", run.id).status == "paused"
    assert checkout.json("approve", run.id).status == "completed"
    assert checkout.trace == ["early", "make ", "test", "make one", "test", "make two", "test"]


def test_a_gate_in_a_loop_group_gates_each_iteration(checkout):
    run = checkout.run("""
        - id: group
          loop_group:
            max_iterations: 3
            until: stop
            nodes:
              - {id: work, bash: echo work >> trace}
              - {id: gate, depends_on: [work], approval: {message: More?, capture_response: true}}
    """)
    assert (run.status, checkout.trace) == ("paused", ["work"])

    assert checkout.json("approve", run.id, "more")["wait"]["path"] == "group[2]/gate"
    assert checkout.json("approve", run.id, "stop").status == "completed"
    assert checkout.trace == ["work", "work"]


def test_a_gate_in_a_child_run_gates_its_parent(checkout):
    checkout.flow(GATE_THEN_ECHO % "", name="kid")
    run = checkout.run("""
        - {id: call, workflow: kid}
        - {id: last, depends_on: [call], bash: echo last >> trace}
    """)
    assert (run["wait"]["path"], checkout.trace) == ("call/gate", [])

    assert checkout.json("approve", run.id).status == "completed"
    assert checkout.trace == ["got=", "last"]


def test_two_gates_in_one_layer_are_asked_one_at_a_time(checkout):
    run = checkout.run("""
        - {id: a, approval: {message: A?}}
        - {id: b, approval: {message: B?}}
        - {id: slow, bash: sleep 0.2; echo slow >> trace}
    """)
    assert (run["wait"]["message"], checkout.trace) == ("A?", ["slow"])

    assert checkout.json("approve", run.id)["wait"]["message"] == "B?"
    assert (checkout.json("approve", run.id).status, checkout.trace) == ("completed", ["slow"])


def test_what_was_approved_is_what_is_used(checkout):
    run = checkout.run("""
        - {id: read, always_run: true, bash: cat README.md}
        - {id: gate, depends_on: [read], approval: {message: "Publish $read.output"}}
        - {id: use, depends_on: [gate], bash: echo $read.output}
    """)
    (checkout.root / "README.md").write_text("Something else.\n")

    assert checkout.json("approve", run.id)["result"] == "A project."


def test_an_approval_does_not_hold_for_a_message_that_has_changed(checkout):
    run = checkout.run("""
        - {id: read, always_run: true, bash: cat README.md}
        - {id: copy, depends_on: [read], bash: echo $read.output}
        - {id: gate, depends_on: [copy], approval: {message: "Publish $copy.output"}}
    """)
    (checkout.root / "README.md").write_text("Something else.\n")

    again = checkout.json("approve", run.id)

    assert again["wait"]["message"] == "Publish Something else."
    assert "asks again" in again["notices"][0]
    assert checkout.json("approve", run.id).status == "completed"


def test_a_gate_that_quotes_nothing_shows_what_the_agent_said(checkout, model):
    model.script = [say("Which colour?")]

    run = checkout.run("""
        - {id: ask, prompt: Ask me}
        - {id: gate, depends_on: [ask], approval: {message: Answer the question above.}}
    """)

    assert run["wait"]["message"].index("Which colour?") < run["wait"]["message"].index("Answer")


@pytest.mark.parametrize("name", ["cancel", "resume", "retry", "answer"])
def test_a_decision_may_have_the_name_of_a_verb(checkout, name):
    nodes = GATE_THEN_ECHO % f"decisions: [{{id: approve}}, {{id: {name}}}]"

    assert checkout.json("respond", checkout.run(nodes).id, name).status == "completed"
    assert checkout.json("abandon", checkout.run(nodes).id).status == "cancelled"
    assert checkout.trace == [f'got={{"decision":"{name}","text":""}}']
