"""A run's limits on money and working time. Checked before each node and each model call."""

import time

from engine.runtime.signals import Halt
from engine.runtime.state import RunState


def check(state: RunState) -> None:
    limit, cap = state.limit, state.created.cap
    minutes = (state.seconds + max(time.time() - state.updated_at, 0)) / 60
    if state.cost.usd >= limit.usd:
        spent = f"spent ${state.cost.usd:.2f} of its ${limit.usd:.2f}"
        final = state.cost.usd >= cap.usd
    elif minutes >= limit.minutes:
        spent = f"worked {minutes:.1f} of its {limit.minutes:.3g} minutes"
        final = minutes >= cap.minutes
    else:
        return
    advice = (
        "That is the most that the operator allows one run."
        if final
        else "`budget` in the workflow or in .archon/config.yaml sets this limit."
    )
    raise Halt("budget_exceeded", f"The run has {spent}. {advice}", final=final)
