"""The keys of a node.

A new key is a field of `NodeSpec` and, unless every kind takes it, a row of `TAKEN_BY`. A new kind
is a field, a name in `KINDS` and a builder in `engine.language.kinds`.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, SkipValidation, StringConstraints

from engine.language.model import TriggerRule
from engine.language.references import NAME
from engine.language.schema.agent import AgentDefaults, AgentKeys
from engine.language.schema.base import Count, Kebab, Positive, RightsKeys, Section, Text, expecting
from engine.language.schema.checks import CheckKey, GateSpec, JudgeSpec, ReviewSpec
from engine.language.validation import keys_of

InputName = Annotated[
    str,
    StringConstraints(pattern=f"^{NAME}$"),
    expecting("letters, digits, `_` and `-`, starting with a letter or `_`"),
]
_Body = Annotated[str, StringConstraints(strip_whitespace=True)]  # blank counts as absent
Asks = Annotated[int, Field(ge=0, le=10, description="How often an agent may ask a person.")]
_Tries = Annotated[int, Field(ge=1, le=10)]


class ForEachSpec(Section):
    items: Annotated[Text | list[Any] | None, expecting("a list, or text that gives one")] = None
    table: Text | None = Field(None, description="The path of a CSV or Markdown file.")
    key: Annotated[Text | list[Text] | None, expecting("a field's name or a list of them")] = None
    max_parallel: int = Field(1, ge=1, le=100)


class PlanSpec(Section):
    goal: str = Field("$ARGUMENTS", description="If it is empty, the issue is the goal.")
    steps: dict[InputName, Text] = Field(min_length=1, description="Each kind's workflow.")
    planner: Literal["deterministic", "model"] = "deterministic"
    max_steps: int = Field(8, ge=1, le=50)
    approval: Literal["risky", "always"] = Field("risky", description="Which steps need one.")


class RetrySpec(Section):
    max_attempts: int = Field(ge=1, le=5, description="Tries after the first.")
    delay_ms: float = Field(3000, ge=1000, le=60000)
    on_error: Literal["transient", "all"] = "transient"


class ResumeSpec(Section):
    resume: Text


class RepeatKeys(Section):
    max_iterations: Count
    until: Text | None = Field(None, description="Done when the output carries this signal.")
    until_bash: Text | None = Field(None, description="Done when this exits with 0.")
    fresh_context: bool = False
    interactive: bool = False
    gate_message: _Body = ""
    signal_completes: bool = False


class LoopSpec(RepeatKeys):
    prompt: _Body = ""
    command: _Body = ""
    until_field: Text | None = Field(None, description="Done when this output field is true.")


class GroupSpec(RepeatKeys):
    # Each node is validated on its own, so that a bad one does not hide the others' errors.
    nodes: list[SkipValidation["NodeSpec"]] = Field(min_length=1)


class RejectSpec(Section):
    prompt: Text | None = Field(None, description="An agent revises, then the gate asks again.")
    back_to: Text | None = Field(None, description="The upstream node that does its work again.")
    max_attempts: _Tries = 3


class DecisionSpec(Section):
    id: Kebab
    label: Text | None = None


class ApprovalSpec(Section):
    message: Text
    capture_response: bool = False
    on_reject: RejectSpec | None = None
    decisions: list[DecisionSpec] | None = Field(None, min_length=1)


class FanOutSpec(Section):
    items: Text = Field(description="Text that resolves to a JSON array.")
    as_input: InputName | None = Field(None, alias="as")
    max_parallel: Count = 5
    join: Literal["all_done", "all_success"] = "all_done"


class NodeSpec(RightsKeys, AgentKeys):
    id: Text
    description: str = ""

    prompt: _Body = Field("", description="One turn of an agent.")
    command: _Body = Field("", description="A prompt in .archon/commands/<name>.md.")
    bash: _Body = Field("", description="A shell script. Its stdout is the output.")
    script: _Body = Field("", description="Inline code, or the name of a file in .archon/scripts/.")
    loop: LoopSpec | None = Field(None, description="Repeats a prompt until it is done.")
    loop_group: GroupSpec | None = Field(None, description="Repeats a graph of nodes.")
    approval: ApprovalSpec | None = Field(None, description="Waits for a person.")
    judge: JudgeSpec | None = Field(None, description="A read-only agent answers yes or no.")
    plan: PlanSpec | None = Field(None, description="Turns a goal into typed steps.")
    cancel: _Body = Field("", description="Cancels the run, for this reason.")
    include: _Body = Field("", description="Puts another workflow's nodes here.")
    workflow: _Body = Field("", description="Starts another workflow as a child run.")

    depends_on: list[Text] | None = None
    when: str | None = Field(None, description="For example `$scan.output.count > 0`.")
    trigger_rule: TriggerRule | None = None
    always_run: bool = Field(False, description="Run again when the run is resumed.")
    output_type: Text | None = None
    output_format: dict[str, Any] | None = Field(None, description="A JSON Schema (draft 7).")
    retry: RetrySpec | None = None
    timeout: Positive | None = Field(None, description="Milliseconds.")
    bindings: dict[InputName, Any] | None = Field(None, alias="with")
    runtime: Literal["bun", "uv"] | None = None
    deps: list[Text] | None = None
    input: str | None = Field(None, description="The child's `$ARGUMENTS`.")
    isolation: Literal["inherit", "worktree"] = "inherit"
    fan_out: FanOutSpec | None = None
    context: Annotated[
        Literal["fresh", "shared"] | ResumeSpec | None,
        expecting("`fresh`, `shared` or `{resume: <node id>}`"),
    ] = None
    persist_session: bool | None = None
    reply: Literal["all", "last"] = Field("all", description="Which messages are the output.")
    gates: list[GateSpec] | None = Field(None, description="What must hold before it counts.")
    review: ReviewSpec | None = Field(None, description="A second agent judges the work.")
    max_rounds: _Tries = Field(3, description="How often it may try to pass its gates and review.")
    for_each: ForEachSpec | None = Field(None, description="Do the work once for each row.")
    max_asks: Asks | None = None
    evidence: list[Text] | None = Field(None, max_length=50, description="What it rests on.")
    check: CheckKey = Field(False, description="Show the result as a check of its own.")


AI = ("prompt", "command")
SHELL = ("bash", "script")
LOOPS = ("loop", "loop_group")
KINDS = (*AI, *SHELL, *LOOPS, "approval", "judge", "plan", "cancel", "include", "workflow")
HOST = "host"  # stands for every kind that the host registered


def _all_but(*kinds: str) -> tuple[str, ...]:
    return tuple(kind for kind in (*KINDS, HOST) if kind not in kinds)


TAKEN_BY: Mapping[str, tuple[str, ...]] = {
    **dict.fromkeys(keys_of(AgentKeys), (*AI, *LOOPS)),
    **dict.fromkeys(keys_of(AgentDefaults), (*AI, *LOOPS, "judge", "plan")),
    "allowed_tools": (*AI, *LOOPS, "approval", "include"),
    "denied_tools": (*AI, *LOOPS, "approval", "include"),
    "idle_timeout": (*AI, *LOOPS, "approval", "judge", "plan"),
    "always_run": _all_but("include", "workflow"),
    "output_type": _all_but("include"),
    "evidence": _all_but("include"),
    "output_format": (*AI, "loop", "workflow", HOST),
    "retry": (*AI, *SHELL, "judge"),
    "timeout": SHELL,
    "with": ("command", "script", "include", "workflow"),
    "runtime": ("script",),
    "deps": ("script",),
    "input": ("workflow",),
    "isolation": ("workflow",),
    "fan_out": ("workflow",),
    "context": AI,
    "persist_session": AI,
    "reply": AI,
    **dict.fromkeys(("gates", "review", "max_rounds"), (*AI, *SHELL, *LOOPS, "workflow")),
    "for_each": (*AI, *SHELL, *LOOPS, "workflow", HOST),
    "max_asks": (*AI, "loop", "judge"),
    "check": SHELL,
    "network": _all_but("workflow", "plan"),
    "permissions": _all_but("workflow", "plan"),
}

# A key on a kind that does not take it is ignored with a warning, except on these kinds.
REFUSED_ON: Mapping[str, tuple[str, ...]] = {
    "retry": (*LOOPS, "workflow", HOST),
    "input": ("include",),
    **dict.fromkeys(("isolation", "fan_out", "reply", "gates", "max_rounds", "check"), _all_but()),
    **dict.fromkeys(
        ("network", "permissions", "review", "for_each", "max_asks", "evidence"), _all_but()
    ),
}
