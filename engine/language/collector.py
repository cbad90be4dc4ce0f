"""Keeps the cost of loading linear in the size of a workflow."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Loading makes many objects that all stay alive, and each full collection walks them again.

    That is up to a third of the time for 10,000 nodes. Threads may overlap here: the one that
    found the collector running starts it again.
    """
    running = gc.isenabled()
    if running:
        gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()
