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


def tokens(cost: Cost) -> str:
    """Input that was read from the cache is apart; input that was written to it counts as new."""
    counts = {
        "in": cost.input_tokens + cost.cache_write_tokens,
        "cached": cost.cache_read_tokens,
        "out": cost.output_tokens,
    }
    return ", ".join(f"{_short(count)} {name}" for name, count in counts.items())


def _short(count: int) -> str:
    if count >= 1_000_000:
        return f"{count / 1e6:.1f}M"
    return f"{count / 1000:.1f}k" if count >= 1000 else str(count)
