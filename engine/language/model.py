"""A validated workflow, as the runtime sees it.

Includes are expanded, command files inlined and defaults applied. Times are in seconds.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from engine.language.conditions import Condition
from engine.language.programs import Program
from engine.language.references import Output, Template
from engine.language.values import Json
from engine.rights import Rights

TriggerRule: TypeAlias = Literal[
    "all_success", "one_success", "none_failed_min_one_success", "all_done"
]
Risk: TypeAlias = Literal["low", "write", "expensive", "external", "destructive"]

# The kind of plan step that only a person can carry out.
MANUAL_REVIEW = "manual_review"
# In `Node.session_before`: the session that the previous iteration of the enclosing loop ended on.
CARRIED = ""


@dataclass(frozen=True, slots=True)
class Constant:
    value: Json


@dataclass(frozen=True, slots=True)
class Fallback:
    """`{from: $p.output, if_skipped: value}`. Without `if_skipped`, a skipped producer fails."""

    source: Output
    if_skipped: Constant | None


# A template that is exactly one reference keeps the value's JSON type.
Binding: TypeAlias = Constant | Template | Fallback


@dataclass(frozen=True, slots=True, kw_only=True)
class Agent:
    """Who does a piece of agent work. Tiers and aliases are already resolved."""

    provider: str
    model: str | None = None
    # Provider options under their YAML names. Strings that take references (`systemPrompt`,
    # `agents.*.prompt` and `.description`) are `Template`s; the rest is plain JSON.
    options: Mapping[str, Any] = field(default_factory=dict)
    idle_timeout: float = 1800


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    """A `prompt` or `command` node, or the body of a `loop`."""

    text: Template
    agent: Agent
    inherits: bool = True  # continue the session found through `Node.session_before`
    resume: str | None = None  # `context: {resume: id}`
    persist: bool = False
    append_context: bool = True  # add the issue text; false if the prompt names it itself
    reply: Literal["all", "last"] = "all"  # which of the agent's messages are the output
    max_asks: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Shell:
    """A `bash` or `script` node."""

    program: Program
    timeout: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Loop:
    """A `loop_group`, or a `loop`, whose body is one `Prompt` node with the loop's own id."""

    body: "Graph"
    group: bool
    max_iterations: int
    until: str | None = None
    until_field: str | None = None
    until_bash: Program | None = None
    fresh_context: bool = False
    gate_message: Template | None = None  # set if, and only if, the loop is interactive
    signal_completes: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class OnReject:
    """Exactly one of `back_to` (an upstream node of the same graph) and `reviser` is set."""

    max_attempts: int
    back_to: str | None = None
    reviser: Prompt | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Approval:
    message: Template
    capture_response: bool = False
    on_reject: OnReject | None = None
    decisions: Mapping[str, str] = field(default_factory=dict)  # id to label


@dataclass(frozen=True, slots=True, kw_only=True)
class Judge:
    question: Prompt  # its agent can only read
    back_to: str | None = None
    max_returns: int = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Cancel:
    reason: Template


@dataclass(frozen=True, slots=True, kw_only=True)
class FanOut:
    items: Template
    as_input: str | None = None
    max_parallel: int = 5
    join: Literal["all_done", "all_success"] = "all_done"


@dataclass(frozen=True, slots=True, kw_only=True)
class Child:
    """A `workflow` node. The target is resolved and validated with its caller."""

    workflow: "Workflow"
    arguments: Template | None = None
    inputs: Mapping[str, Binding] = field(default_factory=dict)
    own_worktree: bool = False
    fan_out: FanOut | None = None
    sees_context: bool = False  # it gets its caller's `$CONTEXT`


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    goal: Template
    kinds: "Mapping[str, Workflow]"  # each has `inputs` and a `risk`
    planner: Agent | None = None  # None for the deterministic one
    max_steps: int = 8
    always_asks: bool = False  # for `low` steps too


@dataclass(frozen=True, slots=True, kw_only=True)
class PlanStep:
    """Made at run time, from a step that the engine has admitted to a plan."""

    shown: str  # to the person who decides on it
    asks: bool
    child: Child | None  # None if only a person can do it


@dataclass(frozen=True, slots=True, kw_only=True)
class Extension:
    """A node of a kind that the host registered. Each string in `settings` is a `Template`."""

    kind: str
    settings: Mapping[str, Any]


