"""The engine as a host sees it: create a run, answer it, cancel it, read it."""

import asyncio
import hashlib
import secrets
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from engine.agents.registry import Providers
from engine.errors import Refused, Superseded
from engine.language.catalog import Catalog
from engine.language.inputs import bind_inputs
from engine.language.model import Workflow
from engine.language.sources import Sources
from engine.language.values import Json
from engine.runtime import events as ev
from engine.runtime import halts, journal
from engine.runtime.driver import FINISH, FOLDER_KEPT, Driver, cancellation
from engine.runtime.host import Host
from engine.runtime.journal import Journal
from engine.runtime.run import Run
from engine.runtime.scope import segment
from engine.runtime.site import Site
from engine.runtime.state import RunState
from engine.store import runs
from engine.store.blobs import Blobs
from engine.store.database import Database
from engine.store.layout import Layout
from engine.store.owners import Owner
from engine.workspace.mirror import Mirror
from engine.workspace.workspace import Isolation, Workspace

DEFAULT_BUDGET = ev.Allowance(usd=20, minutes=120, node_usd=10, daily_usd=100)


def new_run_id() -> str:
    return secrets.token_hex(5)


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """A run to be. `facts` are fields of `RunCreated` that only the host knows."""

    id: str
    project: str
    sources: Sources
    workflow: str
    inputs: Mapping[str, Json] = field(default_factory=dict)
    context: str = ""
    base: str | None = None
    key: str | None = None  # asking again with the same key gives the same run
    links: Sequence[str] = ()
    facts: Mapping[str, Any]


