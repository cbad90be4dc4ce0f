"""Everything that can happen to a run. These models are a stored format.

A field may be added with a default. Any other change needs a new `VERSION`, and a reader for
the old one.
"""

from typing import Any, Literal, NamedTuple, TypeAlias

from pydantic import BaseModel, ConfigDict

from engine.errors import Refused
from engine.store.blobs import Stored

VERSION = 1

HaltCode: TypeAlias = Literal[
    "stale_context",
    "missing_source",
    "manual_review",
    "interrupted",
    "unavailable",
    "publish_refused",
    "verification_failed",
    "bad_result",
    "budget_exceeded",
]
Ending: TypeAlias = Literal["completed", "failed", "cancelled"]
Freshness: TypeAlias = Literal["fresh", "stale", "missing", "unknown"]
Verdict: TypeAlias = Literal["passed", "failed", "skipped"]


class Address(NamedTuple):
    """One execution. `path` is the scope and the node, as in `review[2]/lint`."""

    path: str
    generation: int
    attempt: int


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class NodeOutput(Record):
    content: Stored = Stored()
    structured: bool = False  # the content is JSON
    declared: tuple[str, ...] | None = None  # the fields that its schema names


class Allowance(Record):
    usd: float
    minutes: float
    node_usd: float
    daily_usd: float


class Version(Record):
    """A piece of evidence at one time. It has no fingerprint if it is missing."""

    fingerprint: str | None
    content: Stored = Stored()
    details: dict[str, Any] = {}


class Change(Record):
    """Evidence that is no longer as the node at `reader` read it."""

    reader: str
    source: str
    version: Version


class Answer(Record):
    """A person's word on a run."""

    verb: str
    by: str
    text: str = ""
    key: str | None = None  # an answer with a key counts once, however often it arrives
    quotes: tuple[str, ...] = ()  # the host's keys for other remarks that the text takes in


_TYPES: dict[str, type["Event"]] = {}


class Event(Record):
    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _TYPES[cls.__name__] = cls


def decode(kind: str, version: int, data: str) -> Event:
    if version != VERSION or kind not in _TYPES:
        raise Refused(f"This run was written by a newer release ({kind} {version}). Upgrade first.")
    return _TYPES[kind].model_validate_json(data)


class RunCreated(Event):
    """All that the run rests on, frozen before its first node."""

    host: str
    project: str
    subject: str  # the issue or folder, for lists
    workflow: str
    sources: Stored
    outline: tuple[tuple[str, str], ...]  # path and kind of each top-level node
    requested_by: str
    arguments: str = ""
    inputs: dict[str, Any] = {}
    context: Stored = Stored()
    conversation: str = ""
    base: str | None = None
    base_tree: str | None = None
    base_branch: str | None = None
    branch: str = ""
    checkout: str | None = None  # the user's own folder, in place of a worktree
    sandboxed: bool = True
    budget: Allowance
    cap: Allowance
    holds: tuple[str, ...] = ()
    origin: dict[str, Any] = {}  # the host's own facts about the request


class Linked(Event):
    """The run can be found under `name`. `details` are the host's."""

    name: str
    details: dict[str, Any] = {}


class RunStarted(Event):
    """A driver took the run up, for the first time or again."""


class RunPaused(Event):
    """Nothing is running, and at least one wait is open."""


class RunEnded(Event):
    status: Ending
    summary: str = ""
    result: NodeOutput | None = None
    outcome: Literal["succeeded", "failed"] | None = None
    answer: Answer | None = None  # the request that cancelled it


class RunRetried(Event):
    answer: Answer


class Checkpointed(Event):
    worktree: str = ""  # a child run's id, if it has a worktree of its own
    commit: str
    tree: str
    artifacts: str
    unsaved: tuple[str, ...] = ()  # paths whose changes no tree can hold, as inside a submodule


class BranchKept(Event):
    """A node made commits on another branch. They are pinned in the mirror."""

    name: str
    commit: str


class Noticed(Event):
    path: str
    text: str


class Voided(Event):
    """These results no longer count. Each node starts a new generation."""

    paths: tuple[str, ...]
    recheck: tuple[str, ...] = ()  # these keep their work, and only pass their gates again
    reopen: tuple[str, ...] = ()  # these are entered again, for the sake of what is nested in them
    guidance: str = ""  # for the first of `paths`


