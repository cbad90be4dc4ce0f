"""The action that reads why GitHub Actions failed on a pull request's head."""

import asyncio
import re
from itertools import islice

from github_app.github.actor import Actor
from github_app.github.client import GitHubError
from github_app.github.repository import Object, Repository
from github_app.reporting import text

FAILED = ("failure", "timed_out")
_MOST_JOBS = 5
_JOB_ROOM = 12_000  # bytes of a prompt
_TAIL = 60  # lines
_STAMP = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ?")
_TROUBLE = re.compile(r"error|\bfail|panic|exception|traceback|\bnot ok\b|^E  ", re.IGNORECASE)


class JobReader(Actor):
    async def read_failed_jobs(self) -> Object:
        self._pull_to_read()
        count, logs = await failures(self._repository, self._state.head or "")
        return {"count": count, "text": logs}


async def failures(repository: Repository, commit: str) -> tuple[int, str]:
    """How many jobs failed on the commit, and the useful part of their logs."""
    jobs = [
        (f"{run['name']} / {job['name']}", job)
        for run in await _failed_runs(repository, commit)
        async for job in repository.pages(f"actions/runs/{run['id']}/jobs", "jobs")
        if job["conclusion"] in FAILED
    ]
    parts = [f"Job {name}:\n{await _log(repository, job)}" for name, job in jobs[:_MOST_JOBS]]
    if rest := [name for name, _ in jobs[_MOST_JOBS:]]:
        parts.append(f"(The logs of {len(rest)} more are left out: {', '.join(rest[:20])}.)")
    return len(jobs), "\n\n".join(parts)


async def _failed_runs(repository: Repository, commit: str) -> list[Object]:
    """A workflow that has run again on this commit counts as it ended last."""
    pages = repository.pages("actions/runs", "workflow_runs", head_sha=commit)
    runs = sorted([run async for run in pages], key=lambda run: run["id"])
    latest = {(run["workflow_id"], run["event"]): run for run in runs}
    return [run for run in latest.values() if run["conclusion"] in (*FAILED, None)]


async def _log(repository: Repository, job: Object) -> str:
    try:
        log = await repository.download(f"actions/jobs/{job['id']}/logs")
    except GitHubError as error:
        if error.status not in (404, 410):
            raise
        return "(GitHub no longer has its log.)"
    return await asyncio.to_thread(lambda: text.block(_useful(log), _JOB_ROOM))


def _useful(log: bytes) -> str:
    """The step that failed: its command, its end, and what looks like trouble before that."""
    raw = log.decode("utf-8-sig", errors="replace").splitlines()
    lines = [_STAMP.sub("", line) for line in raw]
    errors = [n for n, line in enumerate(lines) if line.startswith("##[error]")]
    exits = [n for n in errors if "Process completed with exit code" in lines[n]]
    end = (exits[0] if exits else errors[-1] if errors else len(lines) - 1) + 1
    start = max((n for n in range(end) if lines[n].startswith("##[group]Run ")), default=0)
    trouble = (n for n in range(start, end - _TAIL) if _TROUBLE.search(text.plain(lines[n], 500)))
    around = (n + offset for n in islice(trouble, 10) for offset in range(-2, 6))
    kept = sorted(n for n in {start, *around, *range(end - _TAIL, end)} if start <= n < end)
    shown = []
    for before, n in zip([start - 1, *kept], kept, strict=False):
        if n > before + 1:
            shown.append(f"[{n - before - 1:,} lines left out]")
        shown.append(text.cut(lines[n], 500))
    return "\n".join(shown)
