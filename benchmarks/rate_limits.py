"""Requests 100 runs at once in one installation, and watches what reaches GitHub, and when.

The reporter, pacing, client and store are the real ones, and the stand-in GitHub enforces the
limits. The runs' events are scripted, and the clock skips the time in which all is idle.
"""

import asyncio
import logging
import selectors
import statistics
import tempfile
import time
from bisect import bisect_left, bisect_right
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import httpx

from engine.language.sources import Sources
from engine.runtime import events as ev
from engine.runtime.journal import Journal
from engine.service import Request, new_run_id
from engine.store.blobs import Stored
from engine.store.database import Database
from github_app.github.client import GitHubError
from github_app.github.repository import Repository
from github_app.origin import Origin, RepositoryRef, thread_link
from github_app.server import Server
from github_app.testing.app import serving, settings_for, wait_until
from github_app.testing.github import StandInGitHub

RUNS = 100
STEP_SECONDS = 60
STEPS = ("plan", "build", "tests")
FLOW = """\
name: flow
description: Three steps and a gate.
nodes:
  - {id: plan, bash: "true"}
  - {id: build, depends_on: [plan], bash: "true"}
  - {id: tests, depends_on: [build], bash: "true", check: true}
  - {id: gate, depends_on: [tests], approval: {message: Go on.}}
"""
FILES = {".archon/workflows/flow.yaml": FLOW}


