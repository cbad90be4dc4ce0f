import os
from pathlib import Path

import pytest

from engine.rights import Rights
from engine.workspace.mirror import Remote
from engine.workspace.workspace import Isolation
from tests.workspace.conftest import attempt, commit, git, put, sh

pytestmark = pytest.mark.anyio


async def test_the_environment_holds_no_secret(either, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ARCHON_PRIVATE_KEY", "GH_TOKEN", "ANYTHING_ELSE"):
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("LC_TIME", "C")
    seen = await sh(either, "env")
    assert "hunter2" not in seen
    assert "LC_TIME=C" in seen
    assert f"PATH={either.places.home}/.local/bin:" in seen


async def test_the_data_directory_and_other_runs_are_absent(make, tmp_path, own_home, monkeypatch):
    monkeypatch.setenv("ARCHON_WEBHOOK_SECRET", "hunter2")
    put(tmp_path, {"data/hunter.db": "hunter2"})
    put(own_home, {".ssh/hunter": "hunter2"})
    await sh(await make("other"), "echo hunter2 | tee hunter ~/hunter /tmp/hunter")
    workspace = await make()
    search = """env; cat /proc/*/environ /proc/*/cmdline 2>/dev/null | grep -ac 'hunter[2]'
        find /archon /tmp /etc /run /dev -name 'hunter*' 2>/dev/null"""
    seen = (await attempt(workspace, f"set +e; {search}")).output.decode()
    assert seen.endswith("\n0\n")
    assert str(tmp_path) not in seen
    for path in (tmp_path / "data", own_home, "/etc/shadow", "/etc/ssh", "/etc/ssl/private"):
        await sh(workspace, f"test ! -e {path}")


async def test_the_user_is_ordinary_and_the_system_read_only(workspace):
    assert await sh(workspace, "id -un; id -u") == "archon\n1000"
    assert await sh(workspace, "awk '/CapEff/ {print $2}' /proc/self/status") == "0" * 16
    for folder in ("/", "/usr", "/etc", "/archon/objects", workspace.places.sources):
        await sh(workspace, f"test -d {folder} -a ! -w {folder}")
    await sh(workspace, "test ! -e /archon/keeper")


async def test_planted_config_and_hooks_do_nothing(workspace, mirror, origin, tmp_path):
    """The script leaves its mark if it runs on the host or beside the engine's git directory."""
    mark = tmp_path / "mark"
    script = f"#!/bin/sh\ntouch {mark}; test -d /archon/keeper && touch /archon/artifacts/mark; cat"
    await (await workspace.sandbox(Rights())).write("trap", script.encode())
    await sh(
        workspace,
        """chmod +x trap; echo '* filter=x diff=x merge=x' > .gitattributes
        git init -q sub; cp trap sub; git -C sub add trap
        git -C sub -c user.name=a -c user.email=a@b commit -qm a
        git submodule -q add ./sub sub; git add -A; git commit -qm Traps; echo >> sub/trap
        for repository in .git sub/.git; do
            mkdir -p $repository/hooks; rm -f $repository/info/attributes
            for hook in post-index-change reference-transaction post-checkout post-merge; do
                cp trap $repository/hooks/$hook
            done
            for key in core.{fsmonitor,pager,sshCommand} filter.x.{clean,smudge} merge.x.driver; do
                git config -f $repository/config $key './trap </dev/null'
            done
        done; echo change > README.md""",
    )
    async with workspace.guarded(keep_new=False) as checkpoint:
        await sh(workspace, "echo gate > README.md")
    await workspace.adopt(checkpoint.commit)
    theirs = commit(origin, {"theirs": "x"})
    await mirror.fetch(Remote(str(origin)), "HEAD")
    assert await workspace.merge(theirs) == []
    await mirror.diff(checkpoint.commit, (await workspace.checkpoint()).commit)
    await workspace.close()
    await workspace.open()
    assert await sh(workspace, "ls /archon/artifacts") == ""
    await workspace.remove()
    assert not mark.exists()


async def test_planted_symlinks_do_nothing(workspace, mirror, tmp_path):
    outside = tmp_path / "outside"
    put(outside, {"app.py": "secret"})
    outside.chmod(0o555)
    sandbox = await workspace.sandbox(Rights())
    await sh(
        workspace, f"for at in link /archon/artifacts/link ~/link; do ln -s {outside} $at; done"
    )
    with pytest.raises(FileNotFoundError):
        await sandbox.read("link/app.py", limit=10)
    with pytest.raises(FileNotFoundError):
        await sandbox.write("link/app.py", b"changed")
    async with workspace.guarded(keep_new=False) as checkpoint:
        await sh(workspace, f"rm -r src; ln -s {outside} src; ln -s {outside} new")
    assert await sh(workspace, "cat src/app.py") == "one"
    assert mirror.read_files(checkpoint.commit, ["link", "link/app.py"]) == {}
    await workspace.remove()
    assert ((outside / "app.py").read_text(), outside.stat().st_mode & 0o777) == ("secret", 0o555)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays out an operator's home, in which each program prints a file of its installation."""
    home = tmp_path / "operator"

    def install(path, programs, links=(), others=()):
        put(home, dict.fromkeys(others, "secret"))
        for program, needed in programs.items():
            put(home, {program: f"#!/bin/sh\ncat {home / needed}", needed: "works"})
            (home / program).chmod(0o755)
        for link, target in dict(links).items():
            (home / link).parent.mkdir(parents=True, exist_ok=True)
            (home / link).symlink_to(target)
        monkeypatch.setenv("PATH", f"{home / path}:{os.environ['PATH']}")
        return home

    return install


@pytest.mark.parametrize(
    ("path", "programs", "links", "secrets"),
    [
        (".pyenv/shims", {".pyenv/shims/tool": ".pyenv/versions/3/a"}, {}, [".pyenv/.git/config"]),
        (
            ".cargo/bin",
            {".cargo/bin/rustup": ".rustup/toolchains/stable/a"},
            {".cargo/bin/tool": "rustup"},
            [".cargo/credentials.toml"],
        ),
        (
            ".nvm/current/bin",
            {".nvm/v20/bin/tool": ".nvm/v20/lib/node_modules/a"},
            {".nvm/current": "v20"},
            [".nvm/v20/etc/npmrc", ".npmrc"],
        ),
        (
            ".local/bin",
            {".local/lib/node_modules/a/cli.js": ".local/lib/node_modules/b/index.js"},
            {".local/bin/tool": "../lib/node_modules/a/cli.js"},
            [".local/share/keyrings/a"],
        ),
        (
            ".local/bin",
            {".local/share/uv/tools/a/bin/tool": ".local/share/uv/python/3/lib/os.py"},
            {
                ".local/bin/tool": "../share/uv/tools/a/bin/tool",
                ".local/share/uv/tools/a/bin/python": "../../../python/3/bin/python",
            },
            [".local/share/uv/credentials/a"],
        ),
        ("app/.venv/bin", {"app/.venv/bin/tool": "app/.venv/lib/a"}, {}, ["app/.env", "app/a.py"]),
        ("app/bin", {"app/bin/tool": "app/bin/a"}, {}, ["app/.git/config", "app/lib/a.rb"]),
        ("conda/bin", {"conda/bin/tool": "conda/conda-meta/a"}, {}, ["conda/.condarc"]),
    ],
)
async def test_toolchains_work_without_their_neighbours(
    make, install, path, programs, links, secrets
):
    home = install(path, programs, links, secrets)
    workspace = await make()
    assert await sh(workspace, f"tool; test ! -w {home / path}") == "works"
    assert (await attempt(workspace, f"grep -rl secret {home}")).output == b""


async def test_hidden_paths_inside_a_toolchain(make, install):
    home = install("t/bin", {"t/bin/tool": "t/lib/a"}, others=["t/lib/data/db", "t/bin/key.pem"])
    workspace = await make(
        isolation=Isolation(hidden=(home / "t/lib/data", home / "t/bin/key.pem"))
    )
    assert (await attempt(workspace, f"tool; grep -rs secret {home}")).output == b"works"


async def test_the_operators_certificates_are_passed_on(make, tmp_path, monkeypatch):
    put(tmp_path, {"tls/ca.pem": "certificate", "tls/key.pem": "secret"})
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "tls/ca.pem"))
    assert await sh(await make(), "cat $(dirname $NODE_EXTRA_CA_CERTS)/*") == "certificate"