class BaseMerged(Event):
    """The worktree has taken in a newer commit of the branch that the run began on."""

    commit: str
    tree: str


class Answered(Event):
    wait: int
    answer: Answer


class NodeEvent(Event):
    address: Address


class NodeStarted(NodeEvent):
    kind: str
    checked: bool = False  # it has gates or a review, and so works in rounds


class Baselined(NodeEvent):
    """The files at the start of the generation, which `changed` and reviews compare with."""

    tree: str
    digest: str = ""  # of all the files, if the node has a review


class WorkDone(NodeEvent):
    """The node's own work has ended, and its gates come next."""

    output: NodeOutput
    kept: bool = False  # it is a row's earlier work, which only has to pass its gates again


class NodeEnded(NodeEvent):
    kind: str
    status: Ending | Literal["skipped"]
    output: NodeOutput | None = None
    detail: str = ""
    overridden_by: str | None = None
    row: str | None = None  # the key, if it is one row of a `for_each`


class Logged(NodeEvent):
    log: Stored


class Noted(NodeEvent):
    """A node's own memory. A `lasting` note, such as an intent, outlives the generation."""

    key: str
    value: Any
    lasting: bool = False


class Annotation(Record):
    """A remark on lines of a file, whose path is the repository's."""

    path: str
    line: int
    end_line: int
    level: str  # failure, warning or notice
    title: str
    message: str


class Checked(NodeEvent):
    """A gate's or check's verdict, which counts only for `tree`."""

    name: str
    shown: bool  # it is a named check, not only a gate
    tree: str
    verdict: Verdict
    summary: str = ""
    log: Stored = Stored()
    errors: str = ""  # the first ones of a long log
    annotations: Stored = Stored()  # one `Annotation` a line, as JSON


class Finding(Record):
    """A reviewer's verdict on one viewpoint, with the workflow's severity."""

    id: str
    severity: str
    passed: bool
    evidence: str
    fix: str = ""
    place: tuple[str, int] | None = None  # the file and line that a fail names


class Reviewed(NodeEvent):
    """`passed` is the engine's decision, by the workflow's rule."""

    round: int
    tree: str
    # So that the same work is not reviewed twice: digests of what was asked and of the work, and
    # how many of the maker's turns had written by then.
    task: str
    fingerprint: str
    writes: int
    passed: bool
    findings: tuple[Finding, ...]


class SentBack(NodeEvent):
    """The node at `address` rejected the work of `to`. If that is itself, a new round begins."""

    to: str
    reason: Stored
    guidance: str = ""
    voided: tuple[str, ...] = ()


class WaitOpened(NodeEvent):
    """The run needs a person: for a decision if `code` is None, else to end a halt."""

    code: HaltCode | None = None
    message: Stored
    key: str = ""  # under which the node finds the decision; or the budget that is spent
    grant: float | None = None  # the new limit of that budget, if a retry may raise it
    changes: tuple[Change, ...] = ()  # the versions that either answer adopts
    quoted: tuple[str, ...] = ()  # the nodes whose outputs the message shows
    choices: dict[str, str] = {}  # decision id to label


class EvidenceRead(NodeEvent):
    source: str
    version: Version


class EvidenceChecked(NodeEvent):
    """Recorded only when the result differs from the one before."""

    source: str
    freshness: Freshness


class PlannedStep(Record):
    kind: str
    title: str
    rationale: str
    risk: str
    input: dict[str, Any] = {}
    evidence: tuple[str, ...] = ()


class Planned(NodeEvent):
    planner: Literal["deterministic", "model"]
    fallback: str = ""  # why the model's plan was not used
    steps: tuple[PlannedStep, ...]


class SessionOpened(NodeEvent):
    provider: str
    parent: str | None = None  # the path of the node whose session this one continues
    turns: tuple[Stored, ...] = ()  # or else the turns that it starts from


class TurnRecorded(NodeEvent):
    turn: Stored
    wrote: bool = False  # its tools may have changed files


class Spent(NodeEvent):
    model: str
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    usd: float
    estimated: bool = False


class Published(NodeEvent):
    """`commit` is the head of the branch that people see."""

    branch: str
    commit: str
    tree: str
    parents: tuple[str, ...] = ()  # if the run made it