class SkippingClock(selectors.DefaultSelector):
    """Jumps to the next timer whenever no thread, write or request is under way."""

    def __init__(self, github: StandInGitHub) -> None:
        super().__init__()
        self.busy = 1  # until the runs are requested
        self._github = github
        self._jumps, self._skipped = [0.0], [0.0]

    def at(self, real: float) -> float:
        return real + self._skipped[bisect_right(self._jumps, real) - 1]

    def select(self, timeout: float | None = None) -> Any:
        if self.busy or not timeout:
            return super().select(timeout)
        if not (events := super().select(0)):
            self._jumps.append(time.monotonic())
            self._skipped.append(self._skipped[-1] + timeout)
            self._github.advance(timeout)
        return events

    def watching(self, work: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
        async def watched(*arguments: Any, **options: Any) -> Any:
            self.busy += 1
            try:
                return await work(*arguments, **options)
            finally:
                self.busy -= 1

        return watched


class Burst:
    def __init__(self, github: StandInGitHub, home: Path, slots: int) -> None:
        self.github, self.clock = github, SkippingClock(github)
        self.repo = repo = github.create_repo("octo/sample", files=FILES)
        for number in range(RUNS):
            repo.commit({"file": str(number)}, branch=f"change-{number}")
            repo.open_pull(f"change-{number}", "A change").comment("/archon flow")
        self.server = _server(github, home)
        self.ref = RepositoryRef(
            installation_id=github.installation_id,
            id=repo.id,
            full_name=repo.full_name,
            clone_url=f"{github.api_url}/{repo.full_name}.git",
            html_url=f"{github.api_url}/{repo.full_name}",
            default_branch="main",
        )
        self.slots = asyncio.Semaphore(slots)
        self.began = 0.0
        self.stopped: dict[str, float] = {}

    def run(self) -> None:
        loop, watching = asyncio.SelectorEventLoop(self.clock), self.clock.watching
        with (
            patch.object(loop, "time", lambda: self.clock.at(time.monotonic())),
            patch.object(asyncio, "to_thread", watching(asyncio.to_thread)),
            patch.object(Database, "write", watching(Database.write)),
            patch.object(httpx.AsyncClient, "send", watching(httpx.AsyncClient.send)),
            asyncio.Runner(loop_factory=lambda: loop) as runner,
        ):
            runner.run(self._main())

    async def _main(self) -> None:
        server = self.server
        async with server.github.connected():
            repository = Repository(server.github, self.ref)
            ids = [await self._create(repository, pull) for pull in self.repo.pulls]
            self.began = asyncio.get_running_loop().time()
            self.clock.busy -= 1
            reporting = asyncio.create_task(server.reporter.ticker.serve())
            reactions = [self._react(repository, pull) for pull in self.repo.pulls]
            work = [self._work(run_id, gated=n % 2 == 1) for n, run_id in enumerate(ids)]
            await asyncio.gather(*reactions, *work)
            while not server.reporter.idle:
                await asyncio.sleep(5)
            reporting.cancel()
            await asyncio.wait([reporting])
        await server.engine.close()

    async def _create(self, repository: Repository, pull: Any) -> str:
        engine, project = self.server.engine, self.ref.project
        base = await engine.mirror(project).fetch(
            repository.remote(), f"refs/pull/{pull.number}/head"
        )
        origin = Origin(repository=self.ref, number=pull.number, title="", pull_branch="change")
        facts = {"subject": "", "requested_by": "maintainer", "origin": origin.model_dump()}
        request = Request(
            id=new_run_id(),
            project=project,
            sources=Sources({f"repo/{path}": text.encode() for path, text in FILES.items()}),
            workflow="flow",
            base=base,
            links=[thread_link(pull.number)],
            facts=facts,
        )
        return await engine.create(request)

    async def _react(self, repository: Repository, pull: Any) -> None:
        with suppress(GitHubError):
            await repository.react(f"issues/comments/{pull.comments[0].id}", "eyes")

    async def _work(self, run_id: str, *, gated: bool) -> None:
        engine = self.server.engine
        async with self.slots:
            state = await engine.load(run_id)
            journal = Journal(engine.database, state, 0, lambda *_: None, engine.host.on_commit)
            journal.record(ev.RunStarted())
            for name in STEPS:
                at = ev.Address(name, 1, 1)
                journal.record(ev.NodeStarted(address=at, kind="bash"))
                await asyncio.sleep(STEP_SECONDS)
                journal.record(ev.NodeEnded(address=at, kind="bash", status="completed"))
            verdict = {"name": "tests", "shown": True, "tree": state.base_tree, "verdict": "passed"}
            journal.record(ev.Checked(address=at, **verdict))
            if gated:
                at, choices = ev.Address("gate", 1, 1), {"approve": "", "reject": ""}
                journal.record(
                    ev.WaitOpened(address=at, message=Stored(), key="k", choices=choices)
                )
            journal.record(ev.RunPaused() if gated else ev.RunEnded(status="completed"))
            await journal.flush()
            self.stopped[run_id] = asyncio.get_running_loop().time()

    def figures(self) -> dict[str, object]:
        writes = [(self.clock.at(w.time), w.path, str(w.body)) for w in self.github.writes]
        reads = [r for r in self.github.requests if r.method == "GET" and "/repos/" in r.path]
        times = [at for at, _, _ in writes]
        comments = [w for w in writes if "/comments" in w[1] and "reactions" not in w[1]]
        first = [min(at for at, _, body in comments if run in body) for run in self.stopped]
        waits = [
            (stop, min(at for at, _, body in comments if run in body and _is_result(body)))
            for run, stop in self.stopped.items()
        ]
        edits = [
            at
            for at, path, body in comments
            if "/issues/comments/" in path and not _is_result(body)
        ]
        queued = sum(
            any(run in b and "is queued" in b for *_, b in comments) for run in self.stopped
        )
        delays = sorted(shown - stop for stop, shown in waits)
        return {
            "Requests refused by a limit": len(self.github.violations),
            "Most writes in a minute (80 allowed)": _most(times, 60),
            "Most writes in an hour (500 allowed)": _most(times, 3600),
            "Writes, reads": f"{len(times)}, {len(reads)}",
            "Runs shown as queued": queued,
            "Every run has its comment after": f"{max(first) - self.began:.0f} s",
            "Gate or result shown after, median": f"{statistics.median(delays):.1f} s",
            "Gate or result shown after, longest": f"{delays[-1]:.1f} s",
            "Progress edits": len(edits),
            "Progress edits while a result waited": sum(
                any(stop + 0.5 < at < shown for stop, shown in waits) for at in edits
            ),
            "Reactions": sum("reactions" in path for _, path, _ in writes),
        }


def _server(github: StandInGitHub, home: Path) -> Server:
    no_model = {"ANTHROPIC_API_KEY": "unused", "ANTHROPIC_BASE_URL": github.api_url}
    return Server(settings_for(github, data_dir=home, **no_model))


def _is_result(body: str) -> bool:
    return "`flow` completed" in body or "`flow` is waiting" in body


def _most(times: list[float], window: int) -> int:
    return max(bisect_left(times, at + window) - index for index, at in enumerate(times))


def long_issue(github: StandInGitHub, home: Path) -> dict[str, object]:
    """The whole server, on the real clock."""
    issue = github.create_repo("octo/sample", files=FILES).open_issue("A long thread")
    github.advance(-3600)
    for number in range(1000):
        issue.comment(f"Remark {number}. " + "More words. " * 40)
    github.advance(3600)
    with serving(_server(github, home), github):
        start = time.monotonic()
        issue.comment("/archon flow")
        wait_until(lambda: "is waiting" in issue.comments[-1].body and issue.comments[-2].edits)
        seconds = time.monotonic() - start
    pages = [r for r in github.requests if r.method == "GET" and r.path.endswith("/comments")]
    return {
        "From the command to the gate": f"{seconds:.1f} s",
        "Pages of comments read": len(pages),
        "Writes": len(github.writes),
    }


def burst(github: StandInGitHub, home: Path, slots: int) -> dict[str, object]:
    made = Burst(github, home, slots)
    made.run()
    return made.figures()


def main() -> None:
    logging.basicConfig(level=logging.ERROR)
    cases: dict[str, Callable[[StandInGitHub, Path], dict[str, object]]] = {
        f"{RUNS} runs, 8 at a time": lambda github, home: burst(github, home, 8),
        f"{RUNS} runs, all at a time": lambda github, home: burst(github, home, RUNS),
        "An issue with 1,000 comments": long_issue,
    }
    for title, case in cases.items():
        with tempfile.TemporaryDirectory() as root, StandInGitHub(Path(root, "github")) as github:
            print(title)
            for name, figure in case(github, Path(root, "data")).items():
                print(f"  {name}: {figure}", flush=True)


if __name__ == "__main__":
    main()
