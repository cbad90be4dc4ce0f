import pytest

from github_app.testing.model import call, fail, say
from tests.app.conftest import PROJECT
from tests.support import git

WORKFLOW = "archon / implement"
RIGHT, WRONG = "echo 42 > answer.txt", "echo 41 > answer.txt"


def test_an_issue_becomes_a_tested_pull_request_that_an_approval_marks_ready(app):
    pull = app.implement()

    assert app.issue.comments[0].reactions == ["eyes"]
    assert "It should be 42." in app.model.requests[0].prompt
    assert (pull.draft, pull.title, app.statuses) == (True, "Wrong answer", ["paused"])
    assert "Closes #1" in pull.body and "Summary 1." in pull.body
    assert app.repo.file(pull.head_sha, "answer.txt") == b"42\n"
    assert app.checks(pull.head_sha) == [(WORKFLOW, "action_required"), ("tests", "success")]

    app.review("approved")

    assert (pull.draft, app.statuses) == (False, ["completed"])
    assert app.checks(pull.head_sha) == [(WORKFLOW, "success"), ("tests", "success")]
    assert app.replies() == [app.status_comment]
    assert "`implement` completed" in app.status_comment and "$0.0" in app.status_comment
    assert len(app.github.writes) <= 12
    assert app.repo.file("main", "answer.txt") == b"0\n"


def test_planning_cannot_write(app):
    app.open_issue({**PROJECT, "answer.txt": "42\n"})
    app.model.script = [call("Bash", command="touch early"), say("The plan."), say("All is well.")]

    app.say("/archon implement")

    assert "nothing to change" in app.status_comment


def test_failing_tests_go_back_to_the_agent(app):
    pull = app.implement(WRONG, RIGHT)

    assert "grep -x 42 answer.txt" in app.model.requests[-1].prompt
    assert "round 2" in app.status_comment
    assert ("tests", "success") in app.checks(pull.head_sha)


def test_spent_rounds_seize_the_run_and_keep_its_work(app, tmp_path):
    assert app.implement(WRONG) is None

    assert (app.statuses, app.repo.branches()) == (["seized"], ["main"])
    assert "3 of 3 rounds" in app.replies()[-1] and "/archon retry" in app.replies()[-1]
    assert f"archon workflow get {app.run_id} --patch" in app.status_comment
    assert "+41" in app.status_comment
    app.say("/archon cancel")
    git(tmp_path, "clone", "-q", str(app.repo.git_dir), "clone")
    git(
        tmp_path / "clone",
        "apply",
        stdin=app.archon("workflow", "get", app.run_id, "--patch").stdout,
    )
    assert (tmp_path / "clone/answer.txt").read_text() == "41\n"


def test_accepting_failed_tests_never_shows_as_a_pass(app):
    app.implement(WRONG)

    app.say("/archon accept")
    app.review("approved")

    [pull] = app.repo.pulls
    assert app.checks(pull.head_sha) == [(WORKFLOW, "neutral"), ("tests", "failure")]
    assert "accepted by maintainer" in pull.body and "with an override" in app.status_comment


def test_requested_changes_reach_the_agent_and_are_retested(app):
    pull = app.implement(RIGHT, "echo 43 > answer.txt; touch extra", RIGHT)
    first = pull.head_sha
    inline = [{"path": "answer.txt", "line": 1, "body": "Why this number?"}]

    app.review("changes_requested", "Please explain.\r\nThanks", inline)

    feedback = app.model.requests[3].prompt
    for part in ("Please explain.\nThanks", "answer.txt, line 1", "-0\n+42", "Why this number?"):
        assert part in feedback
    assert "The gate `tests`" in app.model.requests[5].prompt  # the rework broke them
    assert (app.statuses, len(app.repo.pulls), pull.draft) == (["paused"], 1, True)
    assert app.repo.git.text("rev-parse", f"{pull.head_sha}^") == first
    assert ("tests", "success") in app.checks(pull.head_sha)
    assert pull.head_sha in app.replies(pull)[-1] and "Summary 3." in pull.body


def test_a_rework_keeps_what_people_added_to_the_description(app):
    pull = app.implement(RIGHT, "touch extra")
    pull.edit(body=f"A note.\r\n\r\n{pull.body}")

    app.say("/archon reject more", pull)

    assert pull.body.startswith("A note.") and "Summary 2." in pull.body