class Engine:
    def __init__(
        self,
        data_dir: Path,
        host: Host,
        *,
        providers: Providers,
        isolation: Isolation,
        cap: ev.Allowance,
        database: Path | None = None,
    ) -> None:
        self.host = host
        self.providers = providers
        self.layout = Layout(data_dir)
        self.database = Database(database or self.layout.database)
        self.blobs = Blobs(self.layout.blobs)
        self.owner = Owner(self.layout.owners)
        self._isolation = isolation
        self._cap = cap
        self._mirrors: dict[str, Mirror] = {}
        self._catalogs = lru_cache(16)(self._new_catalog)

    async def close(self) -> None:
        await self.providers.close()
        self.database.close()
        self.owner.close()

    def mirror(self, project: str) -> Mirror:
        if project not in self._mirrors:
            self._mirrors[project] = Mirror(self.layout.mirror(project))
        return self._mirrors[project]

    def catalog(self, sources: Sources) -> Catalog:
        return self._catalogs(sources.to_bytes())[1]

    def frozen_catalog(self, state: RunState) -> Catalog:
        """The workflows and config that the run began with."""
        return self._catalogs(self.blobs.read(state.created.sources))[1]

    async def create(self, request: Request) -> str:
        """Queue a run. Raises `Invalid` for its files or inputs, and `Held` for its branch."""
        workflow = await asyncio.to_thread(self.catalog(request.sources).load, request.workflow)
        self._require_permitted(workflow)
        wanted, cap = workflow.budget, self._cap
        base_tree = None
        if request.base:
            mirror = self.mirror(request.project)
            base_tree = await mirror.tree_of(request.base)
        created = ev.RunCreated(
            host=self.host.name,
            project=request.project,
            workflow=workflow.name,
            sources=await self.blobs.put(request.sources.to_bytes()),
            outline=tuple((segment(n.id), n.kind) for n in workflow.graph.nodes.values()),
            inputs=bind_inputs(workflow, request.inputs),
            context=await self.blobs.put(request.context),
            base=request.base,
            base_tree=base_tree,
            sandboxed=self._isolation.enabled,
            budget=ev.Allowance(
                **{
                    name: min(getattr(wanted, name) or default, getattr(cap, name))
                    for name, default in DEFAULT_BUDGET
                }
            ),
            cap=cap,
            **request.facts,
        )
        run_id = await self.database.write(
            lambda db: journal.create(db, request.id, created, request.key, request.links)
        )
        self.host.on_request()
        return run_id

    async def find(self, prefix: str) -> str:
        """The id of the one run that starts with `prefix`. A child's id finds its parent."""
        start = prefix.strip().lower().partition(".")[0]
        found = await self.database.read(lambda db: runs.starting_with(db, start)) if start else []
        if not found:
            raise Refused(f"There is no run {prefix!r}. `archon workflow runs` lists them.")
        if len(found) > 1:
            raise Refused(f"Several runs start with {prefix!r}: {', '.join(found)}.")
        return found[0]

    async def load(self, run_id: str, earlier: RunState | None = None) -> RunState:
        return await self.database.read(lambda db: journal.load(db, run_id, earlier))

    async def answer(self, run_id: str, answer: ev.Answer, wait: int | None = None) -> RunState:
        """Record a person's word. With `wait`, it counts only for that one. Raises `Refused`."""
        while True:
            row, state = await self.database.read(lambda db: _row_and_state(db, run_id))
            if answer.key in state.answer_keys:
                return state
            _require_allowed(state, answer, wait)
            if _stops(state, answer) and self.owner.is_alive(row.owner):
                await self.database.write(
                    lambda db: runs.request_cancel(db, run_id, answer.model_dump_json())
                )
                break
            writer = self._journal(state, row.epoch)
            writer.record(_event_for(state, answer))
            with suppress(Superseded):  # then someone else was quicker, so look again
                await writer.flush()
                break
        self.host.on_request()
        # A run that had stopped has taken its last checkpoint, and no driver will tidy up.
        if state.ended and row.status not in runs.ACTIVE and not self.host.keeps_folders:
            await self.release_folder(state)
        return state

    async def release_folder(self, state: RunState) -> None:
        """For a run that has stopped and will not go on."""
        if not any(notice.text.startswith(FOLDER_KEPT) for notice in state.notices):
            await self.remove_folder(state.id)

    async def claim(self, run_id: str) -> Driver | None:
        """A driver for the run, unless it is not active or another living process has it."""
        row = await self.database.write(
            lambda db: runs.claim(db, run_id, self.owner.id, self.is_held_elsewhere)
        )
        if row is None:
            return None
        writer = self._journal(await self.load(run_id), row.epoch)
        driver = Driver(writer, self.blobs, lambda: self._assemble(writer))
        if row.cancel_request:
            driver.cancel(ev.Answer.model_validate_json(row.cancel_request))
        return driver

    def is_held_elsewhere(self, owner: str | None) -> bool:
        return owner != self.owner.id and self.owner.is_alive(owner)

    async def remove_folder(self, run_id: str) -> bool:
        """Delete a run's folder, unless it holds work that its checkpoint does not."""
        if not self.layout.run(run_id).exists():
            return False
        state = await self.load(run_id)
        if state.checkpoint and state.checkpoint.unsaved:
            return False
        await self._workspace(state, self.layout.root).remove()
        return True

    def _require_permitted(self, workflow: Workflow) -> None:
        for node in workflow.graph.walk():
            for name, level in node.rights.permissions:
                if not self._isolation.allows(name, level):
                    raise Refused(
                        f"The node `{node.id}` asks for the permission `{name}: {level}`, which "
                        "the operator has not listed in ARCHON_ALLOWED_PERMISSIONS."
                    )

    def _journal(self, state: RunState, epoch: int) -> Journal:
        return Journal(self.database, state, epoch, self.host.on_event, self.host.on_commit)

    def _new_catalog(self, frozen: bytes) -> tuple[Sources, Catalog]:
        sources = Sources.from_bytes(frozen)
        return sources, Catalog(sources, self.host.dialect)

    def _assemble(self, writer: Journal) -> Run:
        state = writer.state
        frozen = self.blobs.read(state.created.sources)
        sources, catalog = self._catalogs(frozen)
        folder = self.layout.sources(hashlib.sha256(frozen).hexdigest()[:32], sources.files)
        scratch = self.layout.scratch(state.id)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        return Run(
            journal=writer,
            database=self.database,
            blobs=self.blobs,
            providers=self.providers,
            host=self.host,
            sources=sources,
            catalog=catalog,
            mirror=self.mirror(state.created.project),
            site=Site(self._workspace(state, folder), "", writer.record),
            child_sites={},
            scratch=scratch,
        )

    def _workspace(self, state: RunState, sources: Path) -> Workspace:
        created, foreign = state.created, self.host.is_foreign(state)
        directory = self.layout.run(state.id)
        return Workspace(
            name=state.id,
            directory=directory,
            mirror=None if created.checkout else self.mirror(created.project),
            base=created.base,
            branch=created.branch,
            base_branch=created.base_branch,
            state_dir=directory / "own-state" if foreign else self.layout.state(created.project),
            sources_dir=sources,
            isolation=replace(self._isolation, enabled=created.sandboxed),
            checkout=Path(created.checkout) if created.checkout else None,
            forge=None if foreign else self.host.forge(state),
        )


def _row_and_state(connection: Connection, run_id: str) -> tuple[runs.RunRow, RunState]:
    row = runs.get(connection, run_id)
    assert row
    return row, journal.load(connection, run_id)


def _require_allowed(state: RunState, answer: ev.Answer, wait: int | None) -> None:
    ways, verb = halts.ways_out(state), "cancel" if _stops(state, answer) else answer.verb
    if wait is not None and (state.wait is None or state.wait.id != wait):
        raise Refused(f"Run {state.id} is no longer waiting for that answer.")
    if verb not in ways and not (verb == halts.REFRESH and state.status == "paused"):
        options = f" It takes: {', '.join(ways)}." if ways else ""
        raise Refused(f"Run {state.id} is {state.status}, so `{verb}` does not apply.{options}")
    if state.wait and not state.wait.is_gate and verb == halts.ANSWER and not answer.text.strip():
        raise Refused("The answer is empty. Write it after `answer`.")


def _stops(state: RunState, answer: ev.Answer) -> bool:
    return answer.verb == FINISH or halts.cancels(state, answer.verb)


def _event_for(state: RunState, answer: ev.Answer) -> ev.Event:
    if _stops(state, answer):
        return cancellation(answer)
    if state.wait:
        return ev.Answered(wait=state.wait.id, answer=answer)
    return ev.RunRetried(answer=answer)
