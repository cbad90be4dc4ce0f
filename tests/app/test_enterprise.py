import pytest

from github_app.testing.github import StandInGitHub
from github_app.testing.model import ScriptedModel
from tests.app.conftest import World, agent


@pytest.fixture
def world(tmp_path):
    with StandInGitHub(tmp_path / "github", enterprise=True) as github, ScriptedModel([]) as model:
        yield World(github, model, tmp_path / "data")
        assert github.violations == []


def test_an_issue_becomes_a_ready_pull_request_on_enterprise_server(app):
    assert app.github.settings()["ARCHON_GITHUB_API_URL"].endswith("/api/v3")
    app.model.script = agent("echo 42 > answer.txt")
    issue = app.open_issue()
    app.github.hold_webhooks()
    for number in range(101):  # the last is on a second page, behind a `Link` header
        issue.comment(f"Remark {number}.")
    app.github.release_webhooks()

    app.say("/archon implement")
    app.review("approved")

    [pull] = app.repo.pulls
    assert "Remark 100." in app.prompts[0]
    assert app.repo.file(pull.head_sha, "answer.txt") == b"42\n"
    assert (app.statuses, pull.draft) == (["completed"], False)  # only GraphQL marks it ready
    newest = {run.name: run.conclusion for run in app.repo.check_runs}
    assert newest == {"archon / implement": "success", "tests": "success"}
