"""A run as its events add up. Only `fold` changes these objects."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from engine.runtime import events as ev
from engine.store.blobs import Stored

ENDED = ("completed", "failed", "cancelled")
WAITING = ("paused", "blocked", "seized")
# The engine's own steps. No node's path starts with a colon.
SETUP_PATH = ":setup"
CLOSING_PATH = ":closing"
# The note of a `for_each`: how many rows it has, and how many done ones it no longer lists.
ROW_COUNT = "rows"
STEP_KEYS = "step_keys"  # the note of a `plan`: the key of each of its steps
LAP = "lap"  # the note in which a loop keeps its place


@dataclass(slots=True)
class Cost:
    usd: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    estimated: bool = False

    def add(self, spent: ev.Spent) -> None:
        self.usd += spent.usd
        self.input_tokens += spent.input_tokens
        self.output_tokens += spent.output_tokens
        self.cache_read_tokens += spent.cache_read_tokens
        self.cache_write_tokens += spent.cache_write_tokens
        self.estimated |= spent.estimated


@dataclass(slots=True)
class Session:
    provider: str
    turns: list[Stored]


@dataclass(slots=True)
class Wait:
    id: int  # the position of its event in the journal
    opened: ev.WaitOpened
    commit: str | None = None  # the published head when the run paused for it
    answer: ev.Answer | None = None

    @property
    def path(self) -> str:
        return self.opened.address.path

    @property
    def is_gate(self) -> bool:
        """As opposed to a halt, or an agent's question."""
        return self.opened.code is None and bool(self.opened.key)


@dataclass(slots=True)
class Round:
    """One try of a node at its gates and review."""

    generation: int
    number: int
    cost: Cost = field(default_factory=Cost)
    seconds: float = 0
    said: Stored | None = None  # the maker's output
    failures: dict[str, str] = field(default_factory=dict)  # evidence, by gate or viewpoint


@dataclass(slots=True)
class Evidence:
    version: ev.Version  # that the node's work rests on
    freshness: ev.Freshness = "fresh"
    adopted: bool = False  # by a person, after it changed
    redo: bool = False  # and the work is to be done again on it


class Row(NamedTuple):
    """All that is kept in memory of a completed row. The journal has the rest."""

    text: str
    blob: str | None
    structured: bool
    seconds: float
    cost: Cost | None
    rounds: int
    overridden_by: str | None


@dataclass(slots=True)
class Generation:
    """What a node starts afresh when its work is sent back or voided."""

    number: int = 1
    attempt: int = 0
    round: int = 1
    allowances: int = 1  # of rounds
    baseline: ev.Baselined | None = None
    in_flight: bool = False  # its work has begun, and no end is on record
    work: ev.NodeOutput | None = None  # finished, but not yet through its gates
    rechecking: bool = False  # that work has passed before, on other files
    writes: int = 0  # turns that may have changed files, its own and those nested in it
    vouched: ev.Answer | None = None
    session: Session | None = None
    briefed: bool = False  # the session holds the task
    rejection: Stored | None = None  # why the work is being done again
    rejection_heard: bool = False
    guidance: str = ""  # a person's words that no agent has heard yet
    decisions: dict[str, Wait] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    rows: dict[str, Row] = field(default_factory=dict)
    rows_to_recheck: dict[str, Row] = field(default_factory=dict)
    evidence: dict[str, Evidence] = field(default_factory=dict)
    verdicts: dict[str, str] = field(default_factory=dict)  # the latest of each gate and review
    plan: ev.Planned | None = None


