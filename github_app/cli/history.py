"""Commands that read or tidy stored runs."""

import json
import shutil
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection

from engine.errors import Refused
from engine.runtime import events
from engine.runtime.state import WAITING
from engine.service import Engine
from engine.store import runs
from github_app.cli import progress
from github_app.cli.common import print_json, say, settings, wants_json
from github_app.cli.local_host import LocalHost
from github_app.cli.session import with_engine
from github_app.settings import Settings

T = TypeVar("T")


def _with_engine(job: Callable[[Engine], Awaitable[T]]) -> T:
    return with_engine(settings(), LocalHost(live=False), job)


def list_runs(*, statuses: Sequence[str] = (), limit: int | None = None) -> None:
    rows = _with_engine(
        lambda engine: engine.database.read(
            lambda db: runs.newest(db, statuses=statuses, limit=limit)
        )
    )
    if wants_json():
        shown = ("workflow", "subject", "status", "usd", "created_at", "updated_at")
        print_json({"runs": [{"run_id": r.id} | {k: getattr(r, k) for k in shown} for r in rows]})
        return
    width = max((len(row.workflow) for row in rows), default=0)
    for row in rows:
        when = datetime.fromtimestamp(row.created_at).strftime("%Y-%m-%d %H:%M")
        say(
            f"{row.id}  {when}  {row.status:9}  ${row.usd:<6.2f} "
            f"{row.workflow:{width}}  {row.subject}"
        )
    if not rows:
        say("No unfinished runs." if statuses else "No runs yet.", err=True)


def recent_ids() -> list[str]:
    """For shell completion, which has no command line to take an `--env-file` from."""
    rows = with_engine(
        Settings.load(None),
        LocalHost(live=False),
        lambda engine: engine.database.read(lambda db: runs.newest(db, limit=50)),
    )
    return [row.id for row in rows]


def list_unfinished() -> int:
    list_runs(statuses=(*runs.ACTIVE, *WAITING))
    return 0


def show_run(run_id: str) -> int:
    async def job(engine: Engine) -> int:
        return progress.show_stop(
            engine, await engine.load(await engine.find(run_id)), with_nodes=True
        )

    return _with_engine(job)


def print_patch(run_id: str, branch: str | None) -> int:
    async def job(engine: Engine) -> int:
        state = await engine.load(await engine.find(run_id))
        if branch:
            old, new = state.created.base, state.side_branches.get(branch)
        else:
            latest = state.checkpoint if state.has_unpublished_work else None
            old, new = state.head, latest.commit if latest else None
        if not (old and new):
            where = f" Its work is on {state.published[-1].branch}." if state.published else ""
            raise Refused(f"Run {state.id} has no such unpublished work.{where}")
        sys.stdout.buffer.write(await engine.mirror(state.created.project).diff(old, new))
        say(f"The patch applies to commit {old}.", err=True)
        return 0

    return _with_engine(job)


def print_output(run_id: str, path: str) -> int:
    async def job(engine: Engine) -> int:
        state = await engine.load(await engine.find(run_id))
        output = state.step(path).output
        if output is None:
            raise Refused(f"Run {state.id} has no completed node {path!r}.")
        with engine.blobs.open(output.content) as content:
            shutil.copyfileobj(content, sys.stdout.buffer)
        return 0

    return _with_engine(job)


def print_journal(run_id: str) -> int:
    def export(connection: Connection, found: str) -> None:
        for row in runs.events_after(connection, found, 0):
            event = events.decode(row.type, row.version, row.data).model_dump(mode="json")
            at = datetime.fromtimestamp(row.at, UTC).isoformat()
            head = {"run_id": found, "seq": row.seq, "at": at, "type": row.type}
            sys.stdout.write(json.dumps(head | event) + "\n")

    async def job(engine: Engine) -> int:
        await engine.database.read(partial(export, found=await engine.find(run_id)))
        return 0

    return _with_engine(job)


def clean_up(days: float) -> None:
    async def job(engine: Engine) -> list[str]:
        over = await engine.database.read(
            lambda db: runs.newest(db, statuses=("completed", "cancelled"))
        )
        old = [row.id for row in over if row.updated_at <= time.time() - days * 86400]
        return [run_id for run_id in old if await engine.remove_folder(run_id)]

    removed = _with_engine(job)
    if wants_json():
        print_json({"removed": removed})
    else:
        say(f"Removed the folders of {len(removed)} runs.")