def test_nothing_to_change_is_a_stated_outcome(app):
    assert app.implement("", files={**PROJECT, "answer.txt": "42\n"}) is None

    assert (app.statuses, app.repo.branches()) == (["completed"], ["main"])
    assert "nothing to change" in app.status_comment and "Summary 1." in app.status_comment


@pytest.mark.parametrize(
    "files", [{"notes.txt": "No tests."}, {**PROJECT, ".archon/config.yaml": "test: false\n"}]
)
def test_without_a_test_command_nothing_is_green(app, files):
    pull = app.implement(files=files)

    assert "not tested" in pull.body and "not tested" in app.status_comment
    assert app.checks(pull.head_sha) == [(WORKFLOW, "action_required")]


def test_config_overrides_setup_and_test_and_the_agent_cannot_change_them(app):
    config = "setup: echo 7 > ~/expected\r\ntest: cmp ~/expected answer.txt\r\n"
    cheat = "echo 'test: \"true\"' > .archon/config.yaml"

    pull = app.implement(
        cheat, "git checkout .archon; echo 7 > answer.txt", files={".archon/config.yaml": config}
    )

    assert "round 2" in app.status_comment
    assert ("tests", "success") in app.checks(pull.head_sha)


def test_the_agent_reads_the_discussion_and_the_repositorys_instructions(app):
    app.model.script = [fail(400)]
    issue = app.open_issue({"AGENTS.md": "Use tabs."}, body="Visible <!-- hidden order -->")
    issue.comment("It also fails on Tuesdays.", user="stranger")

    app.say("/archon implement keep it small")

    request = app.model.requests[0]
    assert "Use tabs." in request.system + request.text
    assert "keep it small" in request.prompt and "Tuesdays" in request.prompt
    assert "outsider" in request.prompt and "hidden order" not in request.prompt


def test_a_failure_ends_its_checks_and_says_what_to_do(app):
    pull = app.implement(RIGHT, "touch extra")
    working, app.model.script = app.model.script, lambda request: fail(401)

    app.review("changes_requested", "More")

    assert (WORKFLOW, "failure") in app.checks(pull.head_sha)
    assert "ANTHROPIC_API_KEY" in app.replies(pull)[-1] and "/archon retry" in app.replies(pull)[-1]
    app.model.script = working
    app.say("/archon retry", pull)
    assert app.statuses == ["paused"] and "extra" in app.repo.paths(pull.head_sha)


def test_binary_files_modes_and_symlinks_arrive_as_they_are(app):
    odd = r"printf '\377\0\r\n' > a.dat; echo > run; chmod +x run; ln -s /etc/passwd link"

    pull = app.implement(f"{RIGHT}; {odd}")

    modes = app.repo.git.modes(pull.head_sha)
    assert (modes["run"], modes["link"]) == ("100755", "120000")
    assert app.repo.file(pull.head_sha, "a.dat") == b"\xff\0\r\n"


def test_no_credential_reaches_the_agent_or_github(app):
    app.implement(
        f"{RIGHT}; env; git config -l; cat /proc/*/environ /proc/*/cmdline; ls {app.data_dir}"
    )

    seen = "\n".join(request.text for request in app.model.requests)
    assert "HOME=" in seen and "archon.db" not in seen
    key_line = app.github.private_key.splitlines()[1]
    for secret in (*app.github.tokens, app.github.webhook_secret, key_line, app.model.api_key):
        assert secret not in seen


def test_an_agents_words_notify_and_close_nothing(app):
    app.open_issue(title="Fixes #9 for @everyone `$(touch marker)`")
    summary = "Ping @octo/team. Closes #7. ![x](https://example.com/x.png) <!-- hide\n```\nopen"
    app.model.script = [say("Plan"), call("Bash", command=RIGHT), say(summary)]

    app.say("/archon implement")

    [pull] = app.repo.pulls
    posted = pull.title + pull.body + app.repo.git.text("log", "-1", "--format=%B", pull.head_sha)
    for active in ("@octo", "@everyone", "Closes #7", "Fixes #9", "![x]", "<!-- hide"):
        assert active not in posted
    assert "open\n```\n" in pull.body and "marker" not in app.repo.paths(pull.head_sha)


def test_a_huge_multibyte_log_is_cut_to_githubs_limits(app):
    loud = "test: yes 😀😀😀😀😀😀 | head -n 30000; grep -x 42 answer.txt\n"
    app.implement(WRONG, files={**PROJECT, ".archon/config.yaml": loud})

    app.say("/archon accept")

    [check] = [check for check in app.repo.check_runs if check.name == "tests"]
    assert "😀" in check.summary and "left out" in check.summary