@dataclass(slots=True)
class Step:
    """One node in one scope."""

    path: str
    kind: str = ""
    status: str = "pending"
    now: Generation = field(default_factory=Generation)
    ended: ev.NodeEnded | None = None  # the latest result, even if voided since
    ended_seq: int = 0
    changed_seq: int = 0  # when the result last differed from the one before
    first_baseline: ev.Baselined | None = None
    earlier_rows: dict[str, Row] = field(default_factory=dict)  # voided, but their cost stands
    rounds: list[Round] = field(default_factory=list)
    review: ev.Reviewed | None = None  # the latest
    returns: list[Stored] = field(default_factory=list)  # why it sent others' work back
    allowances: int = 1  # of returns and questions
    retries: int = 0  # by a person, of the halts that have a limit
    adopted: dict[str, ev.Version] = field(default_factory=dict)  # for its next generation to read
    notes: dict[str, Any] = field(default_factory=dict)
    log: Stored | None = None
    cost: Cost = field(default_factory=Cost)  # its own and that of all nested in it
    seconds: float = 0
    running_since: float | None = None

    @property
    def address(self) -> ev.Address:
        return ev.Address(self.path, self.now.number, self.now.attempt)

    @property
    def output(self) -> ev.NodeOutput | None:
        return self.ended.output if self.ended and self.status == "completed" else None

    @property
    def last_decision(self) -> str | None:
        last = max(self.now.decisions.values(), key=lambda wait: wait.id, default=None)
        return last.answer.verb if last and last.answer else None

    @property
    def overridden_by(self) -> str | None:
        """Who vouched for it, or for one of its rows."""
        if self.ended is None or self.status != "completed":
            return None
        vouchers = (self.ended.overridden_by, *(r.overridden_by for r in self.now.rows.values()))
        return next(filter(None, vouchers), None)


@dataclass(slots=True)
class RunState:
    id: str
    created: ev.RunCreated
    created_at: float
    updated_at: float
    base: str | None  # the newest commit of the starting branch that the worktree has
    base_tree: str | None
    seq: int = 1
    status: str = "queued"
    ended: ev.RunEnded | None = None
    seconds: float = 0  # of work; waiting does not count
    cost: Cost = field(default_factory=Cost)
    steps: dict[str, Step] = field(default_factory=dict)
    nested: dict[str, dict[str, Step]] = field(default_factory=dict)  # at any depth
    grants: dict[str, float] = field(default_factory=dict)  # budgets that a retry has raised
    waits: dict[int, Wait] = field(default_factory=dict)  # the open ones, oldest first
    answered: list[Wait] = field(default_factory=list)
    answer_keys: set[str] = field(default_factory=set)
    resumed_seq: int = 0  # the latest answer or retry
    retried_seq: int = 0  # the latest retry of a failed run
    checkpoints: dict[str, ev.Checkpointed] = field(default_factory=dict)
    side_branches: dict[str, str] = field(default_factory=dict)
    checks: list[ev.Checked] = field(default_factory=list)  # the named ones
    published: list[ev.Published] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)  # more parents for the next published commit
    adopted: dict[str, ev.Version] = field(default_factory=dict)  # evidence, by its name
    links: dict[str, dict[str, Any]] = field(default_factory=dict)
    notices: list[ev.Noticed] = field(default_factory=list)

    def step(self, path: str) -> Step:
        if (step := self.steps.get(path)) is None:
            step = self.steps[path] = Step(path)
            for outer in enclosing(path):
                self.nested.setdefault(outer, {})[path] = step
        return step

    def inside(self, path: str) -> list[Step]:
        return list(self.nested.get(path, {}).values())

    @property
    def wait(self) -> Wait | None:
        """The one that a person is asked about now."""
        return next(iter(self.waits.values()), None) if self.status in WAITING else None

    @property
    def checkpoint(self) -> ev.Checkpointed | None:
        return self.checkpoints.get("")

    @property
    def head(self) -> str | None:
        """The commit that the next published one builds on."""
        return self.published[-1].commit if self.published else self.base

    @property
    def own_commit(self) -> str | None:
        """The newest commit that the run made and pushed. `published` also has other people's."""
        return next((each.commit for each in reversed(self.published) if each.parents), None)

    @property
    def head_tree(self) -> str | None:
        return self.published[-1].tree if self.published else self.base_tree

    @property
    def has_unpublished_work(self) -> bool:
        if self.checkpoint is None or self.head_tree is None:
            return False
        return self.checkpoint.tree != self.head_tree


def enclosing(path: str) -> list[str]:
    """The paths that `path` is nested in, outermost first."""
    return [path[: match.start()] for match in re.finditer(r"[\[/]", path)]
