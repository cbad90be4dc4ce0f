import asyncio

import pytest

from engine.rights import Rights
from engine.workspace.mirror import GitError, Remote
from tests.workspace.conftest import attempt, commit, git, sh

pytestmark = pytest.mark.anyio

BASE = [".gitignore", "README.md", "src/app.py"]


async def test_ordinary_git_works_inside(either, origin):
    assert await sh(either, "git status --short --branch") == "## archon/work"
    assert await sh(either, "git rev-parse origin/main") == git(origin, "rev-parse", "main")
    assert await sh(either, "echo 2 >README.md; git commit -qam Two; git rev-list --count @") == "3"


async def test_a_clean_tree_is_head_and_a_dirty_one_its_child(either, origin, mirror, files_of):
    base = git(origin, "rev-parse", "main")
    assert (await either.checkpoint()).commit == base
    await sh(
        either, "echo x > new; echo y > skip.log; rm README.md; echo a > staged; git add staged"
    )
    before = await sh(either, "git status --short; git rev-parse HEAD")
    checkpoint = await either.checkpoint()
    assert files_of(checkpoint.tree) == [".gitignore", "new", "src/app.py", "staged"]
    assert git(mirror.path, "rev-parse", f"{checkpoint.commit}^") == base
    assert git(mirror.path, "rev-parse", "refs/archon/run/checkpoint") == checkpoint.commit
    assert await sh(either, "git status --short; git rev-parse HEAD") == before
    assert await either.checkpoint() == checkpoint
    head = await sh(either, "git add -A; git commit -qm All; git rev-parse HEAD")
    assert (await either.checkpoint()).commit == head
    git(mirror.path, "fsck", "--strict")


async def test_binary_files_modes_symlinks_and_artifacts_are_restored(make):
    first = await make()
    listing = f"""
        find . {first.places.artifacts} -name .git -prune -o -printf '%p %y %m %l\\n' | sort
        sha1sum blob crlf {first.places.artifacts}/a/*; git status --short; git rev-parse HEAD"""
    await sh(
        first,
        f"""head -c 100000 /dev/urandom > blob; printf 'a\\r\\n' > crlf
        echo : > run.sh; chmod +x run.sh; git add run.sh; git commit -qm Script
        ln -s /etc/passwd link; rm README.md; touch $'odd\\n\\xff name' ./-n
        cd {first.places.artifacts}; mkdir a; echo '*' > .gitignore; echo plan > a/plan.log""",
    )
    checkpoint = await first.checkpoint()
    second = await make("elsewhere", restore=checkpoint)
    assert await sh(second, listing) == await sh(first, listing)
    again = await second.checkpoint()
    assert (again.tree, again.artifacts) == (checkpoint.tree, checkpoint.artifacts)


@pytest.mark.parametrize(
    "steps",
    [
        ["rm -r src; ln -s /etc src", "rm src; mkdir src; echo one > src/app.py"],
        [
            "rm README.md; mkdir README.md; echo x > README.md/a",
            "rm -r README.md",
            "touch README.md",
        ],
        ["mv src lib; ln -s lib src", "echo 2 > lib/app.py", "rm src; echo f > src"],
        ["echo x > out", "echo out >> .gitignore", "git checkout .gitignore"],
        ["echo x > a.log; git add -f a.log", "git commit -qm Log; rm a.log", "echo y > a.log"],
        [
            "echo two > src/app.py",
            "echo six > src/app.py",
            "git checkout -q src",
            "git reset -q @^",
        ],
    ],
)
async def test_each_snapshot_is_what_git_add_would_give(workspace, steps):
    expected = "cp .git/index /tmp/i; export GIT_INDEX_FILE=/tmp/i; git add -A; git write-tree"
    for step in steps:
        await sh(workspace, step)
        assert (await workspace.checkpoint()).tree == await sh(workspace, expected), step


async def test_junk_is_left_out_unless_tracked(make, origin, files_of):
    commit(origin, {"node_modules/kept.js": "1"})
    workspace = await make()
    await sh(
        workspace,
        """mkdir -p src/__pycache__ a.egg-info .venv target/debug env lib/target
        touch src/__pycache__/a b.pyc .coverage a.egg-info/a .venv/a node_modules/new.js
        touch target/{CACHEDIR.TAG,debug/app} env/{pyvenv.cfg,python} lib/target/real.rs""",
    )
    kept = {"node_modules/kept.js", "lib/target/real.rs"}
    assert set(files_of((await workspace.checkpoint()).tree)) == {*BASE, *kept}


async def test_planted_attributes_and_index_flags_do_not_change_a_snapshot(workspace, mirror):
    await sh(
        workspace,
        """git config filter.lie.clean 'echo lie'; git config core.fileMode false
        echo '* filter=lie text ident working-tree-encoding=UTF-16' > .gitattributes
        echo hidden > .git/info/exclude; git update-index --skip-worktree README.md
        printf '$Id: 1 $\\r\\n' | tee hidden > README.md""",
    )
    files = mirror.read_files((await workspace.checkpoint()).commit, ["hidden", "README.md"])
    assert files == {"hidden": b"$Id: 1 $\r\n", "README.md": b"$Id: 1 $\r\n"}


