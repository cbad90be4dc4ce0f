"""Ends the runs whose reason has gone: a merge, a closed thread, a new push, an uninstall."""

import asyncio
from contextlib import suppress

from engine.errors import Refused
from engine.runtime import halts
from engine.runtime.driver import FINISH
from engine.runtime.events import Answer
from engine.runtime.state import WAITING, RunState
from engine.service import Engine
from engine.store import runs
from github_app.intake import payloads, schedules
from github_app.intake.desk import Desk
from github_app.origin import Origin, RepositoryRef, own_pull

OPEN = (*runs.ACTIVE, *WAITING, "failed")  # a failed run can be resumed

_PATIENCE = 60  # seconds for a run to take its last checkpoint


async def closed(desk: Desk, thread: payloads.Thread, sender: payloads.User, action: str) -> str:
    """Events come in any order, so what counts is how things stand now."""
    states = await desk.states(thread.number, *OPEN, limit=1000)
    if not states or await desk.is_ours(sender):
        return "ignored: no run is to end"
    is_pull = isinstance(thread, payloads.Pull)
    if action != "deleted":
        found = await desk.repository.call("GET", f"issues/{thread.number}")
        if found["state"] == "open":
            return "ignored: it has been reopened"
    for state in states:
        pushed_here = thread.number if is_pull and state.own_commit else None
        number = own_pull(state) or pushed_here
        pull = await desk.pull(number) if number else None
        if pull and pull.merged:
            by = pull.merged_by.login if pull.merged_by else sender.login
            await stop(desk.engine, state, Answer(verb=FINISH, by=by, text=f"Merged by {by}."))
        else:
            what = "the pull request" if is_pull else "the issue"
            await cancel(desk.engine, state, sender.login, f"{what} was {action}")
    return f"ended {len(states)} run(s)"


async def uninstalled(engine: Engine, removal: payloads.Removal) -> str:
    listed = removal.repositories_removed

    def is_gone(ref: RepositoryRef) -> bool:
        named = listed is None or any(each.id == ref.id for each in listed)
        return named and ref.installation_id == removal.installation.id

    await schedules.forget(engine.database, is_gone)
    rows = await engine.database.read(lambda db: runs.newest(db, statuses=OPEN))
    count = 0
    for row in rows:
        if row.host == engine.host.name:
            state = await engine.load(row.id)
            if is_gone(Origin.of(state).repository):
                await cancel(engine, state, removal.sender.login, "the App lost its access")
                count += 1
    return f"ended {count} run(s)"


async def cancel(engine: Engine, state: RunState, by: str, why: str) -> None:
    await stop(engine, state, Answer(verb=halts.ABANDON, by=by, text=why))


async def stop(engine: Engine, state: RunState, answer: Answer) -> None:
    """A run that has failed stays failed, and only gives up its folder."""
    if state.status == "failed":
        await engine.release_folder(state)
        return
    with suppress(Refused):  # it has ended meanwhile
        await engine.answer(state.id, answer)


async def until_stopped(engine: Engine, state: RunState) -> None:
    """After this, the run no longer holds its branch."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            while (state := await engine.load(state.id, state)).status in runs.ACTIVE:
                await asyncio.sleep(0.05)
