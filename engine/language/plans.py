"""Compiles a `plan` node. Its kinds, and the risk of each, are settled here."""

from engine.language.agents import reader_for
from engine.language.draft import Draft
from engine.language.model import MANUAL_REVIEW, Plan


def plan(draft: Draft) -> Plan:
    spec, place = draft.spec.plan, draft.place["plan"]
    assert spec
    kinds = {}
    for kind in spec.steps:
        where = place["steps"][kind]
        if kind == MANUAL_REVIEW:
            draft.report.error(where, f"`{kind}` is the engine's own kind", "Choose another name.")
        elif workflow := draft.compiler.child(where):
            kinds[kind] = workflow
            for key, fix in (
                ("risk", "`risk: low`, `write`, `expensive`, `external` or `destructive`"),
                ("inputs", "`inputs`, or `inputs: {}`"),
            ):
                if getattr(workflow, key) is None:
                    message = f"`{workflow.name}` declares no `{key}`, so it cannot be a step"
                    draft.report.error(where, message, f"Add {fix} to {workflow.path}.")
    return Plan(
        goal=draft.template(spec.goal, place["goal"]),
        kinds=kinds,
        planner=reader_for(draft) if spec.planner == "model" else None,
        max_steps=spec.max_steps,
        always_asks=spec.approval == "always",
    )
