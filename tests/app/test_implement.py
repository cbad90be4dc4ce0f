import re

import pytest

from github_app.testing.model import call, fail, is_review, say, verdicts
from tests.app.conftest import PROJECT, agent
from tests.app.reporting import states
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
    assert states(app, pull.head_sha) == {WORKFLOW: "success", "tests": "success"}
    assert app.replies() == [app.status_comment]
    assert "`implement` completed" in app.status_comment and "$0.0" in app.status_comment
    assert len(app.github.writes) <= 12
    assert app.repo.file("main", "answer.txt") == b"0\n"


def test_planning_cannot_write(app):
    app.open_issue({**PROJECT, "answer.txt": "42\n"})
    usual, attempt = agent(""), call("Bash", command="touch early")
    app.model.script = lambda request: usual(request) if app.model.requests[1:] else attempt

    app.say("/archon implement")

    assert "nothing to change" in app.status_comment


def test_failing_tests_go_back_to_the_agent(app):
    pull = app.implement(WRONG, RIGHT)

    assert "grep -x 42 answer.txt" in app.prompts[-1]
    assert "round 2" in app.status_comment
    assert ("tests", "success") in app.checks(pull.head_sha)


def test_spent_rounds_seize_the_run_and_keep_its_work(app, tmp_path):
    assert app.implement(WRONG) is None

    assert (app.statuses, app.repo.branches()) == (["seized"], ["main"])
    assert "all 3 rounds" in app.replies()[-1] and "/archon retry" in app.replies()[-1]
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
    assert states(app, pull.head_sha) == {WORKFLOW: "failure", "tests": "failure"}
    assert "accepted by maintainer" in pull.body and "with an override" in app.status_comment


def test_requested_changes_reach_the_agent_and_are_retested(app):
    pull = app.implement(RIGHT, "echo 43 > answer.txt; touch extra", RIGHT)
    first = pull.head_sha
    inline = [{"path": "answer.txt", "line": 1, "body": "Why this number?"}]

    app.review("changes_requested", "Please explain.\r\nThanks", inline)

    feedback = app.prompts[2]
    for part in ("Please explain.\nThanks", "answer.txt, line 1", "-0\n+42", "Why this number?"):
        assert part in feedback
    assert "The gate `tests`" in app.prompts[3]  # the rework broke them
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
    usual = agent(RIGHT)
    app.model.script = lambda request: say(summary) if request.tool_results else usual(request)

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


def test_the_reviews_verdicts_show_in_the_check_run_and_a_high_failure_costs_a_round(app):
    usual = agent(RIGHT, "touch test_answer")
    app.open_issue()

    def script(request):
        if not is_review(request):
            return usual(request)
        if "test_answer" not in request.prompt:
            return verdicts(request, **{"solves-the-task": "Only half of it"})
        return verdicts(request, focused="A stray | file for @team")

    app.model.script = script
    app.say("/archon implement")

    [check] = [check for check in app.repo.check_runs if check.name == WORKFLOW]
    assert "Only half of it" in app.prompts[-1]
    assert "| `solves-the-task` | high | ✅ pass |" in check.summary
    assert "| `focused` | low | ❌ fail | A stray \\| file" in check.summary
    for text in (check.summary, app.status_comment):
        assert re.search(r"`build, round 1` \| failed solves-the-task .* cached", text)


def test_the_reviewer_hears_what_the_maintainer_asked_for(app):
    app.implement(RIGHT, "touch extra")

    app.review("changes_requested", "Also add the extra file")

    assert is_review(app.model.requests[-1])
    assert "Also add the extra file" in app.model.requests[-1].prompt


@pytest.mark.parametrize(
    ("command", "named"),
    [
        (r"printf 'test:\n\ttrue\n' > Makefile", "`Makefile`"),
        (f"{RIGHT}; rm tests/test_old.py", "`tests/test_old.py (deleted)`"),
        (f"{RIGHT}; echo 'addopts = \"-k x\"' >> pyproject.toml", "`pyproject.toml`"),
        (f"{RIGHT}; sed -i s/0.1/0.2/ pyproject.toml", None),
    ],
)
def test_edits_to_what_the_tests_rest_on_are_pointed_out(app, command, named):
    files = {
        **PROJECT,
        ".archon/config.yaml": "setup: false\n",
        "tests/test_old.py": "x = 1\n",
        "pyproject.toml": '[project]\nversion = "0.1"\n[tool.pytest.ini_options]\n',
    }

    pull = app.implement(command, files=files)

    assert named in pull.body if named else "WARNING" not in pull.body


def test_the_agents_question_is_answered_in_a_comment(app):
    usual, question = agent("", RIGHT), call("Ask", question="Which base?")
    app.model.script = lambda request: usual(request) if app.model.requests[1:] else question
    app.open_issue()
    app.say("/archon implement")
    assert "has a question" in app.replies()[-1] and "Which base?" in app.replies()[-1]

    app.say("/archon approve")
    app.say("/archon answer")
    assert "empty" in app.replies()[-1] and not app.repo.pulls
    app.say("/archon answer Base ten")

    assert "Base ten" in app.prompts[1] and len(app.repo.pulls) == 1


def test_retry_with_guidance_gives_a_seized_run_new_rounds(app):
    app.implement(WRONG, WRONG, WRONG, RIGHT)

    app.say("/archon retry It is forty-two")

    assert "It is forty-two" in app.prompts[-1] and app.statuses == ["paused"]


def test_new_files_that_git_ignores_are_named_in_the_pull_request(app):
    making = "mkdir -p pkg/lib x/__pycache__; touch pkg/lib/v x/__pycache__/a"

    pull = app.implement(f"{RIGHT}; {making}", files={**PROJECT, ".gitignore": "lib/\n"})

    assert "which are in no commit: pkg/lib/." in pull.body
