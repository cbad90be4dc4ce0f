import os
import signal
import threading

import pytest

from github_app.testing.app import wait_until
from github_app.testing.model import call, say
from tests.support import processes_with

SLOW = """
    - {id: first, bash: echo first >> trace}
    - id: slow
      depends_on: [first]
      bash: echo slow >> trace; [ -e go ] || sleep %s
      %s
    - {id: last, depends_on: [slow], bash: echo last >> trace}
"""


@pytest.fixture
def nap():
    """A length of sleep by which this test's processes can be told from others."""
    return f"600.{os.getpid()}"


def start_slow(checkout, nap, extra=""):
    checkout.flow(SLOW % (nap, extra))
    process = checkout.spawn("workflow", "run", "flow", "--no-worktree")
    wait_until(lambda: f"sleep {nap} " in processes_with(nap))
    (checkout.root / "go").touch()
    return process, checkout.json("runs")["runs"][0]["run_id"]


def test_resume_skips_what_completed_however_often(checkout):
    run = checkout.run("""
        - {id: a, bash: echo a >> trace}
        - {id: b, depends_on: [a], bash: 'echo b >> trace; [ $(grep -c b trace) = 4 ]'}
        - {id: c, depends_on: [b], bash: echo c >> trace}
    """)

    statuses = [checkout.json("resume", run.id).status for _ in range(3)]

    assert statuses == ["failed", "failed", "completed"]
    assert checkout.trace == list("abbbbc")


def test_resume_inside_a_loop_starts_at_the_node_that_failed(checkout):
    run = checkout.run("""
        - id: group
          loop_group:
            max_iterations: 5
            until: "3"
            nodes:
              - {id: count, bash: echo tick >> trace; grep -c tick trace}
              - id: risky
                depends_on: [count]
                bash: '[ $count.output != 2 ] || [ -e go ] && echo $count.output'
    """)
    assert run.statuses["group[2]/risky"] == "failed"
    (checkout.root / "go").touch()

    assert checkout.json("resume", run.id)["result"] == "3"
    assert checkout.trace == ["tick"] * 3


def test_always_run_reruns_and_only_a_changed_output_reruns_its_dependents(checkout):
    run = checkout.run("""
        - {id: same, always_run: true, bash: echo same >> trace}
        - {id: differs, always_run: true, bash: echo differs >> trace; grep -c differs trace}
        - {id: kept, depends_on: [same], bash: echo kept >> trace}
        - {id: redone, depends_on: [differs], bash: echo redone >> trace}
        - {id: end, depends_on: [kept, redone], bash: '[ -e go ]'}
    """)
    (checkout.root / "go").touch()

    assert checkout.json("resume", run.id).status == "completed"
    assert sorted(checkout.trace) == ["differs"] * 2 + ["kept"] + ["redone"] * 2 + ["same"] * 2


def test_answering_a_gate_does_not_repeat_a_failed_command(checkout):
    run = checkout.run("""
        - {id: bad, bash: echo bad >> trace; false}
        - {id: gate, depends_on: [bad], trigger_rule: all_done, approval: {message: OK?}}
    """)

    assert (checkout.json("approve", run.id).status, checkout.trace) == ("failed", ["bad"])


def test_a_resume_runs_the_files_as_they_were_at_the_start(checkout):
    run = checkout.run("- {id: a, bash: '[ -e go ] && echo old >> trace'}")
    checkout.flow("- {id: a, bash: echo new >> trace}")
    (checkout.root / "go").touch()

    assert (checkout.json("resume", run.id).status, checkout.trace) == ("completed", ["old"])


def test_ctrl_c_ends_the_processes_and_leaves_a_resumable_run(checkout, nap):
    process, run_id = start_slow(checkout, nap)

    os.killpg(process.pid, signal.SIGINT)
    process.communicate()

    assert (process.returncode, processes_with(nap)) == (3, [])
    assert checkout.json("get", run_id)["wait"]["code"] == "interrupted"
    assert checkout.json("resume", run_id).status == "completed"
    assert checkout.trace == ["first", "slow", "slow", "last"]


@pytest.mark.parametrize(("verb", "times"), [("retry", 2), ("accept", 1)])
def test_a_command_cut_off_by_a_crash_waits_for_a_person(checkout, nap, verb, times):
    process, run_id = start_slow(checkout, nap)
    process.kill()
    process.communicate()
    wait_until(lambda: not processes_with(nap))

    halted = checkout.json("resume", run_id)
    assert (halted.status, halted["wait"]["path"]) == ("blocked", "slow")
    finished = checkout.json(verb, run_id)

    assert checkout.trace == ["first", *["slow"] * times, "last"]
    assert finished.statuses["slow"] == ("overridden" if verb == "accept" else "completed")


def test_a_command_with_retry_runs_again_after_a_crash(checkout, nap):
    process, run_id = start_slow(checkout, nap, "retry: {max_attempts: 1}")
    process.kill()
    process.communicate()

    assert checkout.json("resume", run_id).status == "completed"


def test_a_living_run_is_not_taken_over_but_can_be_abandoned(checkout, nap):
    process, run_id = start_slow(checkout, nap)

    assert "another process" in checkout.json("resume", run_id)["error"]
    assert "still working" in checkout.json("run", "flow", "--no-worktree")["error"]
    assert checkout.json("abandon", run_id).status == "cancelled"

    process.communicate()
    assert (process.returncode, processes_with(nap), checkout.trace) == (1, [], ["first", "slow"])


def test_an_agent_goes_on_from_its_last_recorded_turn(checkout, model):
    asked, killed = threading.Event(), threading.Event()

    def script(request):
        if request.turn == 0:
            return call("Bash", command="echo once >> trace")
        asked.set()
        killed.wait()
        return say("Finished")

    model.script = script
    checkout.flow("- {id: work, prompt: Do it}")
    process = checkout.spawn("workflow", "run", "flow", "--no-worktree")
    asked.wait()
    process.kill()
    process.communicate()
    killed.set()

    run = checkout.json("resume", checkout.json("runs")["runs"][0]["run_id"])

    assert (run["result"], checkout.trace) == ("Finished", ["once"])
    assert [request.turn for request in model.requests] == [0, 1, 1]
