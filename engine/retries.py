"""Riding out a brief outage of a remote service."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")

BACKOFF = (0.5, 2, 6)


async def retrying(attempt: Callable[[], Awaitable[T]]) -> T:
    """Try again after an error that says it is `transient`. `attempt` must be safe to repeat."""
    for delay in BACKOFF:
        try:
            return await attempt()
        except Exception as error:
            if not getattr(error, "transient", False):
                raise
        await asyncio.sleep(delay)
    return await attempt()
