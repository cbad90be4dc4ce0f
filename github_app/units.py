"""Times and sums as people read them."""

from engine.runtime.state import Cost


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def dollars(cost: Cost) -> str:
    amount = f"${cost.usd:.2f}" if cost.usd >= 0.01 or not cost.usd else f"${cost.usd:.4f}"
    return f"~{amount}" if cost.estimated else amount
