import asyncio
import fcntl
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from engine.language.values import LargeText
from engine.rights import Rights
from engine.workspace import spawner
from engine.workspace.contract import SandboxUnavailable
from engine.workspace.sandbox import check_sandbox
from tests.workspace.conftest import attempt, put, sh

pytestmark = pytest.mark.anyio

# Leaves a process with no parent, session or environment in common with the command. It holds a
# lock for as long as it lives.
DAEMON = """(env -i setsid flock {0}/lock sh -c 'touch {0}/up; exec sleep 300' >/dev/null 2>&1 &)
    until [ -e {0}/up ]; do sleep 0.01; done"""


def ends(state):
    with (state / "lock").open() as lock:
        for _ in range(1000):
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            except BlockingIOError:
                time.sleep(0.01)
    return False


@pytest.fixture
def state(tmp_path):
    return tmp_path / "data" / "state"


async def test_output_goes_to_host_files(either, tmp_path):
    sandbox = await either.sandbox(Rights())
    out, err = tmp_path / "out", tmp_path / "err"
    argv = ["bash", "-c", "cat; echo $A; echo 2 >&2; echo 3 >/dev/stderr; pwd >/dev/stdout; exit 3"]
    exit = await sandbox.run(argv, stdout=out, stderr=err, env={"A": "é"})
    assert (exit.code, err.read_text()) == (3, "2\n3\n")
    assert out.read_text() == f"é\n{sandbox.places.worktree}\n"
    await sandbox.run(argv, stdout=out, stderr=out)
    assert out.read_text() == f"\n2\n3\n{sandbox.places.worktree}\n"


@pytest.mark.parametrize(
    ("argv", "code", "said"),
    [
        (["no-such-program"], 127, b"no-such-program: command not found"),
        (["./README.md"], 126, b"Permission denied"),
        (["echo", "a" * 3_000_000], 126, b"too long"),
        (["echo", "a\0"], 126, b"null byte"),
        (["sh", "-c", "kill -9 $$"], 137, b""),
        (["bash", "-o", "pipefail", "-c", "yes | head -1"], 141, b"y"),
    ],
)
async def test_exit_codes(workspace, argv, code, said):
    done = await (await workspace.sandbox(Rights())).capture(argv)
    assert (done.exit.code, said in done.output) == (code, True)


async def test_capture_keeps_the_start_and_the_end(workspace):
    done = await attempt(workspace, "cat", stdin=b"start" + b"." * 500_000 + b"end", limit=10)
    assert (done.output, done.size) == (b"start..end", 500_008)


async def test_output_is_bounded(make, tmp_path, monkeypatch):
    source = Path(spawner.__file__).read_text()
    put(tmp_path, {"small.py": source.replace("OUTPUT_LIMIT = 2**30", "OUTPUT_LIMIT = 100_000")})
    monkeypatch.setattr(spawner, "__file__", str(tmp_path / "small.py"))
    done = await attempt(await make(), "yes")
    assert (done.exit.code, done.size) == (137, 100_000)
    assert "print less" in done.exit.refusals[0]


async def test_a_thousand_commands_at_once(workspace):
    sandbox = await workspace.sandbox(Rights())
    await sh(
        workspace, "(flock -F /tmp/gate sh -c 'echo $$ >/tmp/pid; exec sleep 300' &); sleep .1"
    )
    waiting = [sandbox.capture(["flock", "-sF", "/tmp/gate", "echo", f"{n}"]) for n in range(1000)]
    *done, _ = await asyncio.gather(*waiting, sh(workspace, "kill $(cat /tmp/pid)"))
    assert [int(each.output) for each in done] == list(range(1000))


async def test_a_timeout_ends_the_whole_tree_and_no_other(either, state):
    other = await sh(either, "sleep 300 & echo $!")
    done = await attempt(either, f"{DAEMON.format(either.places.state)}; sleep 300", timeout=1)
    assert done.exit.timed_out
    assert ends(state)
    await sh(either, f"kill -0 {other}")


async def test_cancelling_ends_the_whole_tree(either, state):
    task = asyncio.create_task(sh(either, f"{DAEMON.format(either.places.state)}; sleep 300"))
    while not (state / "up").exists():
        await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert ends(state)


async def test_background_processes_live_until_close(either, state):
    sandbox = await either.sandbox(Rights())
    await sh(either, DAEMON.format(either.places.state))
    assert (await attempt(either, f"flock -n {either.places.state}/lock true")).exit.code == 1
    await either.close()
    assert ends(state)
    with pytest.raises(SandboxUnavailable):
        await sandbox.capture(["true"])


