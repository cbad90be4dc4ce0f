"""Asks a read-only agent to propose steps."""

from dataclasses import replace

from engine.language.model import MANUAL_REVIEW, Agent, Plan, Prompt, Workflow
from engine.language.references import Template
from engine.nodes import agent
from engine.plans.steps import Proposal
from engine.runtime import outputs
from engine.runtime.context import Context

_TEXT = {"type": "string"}
# `kind` is any text on purpose: an unknown one is for a person to see, not to be asked away.
_STEP = {
    "type": "object",
    "properties": {
        "kind": _TEXT,
        "title": {**_TEXT, "pattern": r"\S"},
        "rationale": _TEXT,
        "input": {"type": "object"},
        "evidence": {"type": "array", "items": _TEXT},
    },
    "required": ["kind", "title", "rationale", "input"],
}
_SCHEMA = {
    "type": "object",
    "properties": {"steps": {"type": "array", "items": _STEP, "minItems": 1}},
    "required": ["steps"],
}
_PROMPT = """\
Break this goal into at most {most} steps, which will run one after another. Read the repository \
first; you can change nothing.

<goal>
{goal}
</goal>

A step must be of one of these kinds:

{kinds}
- {manual}: something that none of the others can do, so that a person must. No input.

Reply with a JSON object whose `steps` is a list. Each step has a `kind`, a short `title`, a \
`rationale`, and an `input` object with that kind's inputs. Whoever carries a step out sees its \
input but not this conversation. Under `evidence` you may list the files that a step depends on, \
as `path:GLOB`: if they change before it starts, a person is asked first."""


async def propose(context: Context, plan: Plan, planner: Agent, goal: str) -> list[Proposal]:
    kinds = "\n".join(_describe(kind, workflow) for kind, workflow in plan.kinds.items())
    goal = goal.strip() or "Do what the issue below asks."
    text = _PROMPT.format(most=plan.max_steps, goal=goal, kinds=kinds, manual=MANUAL_REVIEW)
    asking = replace(context, node=replace(context.node, output_format=_SCHEMA))
    output = await agent.run(asking, Prompt(text=Template((text,)), agent=planner, inherits=False))
    reply = outputs.whole(output, context.run.blobs)
    assert isinstance(reply, dict)
    return [Proposal.model_validate(step) for step in reply["steps"]]


def _describe(kind: str, workflow: Workflow) -> str:
    inputs = [
        f"`{name}` ({'required' if spec.required else 'optional'}) {spec.description}".strip()
        for name, spec in (workflow.inputs or {}).items()
    ]
    return (
        f"- {kind}: {' '.join(workflow.description.split())} Inputs: {'; '.join(inputs) or 'none'}"
    )
