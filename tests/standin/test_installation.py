import pytest
from githubkit import webhooks
from githubkit_schemas.latest import models

from github_app.testing.github import StandInGitHub
from tests.standin.conftest import REPO, client, git, mint, remote, request_token

MEMBERS = "/orgs/octo/teams/core/memberships"


def test_team_membership_needs_its_permission(gh, api, issue):
    gh.teams["octo/core"] = ["Reviewer"]
    assert models.TeamMembership.model_validate(api.get(f"{MEMBERS}/reviewer").json())
    assert api.get(f"{MEMBERS}/stranger").status_code == 404
    comment = issue.comment("Hello", "reviewer").delivery.payload["comment"]
    assert comment["author_association"] == "MEMBER"
    with client(gh, mint(gh, permissions={"issues": "read"})) as narrow:
        assert narrow.get(f"{MEMBERS}/reviewer").status_code == 403


def test_uninstalling_ends_tokens_and_events(gh, api, issue):
    delivery = gh.uninstall()
    event = webhooks.parse("installation", delivery.body)
    assert (event.action, event.repositories[0].full_name) == ("deleted", "octo/sample")
    assert (api.get(REPO).status_code, request_token(gh).status_code) == (401, 404)
    issue.comment("Anyone?")
    assert gh.deliveries[-1] is delivery


def test_a_removed_repository_is_out_of_reach_and_others_are_not(gh, api, repo, issue):
    gh.create_repo("octo/other")
    delivery = gh.remove_repo(repo)
    event = webhooks.parse("installation_repositories", delivery.body)
    assert [removed.id for removed in event.repositories_removed] == [repo.id]
    assert (api.get(REPO).status_code, api.get("/repos/octo/other").status_code) == (404, 200)
    assert request_token(gh, repository_ids=[repo.id]).status_code == 422
    issue.comment("Anyone?")
    assert gh.deliveries[-1] is delivery


class TestEnterprise:
    @pytest.fixture
    def gh(self, tmp_path):
        with StandInGitHub(tmp_path / "github", enterprise=True) as gh:
            yield gh

    def test_the_api_is_only_at_its_prefixes(self, gh, api):
        host, query = gh.api_url.removesuffix("/api/v3"), {"query": "{ viewer { login } }"}
        assert api.get(f"{host}/api/v3{REPO}").json()["url"] == f"{host}/api/v3{REPO}"
        assert "data" in api.post(f"{host}/api/graphql", json=query).json()
        assert api.get(f"{host}{REPO}").status_code == 404
        for path in ("/graphql", "/api/v3/graphql"):
            assert api.post(f"{host}{path}", json=query).status_code == 404
        assert len(gh.violations) == 3

    def test_links_git_and_deliveries_follow_the_layout(self, gh, api, repo, received, tmp_path):
        repo.labels += ["a", "b"]
        following = api.get(f"{REPO}/labels", params={"per_page": 1}).links["next"]["url"]
        assert api.get(following).json()[0]["name"] == "b"
        assert git(tmp_path, "ls-remote", remote(repo, mint(gh))).returncode == 0
        repo.open_issue("Hello")
        assert received[0].headers["X-GitHub-Enterprise-Host"] in gh.api_url