SERVER = """
import asyncio, pathlib, sys
from engine.rights import Rights
from engine.workspace.workspace import Isolation, Workspace

async def main(root, enabled, script):
    workspace = Workspace(
        name="run", directory=root / "run", mirror=None, base=None, branch="", base_branch=None,
        state_dir=root / "state", sources_dir=root / "sources", checkout=root.parent / "origin",
        isolation=Isolation(enabled=enabled),
    )
    await workspace.open()
    sandbox = await workspace.sandbox(Rights())
    await sandbox.capture(["sh", "-c", script.format(workspace.places.state)])
    print("up", flush=True)
    await asyncio.sleep(300)

asyncio.run(main(pathlib.Path(sys.argv[1]), sys.argv[2] == "True", sys.argv[3]))
"""


@pytest.mark.parametrize("enabled", [True, False])
def test_processes_end_with_a_killed_server(origin, state, enabled):
    argv = [sys.executable, "-c", SERVER, state.parent, str(enabled), DAEMON]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as server:
        line = server.stdout.readline()
        server.send_signal(signal.SIGKILL)
    assert line == b"up\n"
    assert ends(state)


async def test_commands_cannot_harm_the_spawner(workspace):
    sandbox = await workspace.sandbox(Rights())
    await sh(workspace, "for signal in KILL STOP INT TERM SEGV; do kill -$signal 1; done")
    for script in ("readlink /proc/1/fd/0", "cat /proc/1/environ", "echo > /archon/spawner.py"):
        assert (await attempt(workspace, script)).exit.code
    assert await sh(workspace, "ls /proc/self/fd | xargs") == "0 1 2 3"
    assert await workspace.sandbox(Rights()) is sandbox


async def test_read_and_write(either):
    sandbox = await either.sandbox(Rights())
    await sandbox.write("a/b/c", b"\0\xffdata")
    assert await sandbox.read(f"{sandbox.places.worktree}/a/b/c", limit=4) == b"\0\xffda"
    await sh(either, "mkfifo fifo")
    for path, error in [("none", FileNotFoundError), ("a", IsADirectoryError), ("fifo", OSError)]:
        with pytest.raises(error, match=path):
            await sandbox.read(path, limit=1)
    for path, error in [("README.md/a", NotADirectoryError), ("fifo", OSError), ("\0", OSError)]:
        with pytest.raises(error):
            await sandbox.write(path, b"")


async def test_staged_values_are_read_only_and_then_gone(workspace, tmp_path):
    put(tmp_path, {"large": "large"})
    with workspace.stage() as stage:
        paths = [stage.put(value) for value in ("é", {"a": 1}, LargeText(tmp_path / "large"))]
        assert await sh(workspace, f"cat {' '.join(paths)}") == 'é{"a":1}large'
        for script in (f"echo > {paths[2]}", f"ls {Path(paths[0]).parent}", f"ln {paths[2]} a"):
            assert (await attempt(workspace, script)).exit.code
        assert stage.sources == workspace.places.sources
    assert (await attempt(workspace, f"cat {paths[0]}")).exit.code
    assert (tmp_path / "large").read_text() == "large"


async def test_homes(workspace):
    wider = Rights(network="public")
    setup = await workspace.sandbox(wider, setup=True)
    await setup.write(f"{setup.places.home}/.local/bin/git", b"#!/bin/sh\necho mine")
    await setup.capture(["sh", "-c", "chmod +x ~/.local/bin/git"])
    await workspace.end_setup()
    with pytest.raises(SandboxUnavailable):
        await setup.capture(["true"])
    assert await sh(workspace, "git") == "mine"
    assert await sh(workspace, "ls -A ~; touch ~/wide /tmp/wide", wider) == ""
    assert await sh(workspace, "ls -A ~; test ! -e /tmp/wide") == ".local"
    await workspace.close()
    assert await sh(workspace, "ls ~", wider) == "wide"


async def test_check_sandbox_passes_here():
    assert await check_sandbox() is None


@pytest.mark.parametrize(
    ("failure", "fix"),
    [
        (None, "install bubblewrap"),
        ("setting up uid map: Permission denied", "apparmor_restrict_unprivileged_userns"),
        ("No permissions to create new namespace", "seccomp=unconfined"),
        ("Can't mount proc on /newroot/proc", "systempaths=unconfined"),
    ],
)
async def test_check_sandbox_gives_the_fix(tmp_path, monkeypatch, failure, fix):
    if failure:
        put(tmp_path, {"bwrap": f'#!/bin/sh\necho "bwrap: {failure}" >&2; exit 1'})
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxUnavailable, match=fix):
        await check_sandbox()


async def test_check_sandbox_on_macos(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(SandboxUnavailable, match="--no-sandbox"):
        await check_sandbox()
