import http.server
import shutil
import threading

import pytest

from github_app.testing.github import StandInGitHub
from tests.standin.conftest import mint
from tests.support import commit_all, git, write

needs_gh = pytest.mark.skipif(not shutil.which("gh"), reason="gh is not on PATH")
FETCH = "python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).status)'"


@pytest.fixture
def port(tmp_path):
    def handler(*arguments):
        return http.server.SimpleHTTPRequestHandler(*arguments, directory=tmp_path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def repo(checkout, tmp_path, monkeypatch):
    """The checkout's `origin`, and a token of the user's that may do everything there."""
    with StandInGitHub(tmp_path / "github") as github:
        made = github.create_repo("octo/sample", source=checkout.root)
        made.open_issue("An issue")
        git(checkout.root, "remote", "add", "origin", made.clone_url)
        monkeypatch.setenv("ARCHON_GITHUB_API_URL", github.api_url)
        monkeypatch.setenv("GH_TOKEN", token := mint(github))
        made.user_token = token
        yield made


@pytest.mark.parametrize(
    ("network", "settings", "said"),
    [
        ("none", {"PRIVATE_HOSTS": "localhost"}, "add `network: [host.internal]`"),
        ("public", {}, "ARCHON_PRIVATE_HOSTS"),
        ("public", {"PRIVATE_HOSTS": "localhost", "ALLOWED_HOSTS": "none"}, "ARCHON_ALLOWED_HOSTS"),
        ("[host.internal]", {"PRIVATE_HOSTS": "localhost"}, None),
    ],
)
def test_a_loopback_server_is_unreachable_unless_allowed(
    checkout, port, monkeypatch, network, settings, said
):
    for name, value in settings.items():
        monkeypatch.setenv(f"ARCHON_{name}", value)

    run = checkout.run(f"- id: a\n  bash: {FETCH} http://host.internal:{port}/", network=network)

    assert said in run["summary"] if said else run["result"] == "200"


@needs_gh
def test_gh_and_push_work_locally_with_no_token_in_the_sandbox(checkout, repo):
    checkout.flow(
        """
        - id: a
          bash: |
            set -e
            gh issue comment 1 --body Hello
            git commit -q --allow-empty -m More; git push -q origin HEAD
            env; git config -l
        """,
        permissions="{issues: write, contents: write}",
    )

    run = checkout.json("run", "flow")

    assert run.status == "completed" and repo.user_token not in run["result"]
    assert [comment.body for comment in repo.issues[0].comments] == ["Hello"]
    assert [name.split("-")[0] for name in sorted(repo.branches())] == ["archon/flow", "main"]


@needs_gh
@pytest.mark.parametrize(
    ("command", "permissions", "said"),
    [
        ("gh issue view 1", "{}", "needs `permissions`"),
        ("gh issue comment 1 -b x", "{issues: read}", "`permissions: {issues: write}`"),
        ("gh api repos/octo/sample/issues -f title=x", "{pull_requests: write}", "{issues: write}"),
        ("gh api repos/octo/sample/hooks -f name=web", "{issues: write}", "No `permissions` allow"),
        ("gh api repos/octo/other/issues", "{issues: write}", "only under /repos/octo/sample/"),
        ("git push origin HEAD", "{issues: write}", "`permissions: {contents: write}`"),
        ("git push origin HEAD:main", "{contents: write}", "archon/"),
    ],
)
def test_a_users_token_is_held_to_the_nodes_permissions(checkout, repo, command, permissions, said):
    checkout.flow(f"- {{id: a, bash: '{command}', permissions: {permissions}}}")

    assert said in checkout.json("run", "flow")["summary"]
    assert (repo.issues[0].comments, len(repo.issues), repo.branches()) == ([], 1, ["main"])


def test_the_operator_caps_permissions(checkout, monkeypatch):
    monkeypatch.setenv("ARCHON_ALLOWED_PERMISSIONS", "Pull-Requests: write, contents:read")
    node = "- {id: a, bash: 'true'}"

    assert checkout.run(node, permissions="{pull_requests: read}").status == "completed"
    assert "contents: write" in checkout.run(node, permissions="{contents: write}")["error"]


def test_nodes_with_more_rights_have_what_setup_installed_and_nothing_planted_since(checkout):
    checkout.flow(
        "- {id: a, bash: cat ~/installed ~/for-kid}", name="kid", setup="echo k > ~/for-kid"
    )

    run = checkout.run(
        """
        - {id: plain, bash: touch ~/planted}
        - {id: more, depends_on: [plain], network: public, bash: ls ~}
        - {id: call, depends_on: [more], workflow: kid}
        """,
        setup="echo i > ~/installed",
    )

    assert (run.node("more")["output"], run["result"]) == ("for-kid\ninstalled", "i\nk")


def test_submodules_are_checked_out_and_edits_in_them_are_not_lost_silently(
    checkout, port, tmp_path, monkeypatch
):
    write(tmp_path / "lib", {"lib.txt": "shared"})
    commit_all(tmp_path / "lib")
    git(tmp_path / "lib", "update-server-info")
    git(checkout.root, "-c", "protocol.file.allow=always", "submodule", "add", "../lib", "lib")
    url = f"http://host.internal:{port}/lib/.git"
    git(checkout.root, "config", "-f", ".gitmodules", "submodule.lib.url", url)
    checkout.flow("- {id: a, bash: 'cat lib/lib.txt && echo edit >> lib/lib.txt'}")
    assert "submodules" in checkout.json("run", "flow")["notices"][0]
    monkeypatch.setenv("ARCHON_PRIVATE_HOSTS", "localhost")

    run = checkout.json("run", "flow")

    assert run["result"] == "shared" and "Changes in lib" in run["notices"][0]