Work: TypeAlias = (
    Prompt | Shell | Loop | Approval | Judge | Cancel | Child | Plan | PlanStep | Extension
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Check:
    """A result that is shown under its own name, for the tree that it ran on."""

    name: str
    reports: tuple[tuple[str, Template], ...] = ()  # the format and path of what its command writes


@dataclass(frozen=True, slots=True, kw_only=True)
class BashGate:
    program: Program
    timeout: float = 1800


@dataclass(frozen=True, slots=True, kw_only=True)
class ChangedGate:
    expected: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class FileGate:
    """A test of a file's content, or with no `file` of the node's output."""

    kind: Literal["exists", "sections", "min_lines", "table_rows_min", "count_match"]
    file: Template | None
    sections: tuple[Template, ...] = ()
    number: int = 0  # the least lines or rows, or the tolerance of `count_match`
    ref: Template | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Gate:
    test: BashGate | ChangedGate | FileGate
    name: str  # the check's name, or else a short form of the gate as written
    when: Condition | None = None
    check: Check | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Viewpoint:
    id: str
    severity: Literal["high", "mid", "low"]
    rule: Template


@dataclass(frozen=True, slots=True, kw_only=True)
class Review:
    viewpoints: tuple[Viewpoint, ...]
    pass_when: Literal["no_high_fail", "all_pass"]
    agent: Agent  # it can only read
    brief: Template | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ForEach:
    """Exactly one of `items`, which gives a JSON list, and `table`, a path, is set."""

    items: Template | None = None
    table: Template | None = None
    key: tuple[str, ...] = ()
    max_parallel: int = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Retry:
    extra_tries: int
    delay: float = 3
    on_error: Literal["transient", "all"] = "transient"


@dataclass(frozen=True, slots=True, kw_only=True)
class Guard:
    """The conditions of an `include`. If they do not hold, every node of its block is skipped."""

    depends_on: tuple[str, ...]
    trigger_rule: TriggerRule
    when: Condition | None
    inputs: Mapping[str, Binding] = field(default_factory=dict)  # for `$INPUTS` in `when`


@dataclass(frozen=True, slots=True, kw_only=True)
class Node:
    id: str
    kind: str  # the YAML key: "prompt", "bash", "github" and so on
    work: Work
    description: str = ""
    depends_on: tuple[str, ...] = ()
    trigger_rule: TriggerRule = "all_success"
    when: Condition | None = None
    guards: tuple[Guard, ...] = ()
    # From `with` and from enclosing includes; they override the run's inputs. A `$INPUTS`
    # reference inside one of these bindings always means an input of the run.
    inputs: Mapping[str, Binding] = field(default_factory=dict)
    # Nodes of the same graph that this one, or anything nested in it, reads from: outputs,
    # guards and its session.
    reads: tuple[str, ...] = ()
    # The nearest earlier node on this node's session chain, CARRIED, or None. If that node has
    # no session at run time (it was skipped, say), its own `session_before` is tried.
    session_before: str | None = None
    always_run: bool = False
    output_type: str | None = None
    output_format: Mapping[str, Any] | None = None
    retry: Retry | None = None
    gates: tuple[Gate, ...] = ()
    review: Review | None = None
    max_rounds: int = 3
    for_each: ForEach | None = None
    check: Check | None = None
    evidence: tuple[str, ...] = ()
    rests_on: tuple[str, ...] = ()  # the upstream nodes that declare evidence, earliest first
    rights: Rights = field(default_factory=Rights)

    @property
    def is_checked(self) -> bool:
        """Whether its work must pass something. With `for_each`, each row's must instead."""
        return bool(self.gates or self.review) and self.for_each is None

    @property
    def workflows(self) -> "list[Workflow]":
        """Those that it may start as child runs."""
        if isinstance(self.work, Plan):
            return list(self.work.kinds.values())
        return [self.work.workflow] if isinstance(self.work, Child) else []

    @property
    def conditions(self) -> "tuple[Guard | Node, ...]":
        """All that must hold for the node to run."""
        return (*self.guards, self)


@dataclass(frozen=True, slots=True, kw_only=True)
class Graph:
    nodes: Mapping[str, Node]  # in file order
    layers: tuple[tuple[str, ...], ...]
    sinks: tuple[str, ...]  # in file order
    eager: bool = False
    last_session: str | None = None  # `session_before` for a node placed after the last layer

    @classmethod
    def of(cls, node: Node) -> "Graph":
        return cls(nodes={node.id: node}, layers=((node.id,),), sinks=(node.id,))

    def walk(self) -> Iterator[Node]:
        """Every node, with those in loops and in child workflows, each workflow once."""
        graphs = [self]
        seen = {id(self)}
        for graph in graphs:
            for node in graph.nodes.values():
                yield node
                inner = [workflow.graph for workflow in node.workflows]
                inner += [node.work.body] if isinstance(node.work, Loop) else []
                graphs += [each for each in inner if id(each) not in seen]
                seen.update(map(id, inner))


@dataclass(frozen=True, slots=True, kw_only=True)
class Budget:
    usd: float | None = None
    minutes: float | None = None
    node_usd: float | None = None
    daily_usd: float | None = None  # for all of the repository's runs


@dataclass(frozen=True, slots=True, kw_only=True)
class InputSpec:
    required: bool = False
    default: Constant | None = None
    description: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Workflow:
    name: str
    description: str
    path: str  # as a user would name the file
    graph: Graph
    inputs: Mapping[str, InputSpec] | None = None  # None: any names pass
    risk: Risk | None = None
    tags: tuple[str, ...] = ()
    returns: str | None = None
    outcome_field: str | None = None
    evidence_required: bool = False
    mutates_checkout: bool = True
    interactive: bool = False
    worktree: bool | None = None
    budget: Budget = field(default_factory=Budget)  # the workflow's, else the config's
    setup: Program | None = None  # the config's, else the workflow's
