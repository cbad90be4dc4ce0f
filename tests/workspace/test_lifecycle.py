import shutil

import pytest

from engine.workspace.mirror import GitError, Remote
from engine.workspace.workspace import Isolation
from tests.workspace.conftest import commit, git, put, sh

pytestmark = pytest.mark.anyio


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "data" / "runs" / "run"


async def test_reopening_keeps_work_that_is_newer_than_the_checkpoint(make):
    first = await make()
    checkpoint = await first.checkpoint()
    await sh(first, "echo later > later; rm -rf .git")
    await first.close()
    second = await make(restore=checkpoint, isolation=Isolation(enabled=False))
    await second.open()
    assert await sh(second, "git status --short") == "?? later"


@pytest.mark.parametrize("lost", ["state.json", "worktree"])
async def test_a_half_made_worktree_is_made_again(make, directory, lost):
    await (await make()).close()
    (directory / "worktree/README.md").unlink()
    shutil.move(directory / lost, directory / "gone")
    assert await sh(await make(), "git status --short; cat README.md") == "hello"


async def test_a_missing_base_and_a_bad_branch_are_named(make):
    with pytest.raises(GitError, match="1" * 40):
        await make(base="1" * 40)
    with pytest.raises(GitError, match="not a valid name"):
        await make(branch="../../escape")


async def test_remove_deletes_everything_but_the_pins(workspace, directory, mirror):
    await sh(workspace, "echo x > new")
    checkpoint = await workspace.checkpoint()
    await sh(
        workspace, "mkdir -p ~/a/b $(printf 'd/%.0s' {1..1500}); touch ~/a/b/c; chmod 0 ~/a/b ~/a"
    )
    await workspace.remove()
    assert not directory.exists()
    git(mirror.path, "-c", "gc.pruneExpire=now", "gc", "-q")
    assert mirror.read_files(checkpoint.commit, ["new"]) == {"new": b"x\n"}


async def test_a_run_from_a_shallow_clone(make, origin, mirror, tmp_path):
    git(tmp_path, "clone", "-q", "--depth=1", origin.as_uri(), "shallow")
    remote = Remote(str(tmp_path / "shallow"))
    base = await mirror.fetch(remote, "HEAD")
    workspace = await make(base=base)
    assert (
        await sh(workspace, "touch a; git add a; git commit -qm A; git rev-list --count @") == "2"
    )
    checkpoint = await workspace.checkpoint()
    await mirror.push(remote, checkpoint.commit, "archon/work")
    assert git(remote.url, "rev-parse", "archon/work^") == base


@pytest.mark.parametrize("own", [False, True])
async def test_a_child_starts_from_its_parents_files(make, origin, directory, own):
    options = {"checkout": origin} if own else {}
    parent = await make(**options)
    await sh(parent, "echo first > draft; touch ~/parent")
    child = await parent.child("kid")
    assert await parent.child("kid") is child
    assert await sh(child, "cat draft; ls ~; git branch --show-current") == "first\narchon/kid"
    await sh(child, "touch theirs /archon/artifacts/report")
    assert (await child.checkpoint()).tree != (await parent.checkpoint()).tree
    assert (
        await sh(parent, "test ! -e theirs; echo second > draft; ls /archon/artifacts") == "report"
    )
    await parent.close()
    parent = await make(**options)
    assert await sh(await parent.child("kid"), "cat draft theirs") == "first"
    await parent.remove()
    assert not directory.exists()


@pytest.mark.parametrize("enabled", [True, False])
async def test_a_checkout_is_hashed_and_never_touched(make, origin, enabled):
    def git_files():
        return {path: path.read_bytes() for path in origin.glob(".git/**/*") if path.is_file()}

    head = commit(origin, {"kept.log": "tracked"})
    before = git_files()
    workspace = await make(checkout=origin, isolation=Isolation(enabled=enabled))
    assert (await workspace.checkpoint()).commit == head
    put(origin, {"draft": "mine"})
    async with workspace.guarded(keep_new=False) as checkpoint:
        await sh(workspace, "touch report.xml")
    assert checkpoint.commit != head
    assert await workspace.checkpoint() == checkpoint
    async with workspace.guarded(keep_new=False):
        await sh(workspace, "echo gate > kept.log")
    assert (await workspace.checkpoint()).tree != checkpoint.tree
    await workspace.adopt(head)
    await workspace.remove()
    assert git_files() == before
    assert git(origin, "status", "--short") == "M kept.log\n?? draft\n?? report.xml"


@pytest.mark.parametrize("enabled", [True, False])
async def test_a_plain_folder_that_holds_the_data_directory(make, tmp_path, enabled):
    folder = tmp_path / "plain"
    put(folder, {"a": "1"})
    isolation = Isolation(enabled=enabled, hidden=(folder / "data",))
    workspace = await make(checkout=folder, directory=folder / "data/run", isolation=isolation)
    first = await workspace.checkpoint()
    put(folder, {"data/journal": "grows"})
    assert await workspace.checkpoint() == first
    await sh(workspace, "echo 2 > a")
    assert (await workspace.checkpoint()).tree != first.tree
