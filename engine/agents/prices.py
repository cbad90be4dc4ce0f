"""What a model costs and how much it can hold."""

from contextlib import suppress
from functools import lru_cache

import genai_prices

from engine.agents.contract import Usage

# Dollars per million tokens for a model with no known price: those of the dearest Claude models.
_HIGH_INPUT, _HIGH_OUTPUT = 15.0, 75.0
_USUAL_WINDOW = 200_000


def priced(
    model: str, *, fresh: int, output: int, cache_read: int, cache_write: int, guessed: bool
) -> Usage:
    """`fresh` counts the input tokens that were neither read from the cache nor written to it."""
    whole_input = fresh + cache_read + cache_write
    tokens = genai_prices.Usage(
        input_tokens=whole_input,
        output_tokens=output,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_write,
    )
    try:
        usd = float(genai_prices.calc_price(tokens, model).total_price)
    except LookupError:
        usd = 0
    return Usage(
        model=model,
        input_tokens=fresh,
        output_tokens=output,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_write,
        usd=usd or (whole_input * _HIGH_INPUT + max(output, 1) * _HIGH_OUTPUT) / 1e6,
        estimated=guessed or not usd,
    )


@lru_cache
def context_window(model: str) -> int:
    with suppress(LookupError):
        known = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), model).model
        return known.context_window or _USUAL_WINDOW
    return _USUAL_WINDOW
