import pytest

from engine.nodes.until import is_signalled
from github_app.testing.model import say


def loop(**keys):
    settings = ", ".join(f"{key}: {value}" for key, value in keys.items())
    return f"- id: work\n  loop: {{{settings}}}\n"


@pytest.mark.parametrize(
    ("reply", "done"),
    [
        ("<promise> done </promise> and more", True),
        ("text\n  DONE  \nmore", True),
        ("All tests pass. DONE!", True),
        ("It could not be simpler, DONE", True),
        ("I didn't find any more work \u2014 DONE", True),
        ("I am not DONE", False),
        ("It isn't yet DONE.", False),
        ("UNDONE", False),
        ("half-DONE", False),
        ("DONE with step one of two", False),
        ("done", False),
    ],
)
def test_signals(reply, done):
    assert is_signalled(reply, "DONE") is done


@pytest.mark.parametrize("fresh", [False, True])
def test_a_loop_repeats_until_its_signal(checkout, model, fresh):
    model.script = [say("first"), say("second <promise>DONE</promise>")]
    keys = {"prompt": "'after [$LOOP_PREV_OUTPUT]'", "until": "DONE", "max_iterations": 5}

    run = checkout.run(loop(**keys, fresh_context=str(fresh).lower()))

    assert run["result"] == "second"
    assert [request.prompt for request in model.requests] == ["after []", "after [first]"]
    assert len(model.requests[1].body["messages"]) == (1 if fresh else 3)


def test_running_out_of_iterations_fails_and_a_resume_allows_as_many_again(checkout, model):
    model.script = [say("a"), say("b"), say("c"), say("DONE")]
    run = checkout.run(loop(prompt="Go", until="DONE", max_iterations=2))
    assert (run.status, len(model.requests)) == ("failed", 2)

    assert checkout.json("resume", run.id).status == "completed"


def test_until_bash_and_until_field(checkout, model):
    model.script = [say("x"), say("y"), say('{"ok": false}'), say('{"ok": true}')]

    run = checkout.run("""
        - id: one
          loop:
            prompt: Go
            max_iterations: 5
            until_bash: echo "[$LOOP_PREV_OUTPUT]" >> trace; [ $(wc -l < trace) = 2 ]
        - id: two
          depends_on: [one]
          output_format: {type: object, properties: {ok: {type: boolean}}, required: [ok]}
          loop: {prompt: Go, max_iterations: 5, until_field: ok}
    """)

    assert (run["result"], checkout.trace) == ('{"ok":true}', ["[]", "[x]"])


def test_a_loops_tool_limits_are_enforced(checkout, model):
    model.script = [say("DONE")]

    checkout.run(loop(prompt="Go", until="DONE", max_iterations=1) + "  allowed_tools: [Read]\n")

    assert model.requests[0].tools == ["Read"]


def test_an_interactive_loop_takes_feedback_between_iterations(checkout, model):
    model.script = [say("draft DONE"), say("better"), say("best DONE")]
    keys = {"until": "DONE", "max_iterations": 5, "interactive": "true", "gate_message": "Well?"}
    run = checkout.run(loop(prompt="'Go [$LOOP_USER_INPUT]'", **keys))
    assert "condition is met" in run["wait"]["message"] and "draft" in run["wait"]["message"]

    assert checkout.json("approve", run.id, "shorter").status == "paused"
    assert checkout.json("approve", run.id).status == "completed"

    prompts = [request.prompt for request in model.requests]
    assert prompts == ["Go []", "Go [shorter]", "Go [Approved]"]


def test_groups_nest_and_read_outer_nodes(checkout):
    run = checkout.run("""
        - {id: top, bash: echo T}
        - id: outer
          depends_on: [top]
          loop_group:
            max_iterations: 2
            until: "2"
            nodes:
              - {id: lap, bash: echo >> laps; wc -l < laps}
              - id: inner
                depends_on: [lap]
                loop_group:
                  max_iterations: 1
                  until_bash: "true"
                  nodes:
                    - id: leaf
                      bash: echo "$top.output$lap.output" >> trace; echo $lap.output
    """)

    assert (run.status, checkout.trace) == ("completed", ["T1", "T2"])


def test_a_cancel_inside_a_group_cancels_the_run(checkout):
    run = checkout.run("""
        - id: group
          loop_group: {max_iterations: 3, until: NEVER, nodes: [{id: stop, cancel: enough}]}
        - {id: after, depends_on: [group], trigger_rule: all_done, bash: echo after >> trace}
    """)

    assert (run.status, run["summary"], checkout.trace) == ("cancelled", "enough", [])
