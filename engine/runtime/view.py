"""A run as people see it. The status comment, the checks and the command line all show this."""

from dataclasses import dataclass
from typing import Any

from engine.runtime import budget, halts
from engine.runtime.plan_view import PlanView, plan_view
from engine.runtime.state import (
    CLOSING_PATH,
    ROW_COUNT,
    SETUP_PATH,
    Cost,
    Row,
    RunState,
    Step,
    enclosing,
)
from engine.store.blobs import Blobs

_TEXT_LIMIT = 30_000
_VERDICTS = ("skipped", "passed", "failed")
_FREE = Cost()


@dataclass(frozen=True, slots=True, kw_only=True)
class PartView:
    """A round or a completed row."""

    name: str
    seconds: float
    cost: Cost
    note: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ReviewView:
    passed: bool
    tree: str
    findings: list[dict[str, Any]]


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeView:
    path: str
    depth: int
    kind: str
    status: str  # a step's status, or "overridden"
    generation: int
    round: int
    seconds: float
    cost: Cost
    detail: str
    output: str | None
    rounds: list[PartView]
    review: ReviewView | None
    rows: list[PartView]
    progress: str | None  # done/total, for a `for_each`
    evidence: dict[str, str]  # the freshness of each source that it has read
    plan: PlanView | None
    retries: int


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckView:
    name: str
    path: str
    tree: str
    verdict: str
    summary: str
    log: str
    errors: str


@dataclass(frozen=True, slots=True, kw_only=True)
class WaitView:
    id: int
    path: str
    code: str | None
    message: str
    commit: str | None
    others: tuple[str, ...]  # the paths that a retry also starts again


@dataclass(frozen=True, slots=True, kw_only=True)
class DecisionView:
    path: str
    verb: str
    by: str
    text: str
    commit: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class RunView:
    run_id: str
    workflow: str
    subject: str
    status: str
    summary: str
    result: str | None
    outcome: str | None
    requested_by: str
    created_at: float
    updated_at: float
    seconds: float
    cost: Cost
    budget_usd: float
    nodes: list[NodeView]
    checks: list[CheckView]  # the latest of each name on each tree
    wait: WaitView | None
    ways_out: dict[str, str]
    decisions: list[DecisionView]
    notices: list[str]
    branch: str | None
    commit: str | None
    tree: str | None  # of the latest checkpoint
    has_unpublished_work: bool
    side_branches: list[str]


def view(state: RunState, blobs: Blobs, *, output_limit: int = 0) -> RunView:
    """Nodes' outputs are left out unless `output_limit` gives them room."""
    ended, published = state.ended, state.published[-1] if state.published else None
    result = ended.result if ended else None
    latest = {(check.name, check.tree, check.address.path): check for check in state.checks}
    # Child runs can share a check's name. Then it passes only if it passes in all of them.
    worst_last = sorted(latest.values(), key=lambda check: _VERDICTS.index(check.verdict))
    checks = {(check.name, check.tree): check for check in worst_last}
    return RunView(
        run_id=state.id,
        workflow=state.created.workflow,
        subject=state.created.subject,
        status=state.status,
        summary=ended.summary if ended else "",
        result=blobs.excerpt(result.content, max(output_limit, _TEXT_LIMIT)) if result else None,
        outcome=ended.outcome if ended else None,
        requested_by=state.created.requested_by,
        created_at=state.created_at,
        updated_at=state.updated_at,
        seconds=state.seconds,
        cost=state.cost,
        budget_usd=budget.limit(state, "usd"),
        nodes=[_node(state, step, kind, blobs, output_limit) for step, kind in _steps(state)],
        checks=[
            CheckView(
                name=check.name,
                path=check.address.path,
                tree=check.tree,
                verdict=check.verdict,
                summary=check.summary,
                log=blobs.excerpt(check.log, _TEXT_LIMIT),
                errors=check.errors,
            )
            for check in latest.values()
            if checks[check.name, check.tree] is check
        ],
        wait=_wait(state, blobs),
        ways_out=halts.ways_out(state),
        decisions=[
            DecisionView(path=w.path, verb=a.verb, by=a.by, text=a.text, commit=w.commit)
            for w in state.answered
            if (a := w.answer) and a.verb != halts.REFRESH
        ],
        notices=[f"{n.path}: {n.text}" if n.path else n.text for n in state.notices],
        branch=published.branch if published else None,
        commit=published.commit if published else None,
        tree=state.checkpoint.tree if state.checkpoint else None,
        side_branches=list(state.side_branches),
        has_unpublished_work=state.has_unpublished_work,
    )


def _steps(state: RunState) -> list[tuple[Step, str]]:
    """Setup, then each node in file order with what has begun inside it, then the closing step."""
    listed = []
    for path, kind in ((SETUP_PATH, ""), *state.created.outline, (CLOSING_PATH, "")):
        step = state.steps.get(path) or Step(path)
        if kind or step.status != "pending":
            listed.append((step, kind or step.kind))
        inside = [s for s in state.inside(path) if s.status != "pending"]
        listed += [(inner, inner.kind) for inner in inside]
    return listed


def _node(state: RunState, step: Step, kind: str, blobs: Blobs, output_limit: int) -> NodeView:
    ended = step.ended if step.ended and step.ended.status == step.status else None
    rows = step.now.rows
    by = step.overridden_by
    total, dropped = step.now.notes.get(ROW_COUNT, (None, 0))
    review = step.review
    output = step.output if output_limit else None
    return NodeView(
        path=step.path,
        depth=len(enclosing(step.path)),
        kind=kind,
        status="overridden" if by else step.status,
        generation=step.now.number,
        round=step.now.round,
        seconds=step.seconds,
        cost=step.cost,
        detail=f"accepted by {by}" if by else ended.detail if ended else "",
        output=blobs.excerpt(output.content, output_limit) if output else None,
        rounds=[
            PartView(
                name=str(number),
                seconds=each.seconds,
                cost=each.cost,
                note=f"failed {', '.join(each.failures)}" if each.failures else "",
            )
            for number, each in enumerate(step.rounds, 1)
        ],
        review=None
        if review is None
        else ReviewView(
            passed=review.passed,
            tree=review.tree,
            findings=[finding.model_dump() for finding in review.findings],
        ),
        evidence={name: held.freshness for name, held in step.now.evidence.items()},
        plan=plan_view(state, step),
        retries=step.retries,
        rows=[_row(key, row) for key, row in rows.items()],
        progress=None if total is None else f"{len(rows) - dropped}/{total}",
    )


def _row(key: str, row: Row) -> PartView:
    notes = [f"{row.rounds} rounds"] if row.rounds > 1 else []
    notes += [f"accepted by {row.overridden_by}"] if row.overridden_by else []
    return PartView(name=key, seconds=row.seconds, cost=row.cost or _FREE, note=", ".join(notes))


def _wait(state: RunState, blobs: Blobs) -> WaitView | None:
    if (wait := state.wait) is None:
        return None
    together = halts.answered_together(state, wait, "retry")
    return WaitView(
        id=wait.id,
        path=wait.path,
        code=wait.opened.code,
        message=blobs.excerpt(wait.opened.message, _TEXT_LIMIT),
        commit=wait.commit,
        others=tuple(other.path for other in together if other is not wait),
    )
