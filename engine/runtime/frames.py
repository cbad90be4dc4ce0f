"""Runs a whole workflow, as the run itself or as a child, and judges how it ended."""

from engine.runtime import artifacts, scheduler
from engine.runtime.events import NodeOutput
from engine.runtime.run import Run
from engine.runtime.scope import Scope
from engine.runtime.signals import NodeFailed


async def run_workflow(run: Run, scope: Scope) -> NodeOutput:
    """The workflow's result. Raises `NodeFailed`, `Waiting` or `Cancelled`."""
    workflow = scope.frame.workflow
    await scheduler.run_scope(run, scope)
    scheduler.require_no_failure(run, scope)
    if not any(step.status == "completed" for step in scheduler.steps_of(run, scope)):
        raise NodeFailed("Every node was skipped, so nothing was done.")
    if workflow.evidence_required:
        await artifacts.require_evidence(scope.frame)
    if workflow.returns:
        return run.state.step(scope.path_of(workflow.returns)).output or NodeOutput()
    return scheduler.result_of(run, scope)
