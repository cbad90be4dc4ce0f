"""Takes one run from the queue to its next pause or its end."""

import asyncio
import logging
import shutil
from collections.abc import Callable
from functools import partial

from engine.errors import Superseded
from engine.language.model import Graph
from engine.language.problems import Invalid
from engine.nodes import setup
from engine.runtime import events as ev
from engine.runtime import execution, frames, outputs, scheduler
from engine.runtime.journal import Journal
from engine.runtime.run import Run
from engine.runtime.scope import Frame, Scope
from engine.runtime.signals import Cancelled, Halt, NodeFailed, Waiting
from engine.runtime.state import CLOSING_PATH, RunState
from engine.store.blobs import Blobs
from engine.workspace.contract import Checkpoint

log = logging.getLogger(__name__)

FINISH = "(finish)"  # the host's answer when what the run was for has come about
FOLDER_KEPT = "The last checkpoint failed, so the run's folder is kept"


class Driver:
    def __init__(self, journal: Journal, blobs: Blobs, assemble: Callable[[], Run]) -> None:
        self._journal = journal
        self._blobs = blobs
        self._assemble = assemble
        self._run: Run | None = None
        self._opened = False
        self._work: asyncio.Task[ev.Event] | None = None
        self._stop: ev.Event | None = None

    def cancel(self, answer: ev.Answer) -> None:
        self._stop_with(cancellation(answer))

    def interrupt(self) -> None:
        """Stop now, and leave the run waiting for a retry."""
        self._stop_with(ev.RunPaused())

    async def drive(self) -> RunState:
        """Cancelling this call leaves the run as a crash would, for the next driver to take up."""
        journal = self._journal
        journal.record(ev.RunStarted())
        try:
            ending = await self._until_stopped()
            kept = await self._keep_work()
            if ending is self._stop and isinstance(ending, ev.RunPaused):
                await self._halt_interrupted()
        finally:
            if self._run:
                await self._run.site.workspace.close()
                shutil.rmtree(self._run.scratch, ignore_errors=True)
        if isinstance(ending, ev.RunPaused) and isinstance(self._stop, ev.RunEnded):
            ending = self._stop
        journal.record(ending)
        await journal.flush()
        over = journal.state.status in ("completed", "cancelled")
        if over and kept and self._run and not self._run.host.keeps_folders:
            await self._run.site.workspace.remove()
        return journal.state

    def _stop_with(self, ending: ev.Event) -> None:
        if self._stop is None:
            self._stop = ending
            if self._work:
                self._work.cancel()

    async def _until_stopped(self) -> ev.Event:
        if self._stop:
            return self._stop
        self._work = asyncio.create_task(self._advance())
        try:
            return await self._work
        except asyncio.CancelledError:
            this = asyncio.current_task()
            if self._stop is None or (this and this.cancelling()):
                raise
            return self._stop

    async def _advance(self) -> ev.Event:
        try:
            return await self._run_nodes()
        except Waiting:
            return ev.RunPaused()
        except Cancelled as signal:
            return ev.RunEnded(status="cancelled", summary=str(signal))
        except (NodeFailed, Invalid) as error:
            return ev.RunEnded(status="failed", summary=str(error))
        except execution.HALTING as error:
            await self._halt("", error)
            return ev.RunPaused()
        except Superseded:
            raise
        except Exception as error:
            log.exception("run %s hit an internal error", self._journal.state.id)
            summary = f"Internal error ({type(error).__name__}). The server's log has the details."
            return ev.RunEnded(status="failed", summary=summary)

    async def _run_nodes(self) -> ev.RunEnded:
        run = self._run = await asyncio.to_thread(self._assemble)
        state, workspace = run.state, run.site.workspace
        workflow = await asyncio.to_thread(run.catalog.load, state.created.workflow)
        workspace.check_pushes(partial(run.host.check_push, run))
        last = state.checkpoint
        await workspace.open(Checkpoint(**last.model_dump(exclude={"worktree"})) if last else None)
        self._opened = True
        await run.host.opened(run)
        frame = Frame(
            id=state.id,
            workflow=workflow,
            site=run.site,
            artifacts=workspace.places.artifacts,
            arguments=state.created.arguments,
            inputs=state.created.inputs,
            context=run.host.context(run),
        )
        await setup.prepare(run, frame)
        result = await frames.run_workflow(run, Scope(frame=frame, graph=workflow.graph))
        if node := await run.host.closing_node(run):
            scope = Scope(frame=frame, graph=Graph.of(node), path=CLOSING_PATH, own_id=node.id)
            await scheduler.run_scope(run, scope)
            scheduler.require_no_failure(run, scope)
        fields = outputs.whole(result, run.blobs) if workflow.outcome_field else None
        if not isinstance(fields, dict):
            return ev.RunEnded(status="completed", result=result)
        outcome = "succeeded" if fields.get(workflow.outcome_field or "") else "failed"
        return ev.RunEnded(status="completed", result=result, outcome=outcome)

    async def _keep_work(self) -> bool:
        """Take the last checkpoint. If that fails, the run's folder must stay."""
        run = self._run
        if run is None or not self._opened or run.state.created.checkout:
            return False
        try:
            await run.site.workspace.close()  # so that nothing writes during the snapshot
            unsaved = (await run.site.checkpoint()).unsaved
            for name, commit in (await run.site.workspace.keep_side_branches()).items():
                if run.state.side_branches.get(name) != commit:
                    self._journal.record(ev.BranchKept(name=name, commit=commit))
            await run.host.stopping(run)
        except (*execution.HALTING, OSError) as error:
            text = f"{FOLDER_KEPT}: {error}"
            self._journal.record(ev.Noticed(path="", text=text))
            return False
        if unsaved:
            text = (
                f"Changes in {', '.join(unsaved[:10])} cannot be committed to this repository. "
                "They are in no commit or patch, only in the run's folder, which is kept."
            )
            self._journal.record(ev.Noticed(path="", text=text))
        return not unsaved

    async def _halt_interrupted(self) -> None:
        state = self._journal.state
        running = [step for step in state.steps.values() if step.status == "running"]
        for step in running:
            if all(inner.status != "running" for inner in state.inside(step.path)):
                await self._halt(step.path, execution.interruption(step))
        if not running:
            await self._halt("", Halt("interrupted", "The run was stopped between two nodes."))

    async def _halt(self, path: str, error: Exception) -> None:
        step = self._journal.state.step(path)
        self._journal.record(await execution.halt_event(self._blobs, step, error))


def cancellation(answer: ev.Answer) -> ev.RunEnded:
    if answer.verb == FINISH:
        return ev.RunEnded(status="completed", summary=answer.text, answer=answer)
    summary = f"Cancelled by {answer.by}" + (answer.text and f": {answer.text}")
    return ev.RunEnded(status="cancelled", summary=summary, answer=answer)
