import pytest

from github_app.reporting import reporter
from github_app.testing.app import wait_until
from tests.app.reporting import latest, pull_with, states
from tests.support import workflow

OWN = "archon / flow"
AUTOMATIC = {"on": "pull_request", "mutates_checkout": "false"}
GATED = """
- {id: gate, approval: {message: Go on.}}
- {id: tests, depends_on: [gate], bash: COMMAND, check: true}
"""


def buttons(check):
    return [action["identifier"].partition(":")[0] for action in check.actions]


def automatic(app, nodes, files=None):
    pull = pull_with(app, nodes, files, **AUTOMATIC)
    app.settle()
    return pull


def test_a_run_shows_its_check_at_once_and_a_cancel_settles_every_check(app):
    pull = pull_with(app, "- {id: tests, bash: sleep 600, check: true}", **AUTOMATIC)
    wait_until(lambda: states(app, pull.head_sha) == {OWN: "in_progress"})

    app.say("/archon cancel", pull)

    assert states(app, pull.head_sha) == {OWN: "cancelled", "tests": "cancelled"}
    assert buttons(latest(app, pull.head_sha)[OWN]) == []


def test_a_run_that_has_to_wait_for_its_turn_shows_as_queued(app):
    app.with_flow("- {id: work, bash: sleep 600}")
    for _ in range(8):
        app.repo.open_issue("Another").comment("/archon flow")
    wait_until(lambda: app.statuses == ["running"] * 8)
    app.repo.commit({"change.txt": "1\n"}, branch="change")
    pull = app.repo.open_pull("change", "A change")

    pull.comment("/archon flow")

    wait_until(lambda: states(app, pull.head_sha) == {OWN: "queued"})
    assert "is queued" in app.replies(pull)[0]


def test_an_answered_gate_leaves_no_stale_conclusion_or_button(app, monkeypatch):
    monkeypatch.setattr(reporter, "PROGRESS_INTERVAL", 1)
    pull = automatic(app, GATED.replace("COMMAND", "sleep 600"))
    waiting = latest(app, pull.head_sha)[OWN]
    assert states(app, pull.head_sha) == {OWN: "action_required", "tests": "action_required"}
    assert buttons(waiting) == ["approve", "reject", "cancel"]

    pull.comment("/archon approve")

    wait_until(lambda: states(app, pull.head_sha) == {OWN: "in_progress", "tests": "in_progress"})
    wait_until(lambda: "/archon approve" not in app.replies(pull)[0])
    assert buttons(waiting) == []


def test_a_retried_failure_gives_way_to_the_new_result(app):
    flaky = 'test -e "$ARTIFACTS_DIR/seen" || { touch "$ARTIFACTS_DIR/seen"; exit 1; }'
    pull = automatic(app, f"- {{id: tests, bash: '{flaky}', check: true}}")
    assert states(app, pull.head_sha) == {OWN: "failure", "tests": "failure"}
    assert buttons(latest(app, pull.head_sha)[OWN]) == ["retry", "cancel"]

    app.say("/archon retry", pull)

    assert states(app, pull.head_sha) == {OWN: "success", "tests": "success"}
    assert not any(check.actions for check in app.repo.check_runs)


@pytest.mark.parametrize(
    ("first", "second", "own", "promised"),
    [
        ("echo no", "when: \"$a.output == 'yes'\", check: tests", "success", "skipped"),
        (
            "echo no",
            "gates: [{bash: 'false', when: \"$a.output == 'yes'\", check: tests}]",
            "success",
            "skipped",
        ),
        ("exit 1", "check: tests", "failure", "failure"),
    ],
)
def test_a_promised_check_passes_only_if_it_was_skipped(app, first, second, own, promised):
    nodes = f"- {{id: a, bash: {first}}}\n- {{id: b, depends_on: [a], bash: 'true', {second}}}"

    pull = automatic(app, nodes)

    assert states(app, pull.head_sha) == {OWN: own, "tests": promised}


def test_a_skip_does_not_hide_another_workflows_failure(app):
    other = workflow("- {id: tests, bash: 'false', check: true}", "other", **AUTOMATIC)
    nodes = """
    - {id: gate, approval: {message: Go on.}}
    - {id: a, depends_on: [gate], bash: echo no}
    - {id: b, depends_on: [a], bash: 'true', when: "$a.output == 'yes'", check: tests}
    """
    pull = automatic(app, nodes, {".archon/workflows/other.yaml": other})

    app.say("/archon approve", pull)

    assert states(app, pull.head_sha)[OWN] == "success"
    assert states(app, pull.head_sha)["tests"] == "failure"


def test_a_crash_and_its_override_pass_no_check(world, serve):
    server = serve()
    pull = pull_with(world, "- {id: tests, bash: sleep 600, check: true}", **AUTOMATIC)
    wait_until(lambda: world.query("SELECT 1 FROM events WHERE type = 'NodeStarted'"))
    server.kill()
    server.wait()
    serve()
    world.settle()
    assert states(world, pull.head_sha) == {OWN: "action_required", "tests": "action_required"}
    assert buttons(latest(world, pull.head_sha)[OWN]) == ["retry", "accept", "cancel"]

    world.say("/archon accept", pull)

    assert world.statuses == ["completed"]
    assert states(world, pull.head_sha) == {OWN: "failure", "tests": "failure"}


def test_a_superseded_run_settles_its_checks(app):
    slow = "- {id: tests, bash: test -e quick || sleep 600, check: true}"
    pull = pull_with(app, slow, **AUTOMATIC)
    old = pull.head_sha
    wait_until(lambda: states(app, old) == {OWN: "in_progress"})

    pull.push({"quick": ""})
    app.settle()

    assert states(app, old) == {OWN: "cancelled", "tests": "cancelled"}
    assert states(app, pull.head_sha) == {OWN: "success", "tests": "success"}
    [comment] = app.replies(pull)
    assert "completed" in comment and pull.head_sha in comment
