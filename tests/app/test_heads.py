"""`on.pull_request`: every head gets a conclusion, and only a real pass passes."""

import pytest

from github_app.intake import inbox
from github_app.testing.app import wait_until
from github_app.testing.model import say
from tests.app.conftest import PROJECT
from tests.support import workflow

SMOKE = "- {id: a, bash: grep -x good state, check: smoke}"
FLOW, VALIDATION = "archon / flow", "archon: workflow files"


def conclusions(app, commit, *names):
    return [app.check(commit, name).conclusion for name in names or (FLOW, "smoke")]


def test_each_push_is_checked_under_the_same_names_with_one_comment(app):
    app.with_flow(SMOKE, on="pull_request")
    pull = app.open_pull({"state": "bad\n"})
    first = pull.head_sha

    second = app.do(pull.push({"state": "good\n"}))

    assert conclusions(app, first) == ["failure", "failure"]
    assert conclusions(app, second) == ["success", "success"]
    assert len(app.replies(pull)) == 1
    assert list((app.data_dir / "runs").iterdir()) == []


def test_a_new_push_supersedes_the_older_run(app):
    app.with_flow("- {id: a, bash: test -e quick || sleep 60, check: smoke}", on="pull_request")
    app.repo.commit({"slow": "x"}, branch="feature")
    pull = app.repo.open_pull("feature", "A feature")
    first = pull.head_sha
    wait_until(lambda: app.statuses == ["running"])

    second = app.do(pull.push({"quick": "x"}))

    assert app.statuses == ["cancelled", "completed"]
    assert conclusions(app, first) == ["cancelled", "cancelled"]
    assert conclusions(app, second) == ["success", "success"]


def test_pushes_that_arrive_late_run_only_on_the_newest(app):
    app.with_flow(SMOKE, on="pull_request")
    app.github.hold_webhooks()
    pull = app.open_pull({"state": "bad\n"})
    heads = [pull.head_sha, pull.push({"other": "x"}), pull.push({"state": "good\n"})]

    app.do(app.github.release_webhooks())

    assert app.statuses == ["completed"]
    assert [app.check(h, FLOW).conclusion for h in heads] == ["cancelled", "cancelled", "success"]


@pytest.mark.parametrize(
    ("filters", "runs"),
    [
        ({"paths": ["src/**"]}, True),
        ({"paths": "**.py"}, True),
        ({"paths": ["*.py"]}, False),
        ({"paths": ["src/**", "!src/deep/**"]}, False),
        ({"paths-ignore": ["src/", "state"]}, False),
        ({"paths-ignore": ["src/"]}, True),
        ({"paths": ["later.txt"]}, False),
        ({"branches": ["ma*"]}, True),
        ({"branches": ["release/*"]}, False),
        ({"branches-ignore": "main"}, False),
    ],
)
def test_filters(app, filters, runs):
    app.with_flow(SMOKE, on={"pull_request": filters})
    app.repo.commit({"state": "good\n", "src/deep/é a.py": "x"}, branch="feature")
    app.repo.commit({"later.txt": "only on the base"})

    pull = app.do(app.repo.open_pull("feature", "A feature"))

    assert conclusions(app, pull.head_sha) == ["success" if runs else "skipped"] * 2
    assert len(app.statuses) == runs


def test_a_skip_never_hides_another_workflows_verdict(app):
    other = workflow(SMOKE, name="other", on={"pull_request": {"paths": ["docs/**"]}})
    app.with_flow(SMOKE, {**PROJECT, ".archon/workflows/other.yaml": other}, on="pull_request")

    pull = app.open_pull({"state": "bad\n"})

    assert [c.conclusion for c in app.repo.check_runs if c.name == "smoke"] == ["failure"]
    assert app.check(pull.head_sha, "archon / other").conclusion == "skipped"


def test_a_draft_can_wait_and_a_ready_one_is_not_run_twice(app):
    app.with_flow(SMOKE, on={"pull_request": {"drafts": False}})
    pull = app.open_pull({"state": "good\n"}, draft=True)
    assert conclusions(app, pull.head_sha) == ["action_required"] * 2

    app.do(pull.mark_ready())
    pull.close()
    app.do(pull.reopen())

    assert (conclusions(app, pull.head_sha), app.statuses) == (["success"] * 2, ["completed"])


def test_a_broken_workflow_fails_its_check(app):
    app.with_flow(SMOKE, on={"pull_request": {"drafts": "maybe"}})

    check = app.check(app.open_pull({"state": "good\n"}).head_sha, FLOW)

    assert check.conclusion == "failure" and "on.pull_request.drafts" in check.summary


