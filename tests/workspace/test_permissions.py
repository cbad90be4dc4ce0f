import json
import shutil
from dataclasses import dataclass, field

import pytest

from engine.rights import Rights
from engine.workspace import api_rules
from engine.workspace.addresses import Refused
from engine.workspace.gateway import scrubbed
from engine.workspace.mirror import Remote
from github_app.testing.github import StandInGitHub
from tests.standin.conftest import mint
from tests.workspace.conftest import attempt, sh

pytestmark = pytest.mark.anyio
needs_gh = pytest.mark.skipif(not shutil.which("gh"), reason="gh is not installed")

WRITER = Rights(
    permissions=(("contents", "write"), ("issues", "write"), ("pull_requests", "write"))
)
READER = Rights(permissions=(("issues", "read"),))
COMMIT = "echo $RANDOM >> README.md; git commit -qam Change"


@dataclass
class Forge:
    api_url: str
    clone_url: str
    issue_token: object
    repository: str = "octo/sample"
    narrows_tokens: bool = True
    asked: list = field(default_factory=list)

    async def token(self, permissions):
        self.asked.append(dict(permissions))
        return self.issue_token(permissions)

    def may_push(self, ref):
        return ref.startswith("refs/heads/archon/")


@pytest.fixture
def github(tmp_path):
    with StandInGitHub(tmp_path / "github") as github:
        yield github


@pytest.fixture
def repo(github, origin):
    return github.create_repo("octo/sample", source=origin)


@pytest.fixture
def forge(github, repo):
    url = f"{github.api_url}/octo/sample.git"
    return Forge(github.api_url, url, lambda asked: mint(github, permissions=dict(asked)))


@pytest.fixture
async def workspace(make, forge):
    return await make(forge=forge)


async def refusal(workspace, script, rights):
    """The one refusal of a command that fails and prints it."""
    done = await attempt(workspace, script, rights)
    (sentence,) = done.exit.refusals
    assert done.exit.code
    assert sentence in done.output.decode()
    return sentence


async def test_fetch_and_push(workspace, repo, forge, github):
    newer = repo.commit({"newer": "x"})
    assert await sh(workspace, "git fetch -q origin; git rev-parse origin/main", READER) == newer
    assert {tuple(asked.items()) for asked in forge.asked} == {(("contents", "read"),)}
    await sh(workspace, f"{COMMIT}; git push -u origin HEAD", WRITER)
    script = """git merge -q --no-edit origin/main; head -c 3000000 /dev/urandom > big; git add big
        git commit -qm Big; git push -q; git rev-parse HEAD"""
    assert await sh(workspace, script, WRITER) == repo.head("archon/work")
    seen = await sh(workspace, "env; git config -l; GIT_TRACE_CURL=1 git fetch origin", WRITER)
    assert not any(token[-20:] in seen for token in github.tokens)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (f"{COMMIT}; git push origin HEAD:main", "cannot push to refs/heads/main"),
        (f"{COMMIT}; git push origin HEAD HEAD:refs/tags/v1", "cannot push to refs/tags/v1"),
        ("git push origin :archon/work", "cannot delete"),
        ("git commit -q --amend -m Other; git push --force", "cannot force-push"),
        ("git push --force origin HEAD^:archon/work", "cannot force-push"),
    ],
)
async def test_pushes_obey_the_branch_rule(workspace, repo, script, reason):
    await sh(workspace, f"{COMMIT}; git push", WRITER)
    before = repo.git.refs("refs/")
    assert reason in await refusal(workspace, script, WRITER)
    assert repo.git.refs("refs/") == before


async def test_git_without_the_permission_says_what_to_add(workspace, forge):
    assert "`permissions: {contents: write}`" in await refusal(workspace, "git push", READER)
    assert "`permissions: {contents: read}`" in await refusal(workspace, "git fetch", Rights())
    assert forge.asked == []


@needs_gh
async def test_gh_works_with_a_token_that_cannot_write_contents(workspace, repo, forge):
    issue = repo.open_issue("Greet", "Say hello.")
    await sh(workspace, f"{COMMIT}; git push -u origin HEAD", WRITER)
    forge.asked.clear()
    assert "Say hello." in await sh(workspace, "gh issue view 1", WRITER)
    await sh(workspace, "gh api 'repos/{owner}/{repo}/issues/1/comments' -f body=Hi", WRITER)
    await sh(workspace, "gh pr create --title Greet --body Done --draft", WRITER)
    assert [comment.body for comment in issue.comments] == ["Hi"]
    assert [pull.title for pull in repo.pulls] == ["Greet"]
    assert {asked["contents"] for asked in forge.asked} == {"read"}
    for script in (
        "gh pr review 2 --approve",
        "gh api -X PUT repos/octo/sample/pulls/2/merge",
        "gh api repos/octo/sample/pulls/2/reviews -f event=APPROVE",
    ):
        assert "never merges or approves" in await refusal(workspace, script, WRITER)