async def test_without_a_sandbox_paths_are_real(make, tmp_path):
    workspace = await make(isolation=Isolation(enabled=False))
    assert await sh(workspace, "echo $HOME") == str(Path.home())
    assert Path(await sh(workspace, "pwd")).is_relative_to(tmp_path)


@pytest.mark.parametrize("linked", [False, True])
async def test_a_checkouts_git_directory_is_read_only(make, origin, tmp_path, linked):
    checkout = tmp_path / "linked" if linked else origin
    git(origin, "worktree", "add", "-q", tmp_path / "linked")
    workspace = await make(checkout=checkout)
    assert await sh(workspace, "touch new; git status --short") == "?? new"
    for script in (
        "git config core.fsmonitor trap",
        "touch $(git rev-parse --git-path hooks)/pre-commit",
        "echo .. > $(git rev-parse --git-dir)/commondir",
        "mv .git old",
        "echo gitdir: a > .git",
    ):
        assert (await attempt(workspace, script)).exit.code, script


async def test_a_checkout_protects_its_secrets_and_the_hosts_programs(make, install):
    home = install("app/.venv/bin", {"app/.venv/bin/tool": "app/a"}, others=["app/conf/key.pem"])
    workspace = await make(
        checkout=home / "app", isolation=Isolation(hidden=(home / "app/conf/key.pem",))
    )
    assert await sh(workspace, "tool; touch conf/other") == "works"
    for script in ("grep secret conf/key.pem", "mv conf b", "touch .venv/bin/git", "mv .venv b"):
        assert (await attempt(workspace, script)).exit.code, script
