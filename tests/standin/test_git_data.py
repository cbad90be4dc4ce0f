import base64

import pytest
from githubkit_schemas.latest import models

from tests.standin.conftest import REPO, git, mint, remote

GIT = f"{REPO}/git"
PERSON = {"name": "maintainer", "email": "maintainer@example.invalid"}


def entry(path, mode="100644", **source):
    return {"path": path, "mode": mode, "type": "blob", **source}


def make_commit(api, parent, entries=None, **fields):
    base = api.get(f"{GIT}/commits/{parent}").json()["tree"]["sha"]
    body = {"base_tree": base, "tree": entries or [entry("new.txt", content="new\n")]}
    tree = models.GitTree.model_validate(api.post(f"{GIT}/trees", json=body).json())
    body = {"message": "Change", "tree": tree.sha, "parents": [parent], **fields}
    return models.GitCommit.model_validate(api.post(f"{GIT}/commits", json=body).json())


def create_ref(api, branch, commit):
    return api.post(f"{GIT}/refs", json={"ref": f"refs/heads/{branch}", "sha": commit.sha})


def test_a_commit_keeps_bytes_and_modes_and_can_be_cloned(gh, api, repo, tmp_path):
    blob = {"content": base64.b64encode(b"\xff\0").decode(), "encoding": "base64"}
    entries = [
        entry("bin/é.dat", "100755", sha=api.post(f"{GIT}/blobs", json=blob).json()["sha"]),
        entry("link", "120000", content="long.txt"),
        entry("vendor", "160000", type="commit", sha="a" * 40),
        entry("README.md", sha=None),
    ]
    commit = make_commit(api, repo.head(), entries)
    models.GitRef.model_validate(create_ref(api, "new", commit).json())
    modes = {"bin/é.dat": "100755", "link": "120000", "long.txt": "100644", "vendor": "160000"}
    assert repo.git.modes("new") == modes
    strict = ("-c", "transfer.fsckObjects=true")
    assert git(tmp_path, *strict, "clone", "-b", "new", remote(repo, mint(gh))).returncode == 0
    assert (tmp_path / "sample/bin/é.dat").read_bytes() == b"\xff\0"


@pytest.mark.parametrize(
    "bad", [entry("absent", sha=None), entry("a", sha="a" * 40), entry("a"), entry("a", "644")]
)
def test_a_bad_tree_entry_is_refused(api, repo, bad):
    tree = {"base_tree": repo.git.resolve("main", "tree"), "tree": [bad]}
    assert api.post(f"{GIT}/trees", json=tree).status_code == 422


def test_a_ref_only_moves_forward_and_takes_its_pull_request_along(gh, api, repo, pull):
    ahead, aside = make_commit(api, pull.head_sha), make_commit(api, repo.head())
    assert create_ref(api, "topic", ahead).json()["message"] == "Reference already exists"
    refused = api.patch(f"{GIT}/refs/heads/topic", json={"sha": aside.sha})
    assert refused.json()["message"] == "Update is not a fast forward"
    assert api.patch(f"{GIT}/refs/heads/topic", json={"sha": ahead.sha}).is_success
    assert gh.deliveries[-1].payload["after"] == pull.head_sha == ahead.sha


def test_only_a_commit_that_names_nobody_passes_the_signature_rule(api, repo):
    assert api.get(f"{REPO}/rules/branches/a/b").json() == []
    repo.requires_signatures = True
    [rule] = api.get(f"{REPO}/rules/branches/a/b").json()
    assert rule["type"] == "required_signatures"
    named = make_commit(api, repo.head(), author=PERSON)
    signed, on_top = make_commit(api, repo.head()), make_commit(api, named.sha)
    assert (named.verification.verified, signed.verification.verified) == (False, True)
    statuses = [create_ref(api, "a/b", commit).status_code for commit in (named, on_top, signed)]
    assert statuses == [422, 422, 201]


def test_the_signature_rule_refuses_a_plain_push(gh, repo, tmp_path):
    repo.requires_signatures = True
    git(tmp_path, "clone", remote(repo, mint(gh)))
    git(tmp_path / "sample", "commit", "--allow-empty", "-m", "Unsigned")
    refusal = git(tmp_path / "sample", "push", "origin", "HEAD:refs/heads/new").stderr
    assert "GH013: Repository rule violations found for refs/heads/new." in refusal
    assert "Commits must have verified signatures." in refusal
    assert repo.branches() == ["main"]


def test_the_api_is_no_way_around_the_workflows_permission(api, repo):
    commit = make_commit(api, repo.head(), [entry(".github/workflows/ci.yml", content="on: push")])
    refused = create_ref(api, "new", commit)
    assert refused.headers["X-Accepted-GitHub-Permissions"] == "workflows=write"
    assert repo.branches() == ["main"]