@needs_gh
async def test_gh_without_the_permission_says_what_to_add(workspace, repo):
    repo.open_issue("Greet")
    assert "needs `permissions`" in await refusal(workspace, "gh issue view 1", Rights())
    for script in (
        "gh api repos/octo/sample/issues/1/comments -f body=Hi",
        "gh issue comment 1 -b Hi",
    ):
        assert "`permissions: {issues: write}`" in await refusal(workspace, script, READER)


@pytest.mark.parametrize("script", ["git push", pytest.param("gh issue list", marks=needs_gh)])
async def test_a_run_with_no_forge_says_so(make, script):
    assert "no token" in await refusal(await make(), script, WRITER)


@needs_gh
async def test_no_response_carries_a_token_in(make, server):
    def echo(request):
        sent = request.headers["authorization"]
        body = {"sent": sent, "temp_clone_token": "secret", "download_url": "a?token=secret"}
        return 200, {"Content-Type": "application/json", "Link": sent}, json.dumps(body).encode()

    server.answer = echo
    forge = Forge(
        f"{server.url}/api/v3", "https://forge.invalid/octo/sample.git", lambda _: "secret"
    )
    script = "gh api -i user; gh api graphql -f query={a}"
    seen = await sh(await make(forge=forge), script, READER)
    assert "Bearer ******" in seen
    assert "secret" not in seen
    assert [(r.path, r.headers["authorization"]) for r in server.seen] == [
        ("/api/v3/user", "Bearer secret"),
        ("/api/graphql", "Bearer secret"),
    ]


async def test_a_token_is_starred_out_across_chunks():
    async def chunks():
        for byte in b"before secret after":
            yield bytes([byte])

    assert b"".join([c async for c in scrubbed(chunks(), "secret")]) == b"before ****** after"


async def test_the_mirror_fetches_and_pushes_with_a_token(mirror, forge, repo, github):
    remote = Remote(forge.clone_url, lambda: forge.token({"contents": "write"}))
    head = await mirror.fetch(remote, "HEAD")
    await mirror.push(remote, head, "archon/copy")
    assert repo.head("archon/copy") == head == await mirror.remote_head(remote, "archon/copy")
    stored = b"".join(path.read_bytes() for path in mirror.path.rglob("*") if path.is_file())
    assert not any(token.encode() in stored for token in github.tokens)


@pytest.mark.parametrize(
    ("target", "body"),
    [
        ("/repos/Octo/Sample/pulls/1/%6Derge", ""),
        ("/repos/octo/sample/issues/../pulls/1/merge", ""),
        ("/repos/octo/sample//merges", ""),
        ("/repositories/1/pulls/1/merge", ""),
        ("/repos/octo/other/issues", "{}"),
        ("/repos/octo/sample/git/refs", "{}"),
        ("/repos/octo/sample/actions/runners/registration-token", ""),
        ("/installation/token", ""),
        ("/repos/octo/sample/pulls/1/reviews?event=APPROVE", "{}"),
        ("/repos/octo/sample/pulls/1/reviews", "event=APPROVE"),
        ("/repos/octo/sample/pulls/1/reviews/2/events", '{"event": "\\u0061pprove"}'),
    ],
)
def test_refused_rest_writes(target, body):
    with pytest.raises(Refused):
        api_rules.check_rest("POST", target, body.encode(), "octo/sample")


def test_a_review_is_sent_as_it_was_read():
    body = b'{"event": "APPROVE", "event": "COMMENT", "body": "I would APPROVE this"}'
    sent = api_rules.check_rest("POST", "/repos/a/b/pulls/1/reviews", body, "a/b")
    assert sent == b'{"event": "COMMENT", "body": "I would APPROVE this"}'


@pytest.mark.parametrize(
    ("query", "variables"),
    [
        ("mutation { a: mergePullRequest(input: $i) { b } }", {}),
        ("mutation { enablePullRequestAutoMerge(input: $i) { b } }", None),
        ("mutation { addPullRequestReview(input: {event: APPROVE}) { b } }", {}),
        ("mutation { submitPullRequestReview(input: $i) { b } }", {"i": {"event": "APPROVE"}}),
        ("mutation { addPullRequestReview(input: $i) { b } }", '{"i": {"event": "APPROVE"}}'),
        ("{ repository { a: tempCloneToken } }", {}),
    ],
)
def test_refused_graphql(query, variables):
    with pytest.raises(Refused):
        api_rules.check_graphql(json.dumps({"query": query, "variables": variables}).encode())