def test_a_strangers_fork_waits_for_the_run_button_on_each_commit(app):
    app.with_flow(SMOKE, on="pull_request")
    pull = app.do(app.repo.fork_pull({"state": "good\n"}, branch="main"))
    first, waiting = pull.head_sha, app.check(pull.head_sha, FLOW)
    app.do(app.repo.press(waiting, "run", user="stranger"))
    assert (app.statuses, conclusions(app, first)) == ([], ["action_required"] * 2)

    app.do(app.repo.press(waiting, "run"))
    assert conclusions(app, first) == ["success"] * 2

    second = app.do(pull.push({"state": "bad\n"}))
    app.do(app.repo.press(waiting, "run"))
    assert (app.statuses, conclusions(app, second)) == (["completed"], ["action_required"] * 2)
    assert "has moved" in app.replies(pull)[-1]


def test_a_fork_run_has_no_token_no_push_and_no_lasting_state(app):
    nodes = """
    - id: a
      evidence: [head]
      permissions: {contents: write, issues: write}
      bash: |
        echo "seen: $(ls "$STATE_DIR")."; touch "$STATE_DIR/$(cat who)"
        git push origin HEAD:refs/heads/archon/x 2>/dev/null && echo pushed || true
    """
    app.with_flow(nodes, {"who": "ours"})
    app.say("/archon flow")
    pull = app.repo.fork_pull({"who": "theirs"}, branch="main")
    pull.delete_fork()

    app.say("/archon flow", pull)
    app.say("/archon flow")

    assert app.statuses == ["completed"] * 3
    assert "seen: ." in app.replies(pull)[0] and "pushed" not in app.replies(pull)[0]
    assert "seen: ours." in app.replies()[-1]


def test_the_apps_own_push_is_checked_but_starts_no_further_push(app):
    pusher = """
    - {id: a, bash: echo good > state; echo x >> log}
    - {id: b, depends_on: [a], github: {action: push}}
    """
    other = workflow(pusher, name="other", on="pull_request")
    app.with_flow(SMOKE, {**PROJECT, ".archon/workflows/other.yaml": other}, on="pull_request")

    pull = app.open_pull({"state": "bad\n"})

    assert app.repo.file(pull.head_sha, "log") == b"x\n"
    assert conclusions(app, pull.head_sha, FLOW, "smoke", "archon / other") == ["success"] * 3
    assert app.query("SELECT status FROM runs WHERE workflow = 'other'") == [("completed",)]


def test_a_merge_queue_runs_commands_again_and_carries_a_models_verdict_over(app):
    app.model.script = [say("Fine")]
    other = workflow("- {id: a, prompt: Look}", name="other", on="pull_request")
    nodes = "- {id: a, bash: '! test -e clash', check: smoke}"
    app.with_flow(nodes, {**PROJECT, ".archon/workflows/other.yaml": other}, on="pull_request")
    pull = app.open_pull({"new": "x"})
    app.repo.commit({"clash": "x"})
    comments = len(pull.comments)

    merged = app.do(pull.enqueue())

    assert conclusions(app, merged, FLOW, "smoke", "archon / other") == [
        "failure",
        "failure",
        "success",
    ]
    assert (len(app.model.requests), len(pull.comments)) == (1, comments)


def test_an_open_gate_does_not_pass_in_a_merge_queue(app):
    app.with_flow("- {id: gate, approval: {message: Sure}}", on="pull_request")
    pull = app.open_pull({"new": "x"})

    assert conclusions(app, app.do(pull.enqueue()), FLOW) == ["failure"]


def test_changed_workflow_files_are_validated_and_not_run(app):
    app.open_issue()
    text = "name: new\ndescription: New\non: pull_request\nnodes:\n- id: a\n  bash: 'true'\n"
    path = ".archon/workflows/new.yaml"
    pull = app.do(app.repo.fork_pull({path: text + "  depends_on: [missing]\n"}))

    check = app.check(pull.head_sha, VALIDATION)
    [note] = check.annotations
    assert (check.conclusion, note["path"], note["start_line"]) == ("failure", path, 7)
    assert app.checks(app.do(pull.push({path: text}))) == [(VALIDATION, "success")]
    assert app.statuses == []


def test_a_strangers_head_waits_for_spare_writes_and_holds_nobody_up(app, monkeypatch):
    monkeypatch.setattr(inbox, "LATER", 0.2)
    app.do(app.with_flow(SMOKE, on="pull_request"))
    pace = app.server.github.pace(app.github.installation_id)
    monkeypatch.setattr(type(pace), "is_tight", True)
    pull = app.repo.fork_pull({"state": "good\n"})

    pull.comment("/archon status")
    wait_until(lambda: app.replies(pull))
    assert app.checks(pull.head_sha) == []

    monkeypatch.setattr(type(pace), "is_tight", False)
    app.settle()
    assert conclusions(app, pull.head_sha) == ["action_required"] * 2
