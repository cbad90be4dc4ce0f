"""Turns what a planner proposes into steps that may run. Only this makes a step runnable."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from engine.language.evidence import source_name
from engine.language.inputs import bind_inputs
from engine.language.model import MANUAL_REVIEW, Plan
from engine.language.problems import Invalid
from engine.runtime.events import PlannedStep

_INPUT_LIMIT = 8000  # bytes, so that an approval can show all of it


class Proposal(BaseModel):
    """Whatever else a model adds, such as a risk, is dropped here."""

    kind: str
    title: str
    rationale: str = ""
    input: dict[str, Any] = {}
    evidence: list[str] = []


def admit(
    proposals: Sequence[Proposal], plan: Plan, sources: Mapping[str, str]
) -> list[PlannedStep]:
    steps = [_step(proposal, plan, sources) for proposal in proposals]
    if len(steps) > plan.max_steps:
        kept, rest = steps[: plan.max_steps], steps[plan.max_steps :]
        why = f"The plan has more than {plan.max_steps} steps (`max_steps`). Left out: "
        title = f"Deal with {len(rest)} more steps"
        return [*kept, _manual(title, why + "; ".join(step.title for step in rest))]
    return steps


def shown_input(step: PlannedStep) -> str:
    """Exact, so a character that would show as nothing is escaped."""
    text = json.dumps(step.input, indent=2, ensure_ascii=False)
    return "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)


def _step(proposal: Proposal, plan: Plan, sources: Mapping[str, str]) -> PlannedStep:
    workflow = plan.kinds.get(proposal.kind)
    if proposal.kind == MANUAL_REVIEW:
        return _manual(proposal.title, proposal.rationale)
    if workflow is None:
        return _manual(proposal.title, f"`{_line(proposal.kind, 60)}` is not a kind of step here.")
    unusable = f"Its input does not suit `{proposal.kind}`: "
    try:
        inputs = bind_inputs(workflow, proposal.input)
    except Invalid as invalid:
        return _manual(proposal.title, unusable + "; ".join(p.message for p in invalid.problems))
    required = [name for name, spec in (workflow.inputs or {}).items() if spec.required]
    if blank := [
        name for name in required if inputs[name] is None or not str(inputs[name]).strip()
    ]:
        return _manual(proposal.title, f"{unusable}`{blank[0]}` is empty")
    assert workflow.risk
    step = PlannedStep(
        kind=proposal.kind,
        title=_line(proposal.title, 160),
        rationale=_line(proposal.rationale, 600),
        risk=workflow.risk,
        input=inputs,
        evidence=_evidence(proposal.evidence[:20], sources),
    )
    if len(shown_input(step).encode(errors="replace")) > _INPUT_LIMIT:
        return _manual(proposal.title, f"{unusable}it is over {_INPUT_LIMIT:,} bytes")
    return step


def _manual(title: str, why: str) -> PlannedStep:
    return PlannedStep(
        kind=MANUAL_REVIEW, title=_line(title, 160), rationale=_line(why, 600), risk="low"
    )


def _evidence(names: Sequence[str], sources: Mapping[str, str]) -> tuple[str, ...]:
    known = []
    for name in names:
        try:
            known.append(source_name(name, sources))
        except ValueError:
            continue
    return tuple(dict.fromkeys(known))


def _line(text: str, limit: int) -> str:
    text = " ".join(text.encode(errors="replace").decode().split())
    return text if len(text) <= limit else text[: limit - 3] + "..."
