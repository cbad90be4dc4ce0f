"""Times `/archon implement` from its webhook to the first model request, and counts its writes.

The server is a process of its own. GitHub and an instant model are on loopback, in this one.
"""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from github_app.testing.app import wait_until
from github_app.testing.github import Repository, StandInGitHub
from github_app.testing.model import (
    ModelRequest,
    Reply,
    ScriptedModel,
    call,
    is_review,
    say,
    verdicts,
)

SIZES = (100, 10_000)
REPEATS = 5


def agent(request: ModelRequest) -> Reply:
    if is_review(request):
        return verdicts(request)
    if "carry out" in request.prompt and request.turn == 0:
        return call("Write", file_path="new.txt", content="42\n")
    return say("Done.")


@contextmanager
def server(github: StandInGitHub, model: ScriptedModel, home: Path) -> Iterator[None]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {
        **github.settings(),
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "ANTHROPIC_API_KEY": model.api_key,
        "ANTHROPIC_BASE_URL": model.url,
    }
    command = [sys.executable, "-m", "github_app.cli", "serve", "--port", str(port)]

    def healthy() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/healthz").is_success
        return False

    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(healthy)
            github.webhook_url = f"http://127.0.0.1:{port}/webhooks/github"
            yield
        finally:
            process.terminate()


def one_run(github: StandInGitHub, model: ScriptedModel, repo: Repository) -> tuple[float, int]:
    """Seconds to the first model request, and the writes of the whole run."""
    issue = repo.open_issue("Add the answer")
    requests, writes, pulls = len(model.requests), len(github.writes), len(repo.pulls)
    start = time.monotonic()
    issue.comment("/archon implement")
    pull = wait_until(lambda: repo.pulls[pulls:])[0]
    wait_until(lambda: "waiting for a decision" in issue.comments[-1].body)
    pull.review("approved")
    wait_until(lambda: "`implement` completed" in issue.comments[-1].body)
    time.sleep(1)  # for the run's folder to be deleted
    return model.requests[requests].received_at - start, len(github.writes) - writes


def bare_worktree(repo: Repository, folder: Path) -> float:
    start = time.monotonic()
    repo.git.run("worktree", "add", "--detach", tempfile.mkdtemp(dir=folder), "main")
    return time.monotonic() - start


def measure(size: int, folder: Path) -> str:
    files: dict[str, str | bytes] = {f"src/{n % 100}/{n}.txt": f"{n}\n" * 50 for n in range(size)}
    files[".archon/config.yaml"] = "setup: false\ntest: grep -x 42 new.txt\n"
    with StandInGitHub(folder / "github") as github, ScriptedModel(agent) as model:
        repo = github.create_repo("bench/repo", files=files)
        repo.git.run("repack", "-adq")
        # A server for each pair, so that its pacing of writes does not hold up a later run.
        times, writes = [], []
        for _ in range(REPEATS):
            with server(github, model, folder):
                one_run(github, model, repo)
                seconds, count = one_run(github, model, repo)
            github.advance(60)
            times.append(seconds)
            writes.append(count)
        bare = statistics.median(bare_worktree(repo, folder) for _ in range(REPEATS))
    first = statistics.median(times)
    return f"{size:>8,}{first * 1000:>16.0f} ms{bare * 1000:>16.0f} ms{max(writes):>10}"


def main() -> None:
    print(f"{'files':>8}{'first request':>19}{'git worktree add':>19}{'writes':>10}")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(size, Path(folder)))


if __name__ == "__main__":
    main()
