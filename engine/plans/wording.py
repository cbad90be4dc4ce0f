"""A plan in Markdown, as it is put to a person."""

from engine.language.model import MANUAL_REVIEW
from engine.plans.steps import shown_input
from engine.runtime.events import Planned, PlannedStep


def whole(planned: Planned) -> str:
    steps = [one(number, step) for number, step in enumerate(planned.steps, 1)]
    return "\n\n".join([made_by(planned), *steps])


def made_by(planned: Planned) -> str:
    if planned.planner == "model":
        return "A model proposed this plan. Each risk comes from the step's workflow."
    failed = f", because the model failed: {planned.fallback}" if planned.fallback else "."
    return f"The deterministic planner made this plan{failed}"


def one(number: int, step: PlannedStep) -> str:
    """The kind and risk come first, so that no title can pass itself off as them."""
    if step.kind == MANUAL_REVIEW:
        return (
            f"Step {number} is `{step.kind}`, for a person: {step.title}\n\nWhy: {step.rationale}"
        )
    head = f"**Step {number}: `{step.kind}`, risk `{step.risk}`.** {step.title}"
    evidence = ", ".join(f"`{name}`" for name in step.evidence)
    why = f"Why: {step.rationale}" + (evidence and f" It rests on {evidence}.")
    return f"{head}\n\n{why}\n\n```json\n{shown_input(step)}\n```"
