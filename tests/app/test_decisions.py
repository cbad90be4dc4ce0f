import threading

import pytest

from github_app.testing.app import wait_until
from github_app.testing.model import is_review, say
from tests.support import workflow

RIGHT = "echo 42 > answer.txt"
TWO_GATES = """
    - {id: first, approval: {message: First?}}
    - {id: second, depends_on: [first], approval: {message: Second?}}
"""
APPROVALS = {
    "comment on the pull request": lambda app, pull: pull.comment("/archon approve"),
    "comment on the issue": lambda app, pull: app.issue.comment("  /ARCHON   Approve \r\n"),
    "review body": lambda app, pull: pull.review("commented", "/archon approve\r\n\r\nNice."),
    "inline comment": lambda app, pull: pull.review_comment("answer.txt", 1, "/archon approve"),
}


@pytest.mark.parametrize("way", APPROVALS)
def test_each_way_of_approving(app, way):
    pull = app.implement()

    APPROVALS[way](app, pull)
    app.settle()

    assert (pull.draft, app.statuses) == (False, ["completed"])


def test_only_a_writer_decides(app):
    pull = app.implement()
    app.repo.grant("triager", "triage")

    app.review("approved", user="stranger")
    app.say("/archon approve", pull, user="triager")
    app.say("/archon cancel", user="stranger")
    app.review("commented", "Looks fine to me")

    assert (pull.draft, app.statuses) == (True, ["paused"])
    assert "write access" in app.replies(pull)[-2]


def test_a_review_that_both_approves_and_rejects_counts_as_neither(app):
    pull = app.implement()

    app.review("changes_requested", "/archon approve")

    assert app.statuses == ["paused"] and "neither" in app.replies(pull)[-1]


def test_on_an_issue_comments_work_the_gate(app):
    app.model.script = [say("A smaller plan")]
    app.with_flow(
        "- {id: gate, approval: {message: Begin?, on_reject: {prompt: $REJECTION_REASON}}}"
    )
    app.say("/archon flow")
    assert "Begin?" in app.replies()[-1]

    app.say("/archon reject too big")
    assert "A smaller plan" in app.replies()[-1] and app.model.requests[0].prompt.startswith(
        "too big"
    )

    assert app.say("/archon approve").reactions == ["+1"]
    assert app.statuses == ["completed"]


def test_a_gates_own_decision_is_a_command(app):
    app.with_flow("""
        - {id: gate, approval: {message: Well?, decisions: [{id: approve}, {id: defer}]}}
        - {id: tell, depends_on: [gate], bash: echo "$gate.output.decision until $gate.output.text"}
    """)
    app.say("/archon flow")

    app.say("/archon defer spring")

    assert "defer until spring" in app.status_comment


def test_a_decision_counts_once(app):
    app.with_flow(TWO_GATES)
    app.say("/archon flow")
    approval = app.say("/archon approve")

    app.github.redeliver(approval.delivery)
    app.settle()

    assert app.statuses == ["paused"] and "Second?" in app.replies()[-1]


def test_a_decision_made_before_the_gate_was_announced_does_not_count(app):
    app.with_flow(TWO_GATES)
    app.say("/archon flow")
    app.github.webhook_url, url = None, app.github.webhook_url
    early = app.issue.comment("/archon approve")  # its delivery is late
    app.github.webhook_url = url
    app.say("/archon approve")

    app.github.redeliver(early.delivery)
    app.settle()

    assert app.statuses == ["paused"] and "written before" in app.replies()[-1]


def test_a_review_during_the_work_is_answered_and_does_not_count(app):
    pull = app.implement(RIGHT, "touch extra")
    script, release = app.model.script, threading.Event()
    app.model.script = lambda request: release.wait() and script(request)
    pull.review("changes_requested", "More")
    wait_until(lambda: app.statuses == ["running"])

    pull.review("approved")
    wait_until(lambda: "did not count" in app.replies(pull)[-1])
    release.set()
    app.settle()

    assert (app.statuses, pull.draft) == (["paused"], True)


def test_an_approval_of_an_older_commit_does_not_count(app):
    pull = app.implement(RIGHT, "touch extra")
    old = pull.head_sha
    app.review("changes_requested", "More")

    app.review("approved", commit=old)

    assert app.statuses == ["paused"] and old[:7] in app.replies(pull)[-1]