@pytest.mark.parametrize(
    "wreck",
    [
        "rm -rf .git",
        "echo '[' > .git/config",
        "echo junk > .git/index; echo 1111111111111111111111111111111111111111 > .git/HEAD",
        "rm -rf .git; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a",
        "rm -rf .git; ln -s /archon/keeper .git",
        "git rev-parse HEAD^{tree} > /tmp/t; cp /tmp/t .git/HEAD",
    ],
)
async def test_work_survives_a_wrecked_repository(workspace, mirror, origin, files_of, wreck):
    await sh(workspace, f"echo work > new; {wreck}")
    checkpoint = await workspace.checkpoint()
    assert set(files_of(checkpoint.tree)) == {*BASE, "new"}
    assert git(mirror.path, "rev-parse", f"{checkpoint.commit}^") == git(origin, "rev-parse", "@")
    await workspace.adopt(checkpoint.commit)
    assert await sh(workspace, "git status --short; git rev-parse HEAD") == checkpoint.commit


async def test_unreadable_files_are_saved(workspace, files_of):
    await sh(workspace, "mkdir shut; echo a > shut/a; echo b > b; chmod 0 shut b")
    assert set(files_of((await workspace.checkpoint()).tree)) == {*BASE, "shut/a", "b"}


@pytest.mark.parametrize("then", ["", "git add -A", "git add -A; git commit -qm Nested"])
async def test_files_in_nested_repositories_are_saved(workspace, files_of, then):
    await sh(
        workspace,
        f"""git init -q app; cd app; echo a > a; git add a
        git -c user.name=a -c user.email=a@b commit -qm a; git init -q deep; echo b > deep/b
        cd ..; {then}""",
    )
    for _ in range(2):
        assert set(files_of((await workspace.checkpoint()).tree)) == {*BASE, "app/a", "app/deep/b"}


async def test_edits_in_a_submodule_are_reported(workspace, files_of):
    await sh(
        workspace,
        """git clone -q . /tmp/lib; git -c protocol.file.allow=always submodule -q add /tmp/lib lib
        git commit -qm Submodule""",
    )
    clean = await workspace.checkpoint()
    assert "lib" in files_of(clean.tree)
    assert clean.unsaved == ()
    await sh(workspace, "echo edit > lib/README.md; mkdir .GIT; touch .GIT/a")
    assert (await workspace.checkpoint()).unsaved == (".GIT/a", "lib")


async def test_a_tree_that_fails_fsck_stays_out_of_the_mirror(workspace):
    await sh(workspace, """printf '[submodule "a"]\\npath = a\\nurl = -x\\n' > .gitmodules""")
    with pytest.raises(GitError, match="gitmodules"):
        await workspace.checkpoint()


async def test_a_cancelled_checkpoint_does_not_spoil_the_next(workspace, files_of):
    await sh(workspace, "mkdir many; cd many; seq 300 | xargs touch")
    for delay in (0.01, 0.04, 0.07, 0.1):
        task = asyncio.create_task(workspace.checkpoint())
        await asyncio.sleep(delay)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    assert len(files_of((await workspace.checkpoint()).tree)) == 303


async def test_a_gate_leaves_no_trace(either):
    await sh(either, "echo work > draft; echo two > src/app.py; mkdir empty")
    state = "find . -name .git -prune -o ! -name '*.log' -print | sort; cat draft src/*; git log"
    before = await sh(either, state)
    async with either.guarded(keep_new=False) as checkpoint:
        await sh(
            either,
            """echo gate | tee draft src/app.py empty/a kept.log; rm README.md
            mkdir -p out/deep; echo x > out/.gitignore; touch out/x out/deep/y
            git add -A; git commit -qm Gate; git init -q clone; touch clone/a""",
        )
        assert await either.checkpoint() == checkpoint
    assert await sh(either, state) == before
    assert await sh(either, "cat kept.log; test ! -e clone") == "gate"
    assert await either.checkpoint() == checkpoint


async def test_files_from_setup_stay_on_disk_and_out_of_checkpoints(make, files_of):
    workspace = await make()
    async with workspace.guarded(keep_new=True) as checkpoint:
        await sh(
            workspace, "echo x > README.md; mkdir deps; cd deps; seq 500 | xargs touch ../lock"
        )
    assert await sh(workspace, "cat README.md; git status --short") == "hello"
    await workspace.close()
    workspace = await make()
    async with workspace.guarded(keep_new=False):
        pass
    assert await workspace.checkpoint() == checkpoint
    await sh(workspace, "git add -f deps/1; git commit -qm Forced; touch deps/mine")
    await (await workspace.sandbox(Rights())).write(f"{workspace.places.worktree}/lock", b"mine")
    assert set(files_of((await workspace.checkpoint()).tree)) == {*BASE, "lock", "deps/mine"}


