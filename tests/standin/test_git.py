import os

import pytest

from tests.standin.conftest import git, mint, remote


@pytest.fixture
def clone(gh, repo, tmp_path):
    assert git(tmp_path, "clone", remote(repo, mint(gh)), "clone").returncode == 0
    return tmp_path / "clone"


def commit(clone, path, content=b"text\n"):
    (clone / path).parent.mkdir(parents=True, exist_ok=True)
    (clone / path).write_bytes(content)
    git(clone, "add", ".")
    git(clone, "commit", "-m", "Change")
    return git(clone, "rev-parse", "HEAD").stdout.strip()


def test_a_persons_commits_add_change_and_delete_files(repo):
    start = repo.head("main")
    sha = repo.commit({'dir/é "q".bin': b"\0\xff", "README.md": None}, branch="topic")
    assert (repo.head("topic"), repo.head("main")) == (sha, start)
    assert repo.branches() == ["main", "topic"]
    assert repo.paths("topic") == ['dir/é "q".bin', "long.txt"]
    assert repo.file(sha, 'dir/é "q".bin') == b"\0\xff"
    assert repo.file("topic", "README.md") is None


def test_a_repository_can_start_from_an_existing_one(gh, clone):
    sha = commit(clone, "more.txt")
    assert gh.create_repo("octo/copy", source=clone, default_branch="trunk").head("trunk") == sha


def test_a_push_moves_the_pull_request(gh, repo, pull, clone):
    before = pull.head_sha
    git(clone, "switch", "topic")
    after = commit(clone, "large.bin", os.urandom(2_000_000))
    assert git(clone, "push").returncode == 0
    assert pull.head_sha == after
    assert git(clone, "ls-remote", "origin", "refs/pull/1/head").stdout.startswith(after)
    event = gh.deliveries[-1].payload
    assert (event["action"], event["before"], event["after"]) == ("synchronize", before, after)
    assert event["sender"]["login"] == gh.bot_login
    assert gh.writes == []


def test_deleting_the_branch_closes_the_pull_request(pull, clone):
    git(clone, "push", "origin", ":topic")
    assert pull.state == "closed"


def test_pull_refs_are_read_only(pull, clone):
    assert "hidden ref" in git(clone, "push", "-f", "origin", "HEAD:refs/pull/1/head").stderr


def test_git_needs_a_live_token_for_that_repository(gh, repo, tmp_path):
    gh.create_repo("octo/other")
    elsewhere, token = mint(gh, repositories=["other"]), mint(gh)
    assert git(tmp_path, "ls-remote", repo.clone_url).returncode != 0
    assert "not found" in git(tmp_path, "ls-remote", remote(repo, elsewhere)).stderr
    assert git(tmp_path, "ls-remote", remote(repo, token)).returncode == 0
    gh.advance(3600)
    assert "Authentication failed" in git(tmp_path, "ls-remote", remote(repo, token)).stderr


def test_a_read_token_cannot_push(gh, repo, clone):
    url = remote(repo, mint(gh, permissions={"contents": "read"}))
    assert git(clone, "fetch", url).returncode == 0
    assert "403" in git(clone, "push", url, "HEAD:refs/heads/new").stderr


def test_changing_actions_workflows_needs_that_permission(gh, repo, clone):
    commit(clone, ".github/workflows/ci.yml")
    commit(clone, "later.txt")
    assert "`.github/workflows/ci.yml` without `workflows` permission" in git(clone, "push").stderr
    assert repo.file("main", "later.txt") is None
    gh.permissions["workflows"] = "write"
    assert git(clone, "push", remote(repo, mint(gh))).returncode == 0


def test_merging_a_persons_workflow_change_needs_no_permission(repo, clone):
    commit(clone, "ours.txt")
    repo.commit({".github/workflows/ci.yml": "on: push\n"})
    git(clone, "pull", "--no-rebase", "--no-edit")
    assert git(clone, "push").returncode == 0
