"""`workflow`: a child run, or with `fan_out` one for each item.

A child is a scope in its parent's journal. It has its own id and artifacts, and shares the
parent's budget, gates and recovery.
"""

import hashlib
from dataclasses import replace

from engine.language.inputs import bind_inputs
from engine.language.model import Child, Constant, FanOut, Graph, Node
from engine.language.problems import Invalid
from engine.language.references import Template
from engine.language.values import Json, LargeText, json_of, text_of
from engine.nodes import setup
from engine.rights import Rights
from engine.runtime import frames, outputs, scheduler
from engine.runtime.context import Context
from engine.runtime.events import NodeOutput
from engine.runtime.scope import Frame, Scope
from engine.runtime.signals import Cancelled, NodeFailed
from engine.runtime.site import Site
from engine.runtime.state import Step


async def run(context: Context, work: Child) -> NodeOutput:
    if work.fan_out:
        return await _fan_out(context, work, work.fan_out)
    frame, rejected = await _frame(context, work), context.rejected_step
    scope = Scope(
        frame=frame,
        graph=work.workflow.graph,
        path=context.step.path,
        sent_back=rejected.path if rejected else None,
        footings=context.footings_inside,
    )
    try:
        if work.own_worktree:
            await setup.prepare(context.run, frame, context.step.path)
        result = await frames.run_workflow(context.run, scope)
    except Cancelled as signal:
        context.note("cancelled", True)
        raise NodeFailed(f"The child run was cancelled: {signal}") from None
    finally:
        if work.own_worktree:
            await frame.site.checkpoint()
    return result.model_copy(update={"declared": outputs.declared(context.node.output_format)})


async def _frame(context: Context, work: Child) -> Frame:
    run = context.run
    child_id = f"{run.state.id}.{_digest(context.step.path)}"
    given = {name: context.bind_json(binding) for name, binding in work.inputs.items()}
    try:
        inputs = bind_inputs(work.workflow, given)
    except Invalid as invalid:
        raise NodeFailed("\n".join(problem.message for problem in invalid.problems)) from None
    site = context.site
    if work.own_worktree:
        if child_id not in run.child_sites:
            workspace = await site.workspace.child(child_id)
            run.child_sites[child_id] = Site(workspace, child_id, run.journal.record)
        site = run.child_sites[child_id]
    artifacts = f"{site.workspace.places.artifacts}/children/{child_id}"
    if "child" not in context.step.now.notes:
        await (await site.workspace.sandbox(Rights())).capture(["mkdir", "-p", artifacts])
        context.note("child", {"id": child_id, "workflow": work.workflow.name})
    return Frame(
        id=child_id,
        workflow=work.workflow,
        site=site,
        artifacts=artifacts,
        arguments=context.render(work.arguments) if work.arguments else "",
        inputs=inputs,
        context=context.scope.frame.context if work.sees_context else "",
    )


async def _fan_out(context: Context, work: Child, fan_out: FanOut) -> NodeOutput:
    items = outputs.json_list(context.render(fan_out.items), "fan_out.items")
    target, parallel = work.workflow, min(fan_out.max_parallel, len(items))
    if parallel > 1 and target.mutates_checkout and not work.own_worktree:
        raise NodeFailed(
            f"The runs of `{target.name}` would share one checkout. Set `isolation: worktree` or "
            f"`max_parallel: 1` here, or `mutates_checkout: false` in {target.path}."
        )
    shared = {name: Constant(context.bind_json(binding)) for name, binding in work.inputs.items()}

    def row(number: int, item: Json) -> Scope:
        own = {fan_out.as_input: Constant(item)} if fan_out.as_input else {}
        child = replace(
            work, fan_out=None, arguments=Template((text_of(item),)), inputs=shared | own
        )
        node = Node(id=context.node.id, kind=context.node.kind, work=child)
        # The key names the item too, so a resume never takes one item's result for another's.
        return context.subscope(f"{number}-{_digest(json_of(item))}", Graph.of(node))

    rows = [row(number, item) for number, item in enumerate(items, 1)]
    await scheduler.run_rows(context.run, rows, parallel)
    steps = [context.run.state.step(row.path) for row in rows]
    failed = [step for step in steps if step.status != "completed"]
    if failed and (fan_out.join == "all_success" or len(failed) == len(steps)):
        first = failed[0].ended.detail if failed[0].ended else ""
        raise NodeFailed(f"{len(failed)} of {len(steps)} child runs failed. The first: {first}")
    slots = [_slot(context, step) for step in steps]
    return await outputs.structured(slots, context.run.blobs)


def _slot(context: Context, step: Step) -> Json:
    if output := step.output:
        value = outputs.whole(output, context.run.blobs)
        return text_of(value) if isinstance(value, LargeText) else value
    return {
        "archon_failed": True,
        "error": step.ended.detail if step.ended else "",
        "status": "cancelled" if step.now.notes.get("cancelled") else "failed",
    }


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
