"""Which agent session a node continues. The chain is fixed at load; this follows it."""

import json

from pydantic import TypeAdapter

from engine.language.model import CARRIED, Prompt
from engine.runtime import events as ev
from engine.runtime.context import Context
from engine.runtime.run import Run
from engine.runtime.scope import Scope
from engine.runtime.signals import NodeFailed
from engine.store import runs
from engine.store.blobs import Stored


def follow(run: Run, scope: Scope, link: str | None) -> str | None:
    """The path of the nearest node, from `link` backwards, that completed with a session."""
    while link not in (None, CARRIED):
        assert link
        step = run.state.step(scope.path_of(link))
        if step.status == "completed" and step.now.session:
            return step.path
        link = scope.graph.nodes[link].session_before
    return scope.carried if link == CARRIED else None


def inherited(context: Context) -> str | None:
    return follow(context.run, context.scope, context.node.session_before)


def adopt(context: Context, path: str | None) -> None:
    """Make the session of a nested node this node's own, for those that come after it."""
    session = context.run.state.step(path).now.session if path else None
    if session and session != context.step.now.session:
        context.record(ev.SessionOpened, provider=session.provider, parent=path)


async def open_for(context: Context, work: Prompt) -> None:
    provider = work.agent.provider
    if work.persist and not work.resume:
        key = _key(context, provider)
        if stored := await context.run.database.read(lambda db: runs.load_session(db, key)):
            turns = TypeAdapter(tuple[Stored, ...]).validate_json(stored)
            context.record(ev.SessionOpened, provider=provider, turns=turns)
            return
    if work.resume:
        holder = context.scope.holder_of(work.resume)
        parent = holder.path_of(work.resume) if holder else None
    else:
        parent = inherited(context) if work.inherits else None
    session = context.run.state.step(parent).now.session if parent else None
    if session is None or session.provider != provider:
        if work.resume:
            raise NodeFailed(f"`{work.resume}` left no session to resume.")
        parent = None
    context.record(ev.SessionOpened, provider=provider, parent=parent)


async def persist(context: Context) -> None:
    session = context.step.now.session
    assert session
    key = _key(context, session.provider)
    turns = json.dumps([turn.model_dump(exclude_defaults=True) for turn in session.turns])
    await context.run.database.write(lambda db: runs.save_session(db, key, turns))


def _key(context: Context, provider: str) -> str:
    created, workflow = context.run.state.created, context.scope.frame.workflow
    return json.dumps(
        [created.project, created.conversation, workflow.name, context.node.id, provider]
    )
