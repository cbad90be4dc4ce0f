import contextlib
import sqlite3

from github_app.testing.app import wait_until
from tests.app.publishing import OPEN, PUSH, bash, flow, persons_pull

READY = "{id: ready, depends_on: [push, pr], github: {action: ready_for_review}}"


def test_a_fork_run_says_that_it_pushes_nothing_and_keeps_its_work(app):
    flow(app, bash("touch new"), PUSH, OPEN, READY)
    pull = app.repo.fork_pull({"theirs": "x"}, "main", draft=True)
    head = app.repo.head()

    app.say("/archon flow", pull)

    assert (app.statuses, app.repo.branches(), app.repo.head()) == (["completed"], ["main"], head)
    assert (len(app.repo.pulls), pull.draft) == (1, True)
    assert "comes from a fork" in app.replies(pull)[-1]
    assert b"b/new" in app.archon("workflow", "get", app.run_id, "--patch").stdout


def test_a_merge_queue_run_pushes_nothing(app):
    flow(app, bash("touch new"), on="pull_request")
    pull = persons_pull(app)
    app.settle()

    pull.enqueue()
    app.settle()

    assert app.statuses == ["completed", "completed"]
    assert not any("new" in app.repo.paths(branch) for branch in app.repo.branches())


def test_a_scheduled_runs_pull_request_leaves_its_issue_open(app):
    flow(app, bash("touch new"), on="{schedule: '0 6 * * *'}")
    app.say("/archon help")
    with contextlib.closing(sqlite3.connect(app.data_dir / "archon.db")) as database, database:
        database.execute("UPDATE schedules SET due_at = 1")

    wait_until(lambda: app.statuses == ["completed"])

    [pull] = app.repo.pulls
    assert "Part of #2" in pull.body and "Closes" not in pull.body