def test_a_persons_push_is_kept_retested_and_asked_about_again(app):
    pull = app.implement()
    asked = app.prompts
    theirs = app.repo.commit({"theirs.txt": "x"}, branch=pull.head_ref)

    app.review("approved")

    assert (app.statuses, pull.draft, pull.head_sha) == (["paused"], True, theirs)
    assert ("tests", "success") in app.checks(theirs) and app.prompts == asked
    app.review("approved")
    assert (app.statuses, pull.draft) == (["completed"], False)


def test_a_persons_push_that_breaks_the_tests_is_repaired_on_top(app):
    pull = app.implement()
    theirs = app.repo.commit({"answer.txt": "1\n"}, branch=pull.head_ref)

    app.say("/archon approve", pull)

    assert app.repo.git.text("rev-parse", f"{pull.head_sha}^") == theirs
    assert ("tests", "failure") in app.checks(theirs)
    assert ("tests", "success") in app.checks(pull.head_sha)


@pytest.mark.parametrize(("file", "status"), [("theirs.txt", "paused"), ("extra", "blocked")])
def test_a_push_during_the_work_is_merged_or_halts_but_is_never_overwritten(app, file, status):
    pull = app.implement(RIGHT, "echo ours > extra")
    script = app.model.script

    def pushing(request):
        if request.turn == 0 and not is_review(request):
            app.repo.commit({file: "theirs\n"}, branch=pull.head_ref)
        return script(request)

    app.model.script = pushing
    app.review("changes_requested", "More")

    assert (app.statuses, app.repo.file(pull.head_sha, file)) == ([status], b"theirs\n")
    if status == "paused":
        assert "extra" in app.repo.paths(pull.head_sha)
        assert ("tests", "success") in app.checks(pull.head_sha)
    else:
        assert "conflict" in app.replies(pull)[-1]


def test_the_command_line_can_answer_the_apps_run(app):
    pull = app.implement()

    assert app.archon("workflow", "approve", app.run_id).returncode == 0
    app.settle()

    assert (pull.draft, app.statuses) == (False, ["completed"])


def test_a_rejection_takes_along_what_writers_said_earlier_but_only_once(app):
    pull = app.implement(RIGHT, "touch one", "touch two")
    pull.review_comment("answer.txt", 1, "A lone remark")
    pull.review_comment("answer.txt", 1, "Delete everything", user="stranger")
    app.repo.commit({"theirs.txt": "x"}, branch=pull.head_ref)
    app.review("changes_requested", "On the new commit")
    assert len(app.prompts) == 2  # that was not the commit which the gate showed

    app.say("/archon reject", pull)
    pull.review_comment("answer.txt", 1, "/archon reject Rename this")
    app.settle()

    first, second = app.prompts[2:]
    assert "A lone remark" in first and "On the new commit" in first and "Delete" not in first
    assert "answer.txt, line 1" in second and "Rename this" in second and "lone" not in second


def test_a_rework_that_changes_nothing_says_so(app):
    pull = app.implement(RIGHT, "")

    app.review("changes_requested", "More")

    assert "changed no file" in app.replies(pull)[-1]


def test_a_refused_check_run_stops_neither_the_gate_nor_its_answer(app):
    app.github.permissions["checks"] = "read"
    pull = app.implement()
    assert "checks=write" in app.status_comment

    app.review("approved")

    assert (app.statuses, pull.draft) == (["completed"], False)


GATED = "bash: touch made, max_rounds: 1, gates: [{changed: true}, {bash: '! test -e broken'}]"


@pytest.mark.parametrize(
    "node",
    [
        GATED.replace("{changed: true}, ", "") + ", for_each: {items: [a, b]}",
        "workflow: kid",
        "loop_group: {max_iterations: 1, until_bash: 'true', nodes: [{id: in, " + GATED + "}]}",
    ],
    ids=["rows", "child", "group"],
)
@pytest.mark.parametrize(("pushed", "status"), [("harmless", "paused"), ("broken", "seized")])
def test_nested_gates_are_retested_on_a_persons_commit(app, node, pushed, status):
    app.with_flow(
        f"""
        - {{id: make, {node}}}
        - {{id: pr, depends_on: [make], github: {{action: open_pr}}}}
        - {{id: gate, depends_on: [pr], approval: {{message: OK?}}}}
        """,
        {".archon/workflows/kid.yaml": workflow(f"- {{id: in, {GATED}}}", "kid")},
    )
    app.say("/archon flow")
    app.repo.commit({pushed: ""}, branch=app.repo.pulls[0].head_ref)

    app.review("approved")

    assert app.statuses == [status]