@pytest.mark.parametrize(
    "command",
    [
        "git merge -q --no-commit --no-ff origin/main",
        "git merge -q origin/main",
        "git cherry-pick origin/main",
        "git checkout origin/main -- lock",
        "git reset -q --hard origin/main",
    ],
)
async def test_a_file_that_git_brings_replaces_one_from_setup(
    workspace, mirror, origin, files_of, command
):
    async with workspace.guarded(keep_new=True):
        await sh(workspace, "echo same | tee lock other")
    theirs = commit(origin, {"lock": "same\n"})
    await mirror.fetch(Remote(str(origin)), "HEAD")
    await sh(workspace, f"git update-ref refs/remotes/origin/main {theirs}; {command}")
    await sh(workspace, "git add -f other")
    assert set(files_of((await workspace.checkpoint()).tree)) == {*BASE, "lock"}


@pytest.mark.parametrize("keep_new", [True, False])
async def test_ignored_files_of_setup_and_gates_stay_out_when_unignored(make, files_of, keep_new):
    workspace = await make()
    await sh(workspace, "echo out/ >> .gitignore; touch mine.log")
    async with workspace.guarded(keep_new):
        await sh(workspace, "mkdir -p out/deep logs; touch a.log logs/b.log out/deep/c out/forced")
    await workspace.close()
    workspace = await make()
    await sh(workspace, ": > .gitignore; touch logs/mine; git add -A; git add -f out/forced")
    await (await workspace.sandbox(Rights())).write("out/written", b"mine")
    mine = {"mine.log", "logs/mine", "out/forced", "out/written"}
    assert set(files_of((await workspace.checkpoint()).tree)) == {*BASE, *mine}
    assert await workspace.not_saved(["out/written", "a.log"]) == ["a.log"]


@pytest.mark.parametrize("keep_new", [True, False])
async def test_open_finishes_a_guard_that_was_cut_off(make, keep_new):
    crashed = await make()
    await sh(crashed, "echo work > draft")
    guard = crashed.guarded(keep_new)
    checkpoint = await guard.__aenter__()
    await sh(crashed, "echo gate | tee draft made; touch .git/index.lock")
    await crashed.close()
    workspace = await make()
    assert await sh(workspace, "cat draft; git add draft") == "work"
    assert ((await attempt(workspace, "test -e made")).exit.code == 0) == keep_new
    assert await workspace.checkpoint() == checkpoint
    await guard.__aexit__(None, None, None)


async def test_adopt_moves_the_branch_and_keeps_the_files(either, mirror, origin):
    await sh(either, "echo x > new")
    tree = (await either.checkpoint()).tree
    published = await mirror.commit(tree, [git(origin, "rev-parse", "@")], "New", ("A", "a@b"))
    await either.adopt(published)
    assert await sh(either, "git status --short --branch") == "## archon/work"
    assert (await either.checkpoint()).commit == published


@pytest.mark.parametrize("ours", ["true", "touch mine; git add mine; git commit -qm Mine"])
async def test_merge_keeps_uncommitted_work(either, mirror, origin, ours):
    await sh(either, f"{ours}; echo work > draft; echo two > src/app.py")
    (origin / "README.md").unlink()
    theirs = commit(origin, {"theirs": "person\n"})
    await mirror.fetch(Remote(str(origin)), "HEAD")
    assert await either.merge(theirs) == []
    assert await sh(either, "cat theirs draft; test ! -e README.md") == "person\nwork"
    assert await sh(either, "git status --short") == "M src/app.py\n?? draft"
    merged = await either.checkpoint()
    assert await mirror.is_ancestor(theirs, merged.commit)
    assert await either.merge(theirs) == []
    assert await either.checkpoint() == merged


async def test_a_conflicting_merge_changes_nothing(workspace, mirror, origin):
    await sh(workspace, "echo ours > src/app.py")
    before = await workspace.checkpoint()
    theirs = commit(origin, {"src/app.py": "theirs\n", "other": "x"})
    await mirror.fetch(Remote(str(origin)), "HEAD")
    assert await workspace.merge(theirs) == ["src/app.py"]
    assert await workspace.checkpoint() == before


async def test_copied_files_are_never_committed(workspace, tmp_path, files_of):
    (tmp_path / "tools").mkdir()
    script = tmp_path / "tools" / "go"
    script.write_text("#!/bin/sh\necho went")
    script.chmod(0o755)
    await workspace.copy_in({".env": script, "bin": script.parent, "README.md": script})
    assert await sh(workspace, "bin/go; ./.env; cat README.md; git add -A") == "went\nwent\nhello"
    assert files_of((await workspace.checkpoint()).tree) == BASE
    with pytest.raises(ValueError, match="inside the worktree"):
        await workspace.copy_in({"../out": script})
