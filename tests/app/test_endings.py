"""Merging, closing and uninstalling end a run, and leave nothing behind."""

import pytest

from github_app.testing.app import wait_until
from tests.support import workflow

LITTER = "mkdir locked; echo work > locked/file; chmod 400 locked/file; chmod 500 locked"


def test_merging_completes_the_run_even_if_the_issue_closes_first(app):
    pull = app.implement()
    pull.mark_ready()
    app.github.hold_webhooks()
    app.issue.close()
    pull.merge()

    app.do(app.github.release_webhooks())

    assert app.statuses == ["completed"] and "Merged by maintainer" in app.status_comment


@pytest.mark.parametrize("what", ["issue", "pull"])
def test_closing_cancels_the_run_and_settles_its_check(app, what):
    pull = app.implement()

    app.do((pull if what == "pull" else app.issue).close())

    assert app.statuses == ["cancelled"]
    assert app.check(pull.head_sha, "archon / implement").conclusion == "cancelled"


def test_closing_a_pull_request_cleans_up_and_keeps_the_work(app):
    app.with_flow(f"""
    - {{id: a, bash: {LITTER}}}
    - {{id: gate, depends_on: [a], approval: {{message: Sure}}}}
    """)
    pull = app.open_pull({"new": "x"})
    app.say("/archon flow", pull)

    app.do(pull.merge())

    assert app.statuses == ["cancelled"]  # it never pushed, so the merge is not its work
    assert list((app.data_dir / "runs").iterdir()) == []
    assert b"+work" in app.archon("workflow", "get", app.run_id, "--patch").stdout


def test_a_thread_that_is_open_again_keeps_its_run(app):
    app.implement()
    app.github.hold_webhooks()
    app.issue.close()
    app.issue.reopen()

    app.do(app.github.release_webhooks())

    assert app.statuses == ["paused"]


def test_losing_a_repository_stops_its_running_work_and_no_other(app):
    app.with_flow("- {id: gate, approval: {message: Sure}}")
    app.say("/archon flow")
    files = {".archon/workflows/flow.yaml": workflow("- {id: a, bash: sleep 60}")}
    other = app.github.create_repo("octo/other", files=files)
    other.open_issue("Other").comment("/archon flow")
    wait_until(lambda: app.statuses == ["paused", "running"])

    app.do(app.github.remove_repo(other))

    assert app.statuses == ["paused", "cancelled"]
