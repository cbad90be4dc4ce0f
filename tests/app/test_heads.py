"""`on.pull_request`: every head gets a conclusion, and only a real pass passes."""

import pytest

from github_app.github.pacing import Pace
from github_app.intake import inbox, starts
from github_app.testing.app import wait_until
from github_app.testing.model import call, say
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
    monkeypatch.setattr(Pace, "is_tight", True)
    pull = app.repo.fork_pull({"state": "good\n"})

    pull.comment("/archon status")
    wait_until(lambda: app.replies(pull))
    assert app.checks(pull.head_sha) == []

    monkeypatch.setattr(Pace, "is_tight", False)
    app.settle()
    assert conclusions(app, pull.head_sha) == ["action_required"] * 2


def on_main_only(app, nodes=SMOKE):
    app.with_flow(nodes, on={"pull_request": {"branches": ["main"]}})
    app.repo.commit({"dev": "x"}, branch="dev")


def test_another_base_branch_cannot_turn_a_failure_into_a_skip(app):
    on_main_only(app)
    pull = app.open_pull({"state": "bad\n"})

    for base in ("dev", "main"):
        app.do(pull.retarget(base))
    app.do(app.repo.open_pull("feature", "Again", base="dev", user="stranger"))

    assert conclusions(app, pull.head_sha) == ["failure"] * 2
    assert conclusions(app, app.do(pull.enqueue())) == ["failure"] * 2


def test_a_skip_goes_with_its_base_branch_even_when_writes_are_short(app, monkeypatch):
    on_main_only(app)
    pull = app.open_pull({"state": "bad\n"}, base="dev", user="stranger")
    assert conclusions(app, pull.head_sha) == ["skipped"] * 2
    monkeypatch.setattr(Pace, "is_tight", True)

    app.do(pull.retarget("main", user="stranger"))

    assert conclusions(app, pull.head_sha) == ["action_required"] * 2


def test_a_skip_does_not_pass_while_the_run_works(app):
    on_main_only(app, "- {id: a, bash: sleep 60, check: smoke}")
    pull = app.open_pull({"state": "bad\n"}, base="dev")

    pull.retarget("main")
    wait_until(lambda: app.statuses == ["running"])

    assert "skipped" not in conclusions(app, pull.head_sha)


@pytest.mark.parametrize("then", ["retarget", "close"])
def test_a_late_event_goes_by_how_things_stand(app, then):
    on_main_only(app)
    url, app.github.webhook_url = app.github.webhook_url, None
    pull = app.open_pull({"state": "bad\n"}, base="dev" if then == "retarget" else "main")
    opened, app.github.webhook_url = app.github.deliveries[-1], url
    app.do(pull.close() if then == "close" else pull.retarget("main"))

    app.do(app.github.redeliver(opened))

    assert app.statuses == ([] if then == "close" else ["failed"])
    assert "skipped" not in dict(app.checks(pull.head_sha)).values()


def test_a_push_that_was_undone_holds_nothing_up(app, monkeypatch):
    monkeypatch.setattr(starts, "PATIENCE", 0.5)
    app.with_flow(SMOKE, on="pull_request")
    pull = app.open_pull({"state": "good\n"})
    first = pull.head_sha
    app.github.hold_webhooks()
    pull.push({"state": "bad\n"})
    with app.repo.site.change():
        app.repo.git.run("update-ref", "refs/heads/feature", first)
        app.repo.pushed("maintainer")

    app.do(app.github.release_webhooks())

    assert (app.statuses, conclusions(app, first)) == (["completed"], ["success"] * 2)


def test_a_review_of_an_older_commit_does_not_run_a_forks_newer_one(app):
    app.with_flow(SMOKE)
    pull = app.repo.fork_pull({"state": "good\n"})
    seen = pull.head_sha
    pull.push({"unseen": "x"})

    app.do(pull.review("commented", "/archon flow", commit=seen))

    assert app.statuses == [] and "pushed to" in app.replies(pull)[-1]


@pytest.mark.parametrize(
    ("path", "name"), [(".archon/workflows/flow.yaml", FLOW), (".archon/config.yaml", VALIDATION)]
)
def test_a_file_that_is_not_yaml_says_so_on_each_head(app, path, name):
    app.open_issue({path: "name: flow\non: {pull_request: [\n"})

    check = app.check(app.open_pull({"new": "x"}).head_sha, name)

    assert check.conclusion == "failure" and path in check.summary


def test_a_workflow_that_goes_on_after_a_no_does_not_pass(app):
    gate = "- {id: g, approval: {message: Sure, decisions: [{id: approve}, {id: reject}]}}"
    app.with_flow(gate, on="pull_request")
    pull = app.open_pull({"new": "x"})

    app.say("/archon reject", pull)

    assert (app.statuses, conclusions(app, pull.head_sha, FLOW)) == (["completed"], ["failure"])


def test_a_skip_does_not_pass_for_a_workflow_that_has_not_ended(app):
    other = workflow(
        "- {id: a, bash: 'true', check: smoke, when: \"$b.output == 'x'\", depends_on: [b]}\n"
        "- {id: b, bash: sleep 0.5}",
        name="other",
        on="pull_request",
    )
    nodes = "- {id: a, bash: sleep 60, check: smoke}"
    app.with_flow(nodes, {".archon/workflows/other.yaml": other}, on="pull_request")
    app.repo.commit({"new": "x"}, branch="feature")
    pull = app.repo.open_pull("feature", "A feature")
    wait_until(lambda: ("archon / other", "success") in app.checks(pull.head_sha))
    assert "smoke" not in dict(app.checks(pull.head_sha))

    app.say("/archon cancel", pull)
    app.say("/archon other", pull)

    assert conclusions(app, pull.head_sha, "smoke") == ["cancelled"]


def test_an_agents_ignored_file_does_not_turn_a_failing_commit_green(app):
    app.model.script = [call("Bash", command="echo good > state"), say("Done")]
    gated = "- {id: a, prompt: Fix, gates: [{bash: grep -x good state, check: smoke}]}"
    files = {".gitignore": "state\n", ".archon/workflows/other.yaml": workflow(gated, "other")}
    app.with_flow(SMOKE, files, on="pull_request")
    pull = app.open_pull({"new": "x"})

    app.say("/archon other", pull)

    assert app.statuses == ["failed", "completed"]
    assert conclusions(app, pull.head_sha, "smoke") == ["failure"]
