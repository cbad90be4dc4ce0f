"""Limits on money and working time, for a node, a run and a repository's day."""

import time

from engine.runtime.context import Context
from engine.runtime.signals import Halt, NodeFailed
from engine.runtime.state import RunState, enclosing
from engine.store import ledger


def check_run(state: RunState) -> None:
    """Before each node and each model call."""
    minutes = (state.seconds + max(time.time() - state.updated_at, 0)) / 60
    _check(state, "usd", state.cost.usd, "The run has spent ${:.2f} of its ${:.2f}.")
    _check(state, "minutes", minutes, "The run has worked {:.1f} of its {:.3g} minutes.")


async def check_call(context: Context, max_budget_usd: float | None) -> None:
    """Before each model call. Archon's `maxBudgetUsd` replaces the node's budget, and fails it."""
    state, step = context.run.state, context.step
    if context.node.kind == "review":  # a review is part of the node that it checks
        step = state.step(enclosing(step.path)[-1])
    check_run(state)
    if max_budget_usd is None:
        _check(
            state,
            "node_usd",
            step.cost.usd,
            "The node has spent ${:.2f} of its ${:.2f}.",
            step.path,
        )
    elif step.cost.usd >= max_budget_usd:
        spent = f"It spent ${step.cost.usd:.2f}, and `maxBudgetUsd` is {max_budget_usd:g}."
        raise NodeFailed(spent, fatal=True)
    await context.flush()
    day, project = ledger.day_of(time.time()), state.created.project
    today = await context.run.database.read(lambda db: ledger.spent(db, project, day))
    _check(state, "daily_usd", today, "The repository has spent ${:.2f} of today's ${:.2f}.", day)


def limit(state: RunState, name: str, subject: str = "") -> float:
    granted: float = state.grants.get(f"{name}:{subject}", getattr(state.created.budget, name))
    return granted


def _check(state: RunState, name: str, used: float, wording: str, subject: str = "") -> None:
    if used < (allowed := limit(state, name, subject)):
        return
    budget, cap = getattr(state.created.budget, name), getattr(state.created.cap, name)
    grant = min(used + budget, cap) if used < cap else None
    advice = f"`budget.{name}` sets this limit." if grant else "The operator allows no more."
    if name == "daily_usd" and not grant:  # a retry can still help, on another day
        grant, advice = allowed, f"{advice} Retry after midnight UTC."
    summary = f"{wording.format(used, allowed)} {advice}"
    raise Halt("budget_exceeded", summary, limit=f"{name}:{subject}", grant=grant)
