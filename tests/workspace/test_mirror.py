import asyncio
import base64
import os

import pytest

from engine.workspace import tree_reader
from engine.workspace.mirror import GitError, Mirror, PushRefused, Remote
from tests.workspace.conftest import commit, git, put

pytestmark = pytest.mark.anyio


@pytest.fixture
def remote(origin):
    return Remote(str(origin))


async def test_fetch(mirror, remote, origin):
    head = git(origin, "rev-parse", "HEAD")
    git(origin, "tag", "-am", "Version", "v1")
    git(origin, "branch", "a")
    for ref in ("HEAD", "refs/heads/a", "refs/tags/v1"):
        assert await mirror.fetch(remote, ref) == head
    git(origin, "branch", "-m", "a", "a/b")
    assert await mirror.fetch(remote, "refs/heads/a/b") == head
    assert await mirror.fetch(remote, "refs/heads/a") is None
    assert [await mirror.remote_head(remote, name) for name in ("a/b", "b")] == [head, None]
    with pytest.raises(GitError, match="not a valid name"):
        await mirror.fetch(remote, "refs/heads/*:refs/archon/*")


async def test_concurrent_first_use(mirror, remote, origin):
    async def use(number):
        own = Mirror(mirror.path)
        await own.pin(f"run{number}/base", head := await own.fetch(remote, "refs/heads/main"))
        await own.unpin(f"run{number}")
        return head

    assert set(await asyncio.gather(*map(use, range(12)))) == {git(origin, "rev-parse", "HEAD")}
    assert git(mirror.path, "for-each-ref", "refs/archon", "refs/incoming") == ""


async def test_unpin_takes_whole_names(mirror, remote):
    head = await mirror.fetch(remote, "HEAD")
    for name in ("run/a", "run/b/c", "run2/a"):
        await mirror.pin(name, head)
    await mirror.unpin("run")
    assert git(mirror.path, "for-each-ref", "refs/archon").endswith(
        f"{head} commit\trefs/archon/run2/a"
    )
    assert "run/" not in git(mirror.path, "for-each-ref", "refs/archon")


async def test_the_operators_git_settings_have_no_say(mirror, remote, own_home, monkeypatch):
    config = (
        f'[core]\nhooksPath = {own_home}\n[url "/none"]\ninsteadOf = /\n[commit]\ngpgSign = true'
    )
    put(own_home, {".gitconfig": config, "pre-push": "#!/bin/sh\nexit 1"})
    (own_home / "pre-push").chmod(0o755)
    for name in ("GIT_DIR", "GIT_OBJECT_DIRECTORY", "GIT_CONFIG_PARAMETERS", "GIT_AUTHOR_DATE"):
        monkeypatch.setenv(name, "/nonsense")
    head = await mirror.fetch(remote, "HEAD")
    made = await mirror.commit(await mirror.tree_of(head), [head], "-é\n\nWhy", ("Bot", "b@c.d"))
    await mirror.push(remote, made, "archon/a")
    assert git(remote.url, "log", "-1", "--format=%an %ce %B", "archon/a") == "Bot b@c.d -é\n\nWhy"


async def test_push_only_fast_forwards(mirror, remote, origin):
    head = await mirror.fetch(remote, "HEAD")
    await mirror.push(remote, head, "archon/a")
    older = git(origin, "rev-parse", "HEAD^")
    assert (await mirror.is_ancestor(older, head), await mirror.is_ancestor(head, older)) == (
        True,
        False,
    )
    with pytest.raises(PushRefused, match="non-fast-forward"):
        await mirror.push(remote, older, "archon/a")
    put(origin, {".git/hooks/pre-receive": "#!/bin/sh\necho Commits must be signed; exit 1"})
    (origin / ".git/hooks/pre-receive").chmod(0o755)
    with pytest.raises(PushRefused, match="Commits must be signed"):
        await mirror.push(remote, head, "archon/b")


@pytest.mark.parametrize(
    ("status", "transient"), [(503, True), (429, True), (404, False), (401, False)]
)
async def test_errors_never_quote_the_token(mirror, server, status, transient):
    async def token():
        return "hunter2"

    server.answer = lambda request: (status, {"Content-Type": "text/plain"}, b"Bad: hunter2")
    with pytest.raises(GitError) as caught:
        await mirror.fetch(Remote(f"{server.url}/a.git", token), "HEAD")
    assert (caught.value.transient, "hunter2" in str(caught.value)) == (transient, False)
    sent = server.seen[0].headers["authorization"].removeprefix("Basic ")
    assert base64.b64decode(sent) == b"x-access-token:hunter2"


async def test_a_diff_applies(mirror, remote, origin):
    old = await mirror.fetch(remote, "HEAD")
    (origin / "é blob").write_bytes(os.urandom(2000))
    (origin / "README.md").rename(origin / "moved")
    new = commit(origin, {"src/app.py": "two \r\n"})
    await mirror.fetch(remote, "HEAD")
    assert await mirror.changed_paths(old, new) == ["README.md", "moved", "src/app.py", "é blob"]
    git(origin, "reset", "-q", "--hard", old)
    git(origin, "apply", "--index", stdin=await mirror.diff(old, new))
    assert git(origin, "write-tree") == await mirror.tree_of(new)


async def test_read_files_follows_links_inside_the_tree(mirror, remote, origin):
    put(origin, {"AGENTS.md": "rules", "conf/a b": "a\n\n", "empty": ""})
    links = {"CLAUDE.md": "AGENTS.md", ".archon": "conf", "conf/code": "../src", "conf/self": "."}
    links |= {"conf/out": "/etc/hostname", "conf/up": "../..", "conf/loop": "loop", "conf/x": "y"}
    for link, target in links.items():
        (origin / link).symlink_to(target)
    head = commit(origin, {})
    await mirror.fetch(remote, "HEAD")
    assert mirror.read_files(head, ["CLAUDE.md", ".archon/", "no such 1", "../a", "./empty"]) == {
        "CLAUDE.md": b"rules",
        ".archon/a b": b"a\n\n",
        ".archon/code/app.py": b"one\n",
        "empty": b"",
    }
    with pytest.raises(GitError, match="no commit"):
        mirror.read_files("1" * 40, ["a"])


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_BYTES"])
async def test_read_files_is_limited(mirror, remote, monkeypatch, limit):
    monkeypatch.setattr(tree_reader, limit, 2)
    with pytest.raises(GitError, match="Too much to read at"):
        mirror.read_files(await mirror.fetch(remote, "HEAD"), ["."])
