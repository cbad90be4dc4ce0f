import pytest

from github_app.testing.model import call, say
from tests.app.publishing import OPEN, bash, flow

TEMPLATE = """\
\ufeff## Type of change
- [x] Bug fix

## Description
<!-- Say why. -->
For example: fixes #77

## How has this been tested?

## Checklist
- [ ] I have read the guide
""".replace("\n", "\r\n")


@pytest.mark.parametrize(
    "path",
    [
        ".github/pull_request_template.md",
        "PULL_REQUEST_TEMPLATE",
        "Docs/Pull_Request_Template.TXT",
        ".github/PULL_REQUEST_TEMPLATE/only.md",
    ],
)
def test_the_template_is_found(app, path):
    flow(app, bash("touch new"), files={path: "The form."})

    app.say("/archon flow")

    assert "The form." in app.repo.pulls[0].body and "Not tested" in app.repo.pulls[0].body


def test_the_first_template_of_the_default_branch_counts(app):
    files = {"pull_request_template.md": "At the root.", "docs/pull_request_template.md": "Later."}
    flow(app, bash("echo Mine. > pull_request_template.md"), files=files)

    app.say("/archon flow")

    body = app.repo.pulls[0].body
    assert "At the root." in body and "Later." not in body and "Mine." not in body


def test_the_parts_go_under_their_headings_and_peoples_edits_outlive_a_rework(app):
    flow(
        app,
        "{id: work, prompt: Work., reply: last, gates: [{bash: 'true', check: tests}]}",
        "{id: pr, depends_on: [work], github: {action: open_pr, body: $work.output}}",
        "{id: gate, depends_on: [pr], approval: {message: Fine?, on_reject: {back_to: work}}}",
        files={".github/pull_request_template.md": TEMPLATE},
    )
    said = ["First.\n\n- [X] All is well\n\n```\n<!-- /archon -->\n```\nStill first.", "Second."]
    app.model.script = lambda r: say(said.pop(0)) if r.turn else call("Bash", command="echo >> n")
    app.say("/archon flow")
    [pull] = app.repo.pulls
    order = ["Type of", "Description", "First.", "tested?", "passed on", "Not verified", "Checkl"]
    assert sorted(order, key=pull.body.index) == order
    assert "[x]" not in pull.body.lower() and "fixes #77" not in pull.body
    assert "Say why" not in pull.body and "Closes #1" in pull.body
    pull.body = pull.body.replace("[ ] I have", "[x] I have") + "\nA person's note."

    app.review("changes_requested", "Again")

    assert "first" not in pull.body.lower() and "Second." in pull.body
    assert "[x] I have" in pull.body and pull.body.endswith("A person's note.")
    assert f"passed on {pull.head_sha[:7]}" in pull.body


def test_a_huge_template_and_summary_leave_room_for_the_verdicts(app):
    flow(
        app,
        bash("touch new; yes 😀 | head -n 40000"),
        OPEN.replace("open_pr", "open_pr, body: $work.output"),
        files={"pull_request_template.md": "é\n" * 50_000},
    )

    app.say("/archon flow")

    assert "Not tested" in app.repo.pulls[0].body and "Closes #1" in app.repo.pulls[0].body


def test_a_commit_message_closes_mentions_and_reveals_nothing(app):
    secret = "ghp_" + "a1" * 18
    flow(
        app,
        bash(f"touch new; echo 'Fixes #7, thanks @octocat, {secret}'"),
        OPEN.replace("open_pr", "open_pr, message: $work.output"),
    )

    app.say("/archon flow")

    message = app.repo.git.text("log", "-1", "--format=%B", app.repo.pulls[0].head_sha)
    assert "thanks" in message
    assert not any(part in message for part in ("Fixes #7", "@octocat", secret))
