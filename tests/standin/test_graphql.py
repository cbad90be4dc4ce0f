import json
import os
import shutil
import subprocess

import pytest

from tests.standin.conftest import REPO, client, git, mint

READY = """mutation($id: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { isDraft } }
}"""


@pytest.fixture
def cli(gh, repo, tmp_path):
    """The real `gh`, which speaks plain HTTP to github.localhost, with the stand-in as proxy."""
    if not shutil.which("gh"):
        pytest.skip("gh is not installed")
    git(tmp_path, "init", "-b", "main")
    git(tmp_path, "remote", "add", "origin", "http://github.localhost/octo/sample.git")
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "GH_HOST": "github.localhost",
        "GH_NO_UPDATE_NOTIFIER": "1",
        "DO_NOT_TRACK": "1",
        **dict.fromkeys(("GH_TOKEN", "GH_ENTERPRISE_TOKEN"), mint(gh)),
        **dict.fromkeys(("http_proxy", "https_proxy"), gh.api_url),
    }

    def run(*args):
        done = subprocess.run(["gh", *args], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert (done.returncode, gh.violations) == (0, []), done.stderr
        return done.stdout

    return run


def test_gh_creates_views_and_readies_a_pull_request(cli, api, repo):
    sha = repo.commit({"new.txt": "new\n"}, branch="topic")
    url = cli("pr", "create", "--head", "topic", "--title", "Add", "--body", "Why", "--draft")
    (pull,) = repo.pulls
    assert (url.strip(), pull.body, pull.draft) == (pull.html_url, "Why", True)
    pull.review("approved", "Fine")
    api.post(f"{REPO}/check-runs", json={"name": "t", "head_sha": sha, "conclusion": "success"})
    assert "maintainer (Approved)" in cli("pr", "view", "1")
    seen = json.loads(cli("pr", "view", "topic", "--json", "headRefOid,statusCheckRollup"))
    assert (seen["headRefOid"], seen["statusCheckRollup"][0]["conclusion"]) == (sha, "SUCCESS")
    cli("pr", "ready", "1")
    assert not pull.draft


def test_gh_views_and_comments_on_an_issue(gh, cli, issue):
    issue.label("bug")
    assert "It should say hello." in cli("issue", "view", "1")
    cli("issue", "comment", "1", "--body", "On it")
    assert [(c.user, c.body) for c in issue.comments] == [(gh.bot_login, "On it")]
    assert len(gh.writes) == 1
    for number in range(101):
        issue.comment(f"Comment {number}")
    seen = json.loads(cli("issue", "view", "1", "--json", "labels,comments"))
    assert (seen["labels"][0]["name"], len(seen["comments"])) == ("bug", 102)


def test_an_unknown_field_is_a_violation(gh, api):
    answer = api.post("/graphql", json={"query": "{ nonsense }"})
    assert (answer.status_code, len(answer.json()["errors"])) == (200, 1)
    assert "nonsense" in gh.violations[0]


def test_refusals_come_as_typed_errors(gh, pull):
    with client(gh, mint(gh, permissions={"pull_requests": "read"})) as reader:
        for node, kind in ((pull.node_id, "FORBIDDEN"), ("PR_0", "NOT_FOUND")):
            answer = reader.post("/graphql", json={"query": READY, "variables": {"id": node}})
            assert answer.json()["errors"][0]["type"] == kind
    assert gh.violations == []
