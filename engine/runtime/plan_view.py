"""A plan as people see it: each step's risk, freshness, approval and verification."""

from dataclasses import dataclass
from typing import Any

from engine.runtime.events import PlannedStep
from engine.runtime.state import STEP_KEYS, RunState, Step

_WORST_FIRST = ("missing", "stale", "unknown", "fresh")


@dataclass(frozen=True, slots=True, kw_only=True)
class StepView:
    number: int
    kind: str
    title: str
    rationale: str
    input: dict[str, Any]
    risk: str
    status: str
    evidence: tuple[str, ...]
    freshness: str | None  # of its worst evidence
    approved_by: str | None
    verification: str  # pending, passed, failed, overridden or unchecked
    retries: int
    child_run: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class PlanView:
    planner: str
    fallback: str  # why the model's plan was not used
    steps: list[StepView]


def plan_view(state: RunState, node: Step) -> PlanView | None:
    if (plan := node.now.plan) is None:
        return None
    steps = [_step(state, node, number, step) for number, step in enumerate(plan.steps, 1)]
    return PlanView(planner=plan.planner, fallback=plan.fallback, steps=steps)


def _step(state: RunState, node: Step, number: int, planned: PlannedStep) -> StepView:
    path = f"{node.path}[{node.now.notes[STEP_KEYS][number - 1]}]"
    step = state.steps.get(path) or Step(path)
    family = [step, *state.inside(path)]
    states = {node.now.evidence[name].freshness for name in planned.evidence}
    whole = None if planned.risk == "destructive" else node.now.decisions.get("plan")
    decision = step.now.decisions.get("step") or whole
    answer = decision.answer if decision else None
    return StepView(
        number=number,
        **planned.model_dump(),
        status=step.status,
        freshness=next((each for each in _WORST_FIRST if each in states), None),
        approved_by=answer.by if answer and answer.verb == "approve" else None,
        verification=_verification(state, step, family),
        retries=sum(each.retries for each in family),
        child_run=step.now.notes.get("child", {}).get("id"),
    )


def _verification(state: RunState, step: Step, family: list[Step]) -> str:
    """From the gates, checks and reviews in the step's run, never from what an agent said."""
    verdicts = {verdict for each in family for verdict in each.now.verdicts.values()}
    if any(each.overridden_by for each in family):
        return "overridden"
    paths = {each.path for each in family}
    halts = {wait.opened.code for wait in state.waits.values() if wait.path in paths}
    if "failed" in verdicts or "verification_failed" in halts:
        return "failed"
    if step.status not in ("completed", "skipped"):
        return "pending"
    return "passed" if "passed" in verdicts else "unchecked"
