"""Commands that start a run or take it further, in the foreground."""

import asyncio
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from engine.dispatch.in_process import drive_one
from engine.runtime import halts
from engine.runtime.events import Answer
from engine.runtime.state import RunState
from engine.service import Engine
from engine.store.runs import ACTIVE
from github_app.cli import progress
from github_app.cli.common import say, settings, wants_json
from github_app.cli.local_host import LocalHost
from github_app.cli.local_runs import request_for, user
from github_app.cli.project import Project
from github_app.cli.session import with_engine

_LATER = "-"
_CANCEL_PATIENCE = 30


def start(
    name: str, message: str, inputs: dict[str, str], *, in_place: bool, sandboxed: bool
) -> int:
    async def job(engine: Engine) -> int:
        project = Project.here()
        request = await request_for(engine, project, name, message, inputs, in_place=in_place)
        for warning in engine.catalog(request.sources).warnings(name):
            say(str(warning), err=True, fg="yellow")
        if request.base and project.git("status", "--porcelain", "--untracked-files=no"):
            say("note: the run starts from a commit, without your uncommitted changes.", err=True)
        run_id = await engine.create(request)
        if not wants_json():
            say(f"Run {run_id} of {request.workflow}", err=True, bold=True)
        return await _drive(engine, run_id)

    return with_engine(settings(), LocalHost(live=not wants_json()), job, sandboxed=sandboxed)


def go_on(run_id: str, verb: str, text: str, *, is_decision: bool = False) -> int:
    async def job(engine: Engine) -> int:
        state = await engine.load(await engine.find(run_id))
        meant = verb if is_decision else _meaning(state, verb)
        cancels = halts.cancels(state, meant or "")
        if meant:
            state = await engine.answer(state.id, Answer(verb=meant, by=user(), text=text))
        if cancels:
            state = await _until_cancelled(engine, state)
        elif state.created.host == engine.host.name:
            return await _drive(engine, state.id)
        return progress.show_stop(engine, state)

    return with_engine(settings(), LocalHost(live=not wants_json()), job)


def _meaning(state: RunState, command: str) -> str | None:
    if command == "resume":  # it gives no decision and no new allowance; those have their own verbs
        return None if state.status in (*ACTIVE, "paused", "seized") else "retry"
    return halts.ABANDON if command == "abandon" else command


async def _until_cancelled(engine: Engine, state: RunState) -> RunState:
    """Another process may have to stop the run's commands first."""
    for _ in range(_CANCEL_PATIENCE * 10):
        if state.status not in ACTIVE:
            break
        await asyncio.sleep(0.1)
        state = await engine.load(state.id, state)
    return state


async def _drive(engine: Engine, run_id: str) -> int:
    state = await engine.load(run_id)
    while True:
        with _interruptible() as interrupt:
            if state.status in ACTIVE:
                state = await drive_one(engine, run_id, interrupt)
        can_ask = sys.stdin.isatty() and not wants_json() and not interrupt.is_set()
        answer = _ask(engine, state) if state.wait and can_ask else None
        if answer is None or state.wait is None:
            return progress.show_stop(engine, state)
        state = await engine.answer(run_id, answer, state.wait.id)


@contextmanager
def _interruptible() -> Iterator[asyncio.Event]:
    loop, interrupt = asyncio.get_running_loop(), asyncio.Event()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in numbers:
        loop.add_signal_handler(number, interrupt.set)
    try:
        yield interrupt
    finally:
        for number in numbers:
            loop.remove_signal_handler(number)


def _ask(engine: Engine, state: RunState) -> Answer | None:
    assert state.wait
    ways = halts.ways_out(state) | {_LATER: "leave the run waiting"}
    say(f"\n{engine.blobs.text(state.wait.opened.message)}\n", err=True)
    progress.show_artifacts(engine, state.id, err=True)
    for verb, effect in ways.items():
        say(f"  {verb:8} {effect}", err=True)
    try:
        choice = click.Choice(list(ways), case_sensitive=False)
        verb = click.prompt("Your answer", type=choice, show_choices=False, err=True)
        if verb == _LATER:
            return None
        text = click.prompt("Text to go with it", default="", show_default=False, err=True)
    except click.Abort:
        return None
    return Answer(verb=verb, by=user(), text=text.strip())
