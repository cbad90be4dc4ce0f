"""`plan`: a goal becomes typed steps, which run in order as child runs once they are approved."""

from dataclasses import replace
from typing import Any

from engine.evidence import freshness
from engine.language.model import MANUAL_REVIEW, Child, Constant, Graph, Node, Plan, PlanStep
from engine.language.references import Template
from engine.nodes import child
from engine.plans import history, model_planner, steps, wording
from engine.runtime import events as ev
from engine.runtime import scheduler
from engine.runtime.context import Context
from engine.runtime.scope import Footing
from engine.runtime.signals import Cancelled, Halt, NodeFailed, Skipped
from engine.runtime.state import STEP_KEYS

_ONE_MESSAGE = 16_000  # bytes; a longer plan could not be shown whole, so it goes step by step
_FOR_PLAN = {
    "approve": "run the plan; a destructive step still asks for itself",
    "step": "decide step by step",
    "reject": "cancel the run",
}
_LASTING = ("expensive", "external", "destructive")  # running twice costs or does twice
_AGAIN = "**This step has already run**, under an earlier plan. `skip` leaves it at that."
_FOR_STEP = {"approve": "run this step", "skip": "go on without it", "reject": "cancel the run"}


async def run(context: Context, work: Plan) -> ev.NodeOutput:
    planned = context.step.now.plan or await _make(context, work)
    approved = await _approved_whole(context, work, planned)
    results, now = [], context.step.now
    for number, step in enumerate(planned.steps, 1):
        key, shown = now.notes[STEP_KEYS][number - 1], wording.one(number, step)
        risky = step.risk != "low" or work.always_asks
        asks = step.risk == "destructive" or (risky and not approved)
        if step.risk in _LASTING and history.ran_before(context, key):
            asks, shown = True, f"{shown}\n\n{_AGAIN}"
        doing = PlanStep(shown=shown, asks=asks, child=_child(work, step))
        scope = context.subscope(key, Graph.of(Node(id=context.node.id, kind="step", work=doing)))
        scope = replace(
            scope,
            footings=(*scope.footings, Footing(context.step.path, step.evidence)),
            sent_back=scope.sent_back or (context.step.path if now.guidance else None),
        )
        if context.run.state.step(scope.path).status != "skipped":
            await scheduler.run_scope(context.run, scope)
            scheduler.require_no_failure(context.run, scope)
        results.append(_result(context, step, scope.path))
    sections = [f"### {n}. {r['title']}\n\n{r['output']}" for n, r in enumerate(results, 1)]
    sections = sections or ["Every task is already ticked, so there was nothing to do."]
    summary = "\n\n".join(filter(None, (*sections, history.dropped(context))))
    return await context.json_output(
        {"planner": planned.planner, "steps": results, "summary": summary}
    )


async def run_step(context: Context, work: PlanStep) -> ev.NodeOutput:
    if work.child is None:
        raise Halt("manual_review", work.shown)
    if work.asks:
        answer = await context.ask("step", work.shown, _FOR_STEP)
        if answer.verb == "reject":
            raise Cancelled.by_rejection(answer)
        if answer.verb == "skip":
            raise Skipped(f"skipped by {answer.by}")
    try:
        return await child.run(context, work.child)
    except NodeFailed as error:
        raise Halt(
            "verification_failed", f"The step `{context.step.path}` failed. {error}"
        ) from None


async def _make(context: Context, work: Plan) -> ev.Planned:
    goal, proposals, fallback = context.render(work.goal), None, ""
    if work.planner:
        try:
            proposals = await model_planner.propose(context, work, work.planner, goal)
        except (NodeFailed, Halt) as error:
            if isinstance(error, Halt) and error.code != "bad_result":
                raise
            fallback = " ".join(str(error).split())[:300]
    planner = "deterministic" if proposals is None else "model"
    if proposals is None:
        from engine.plans import rules  # its Markdown parser is slow to import

        proposals = rules.propose(goal, context.scope.frame.context, work.kinds)
    admitted = []
    for step in steps.admit(proposals, work, context.run.host.dialect.sources):
        names = dict.fromkeys((*context.node.evidence, *step.evidence))
        found = tuple(await freshness.take_in(context, names))
        admitted.append(step.model_copy(update={"evidence": found}))
    history.enter(context, admitted)
    context.record(ev.Planned, planner=planner, fallback=fallback, steps=admitted)
    assert context.step.now.plan
    return context.step.now.plan


async def _approved_whole(context: Context, work: Plan, planned: ev.Planned) -> bool:
    message = "\n\n".join(filter(None, (wording.whole(planned), history.dropped(context))))
    needed = any(step.risk != "low" or work.always_asks for step in planned.steps)
    if not needed or len(message.encode(errors="replace")) > _ONE_MESSAGE:
        return False
    answer = await context.ask("plan", message, _FOR_PLAN)
    if answer.verb == "reject":
        raise Cancelled.by_rejection(answer)
    return answer.verb == "approve"


def _child(work: Plan, step: ev.PlannedStep) -> Child | None:
    if step.kind == MANUAL_REVIEW:
        return None
    return Child(
        workflow=work.kinds[step.kind],
        arguments=Template((step.title,)),
        inputs={name: Constant(value) for name, value in step.input.items()},
        sees_context=True,
    )


def _result(context: Context, step: ev.PlannedStep, path: str) -> dict[str, Any]:
    ended = context.run.state.step(path).ended
    assert ended
    output = context.run.blobs.excerpt(ended.output.content, 20_000) if ended.output else ""
    by = ended.overridden_by
    note = f"Accepted by {by}." if by else "Skipped." if ended.status == "skipped" else ""
    text = " ".join(filter(None, (note, output)))
    return {"kind": step.kind, "title": step.title, "status": ended.status, "output": text}
