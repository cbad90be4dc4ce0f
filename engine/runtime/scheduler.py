"""Runs the nodes of one scope in order.

A scope can be entered any number of times. Whatever the journal shows as ended is passed over, so
starting, resuming and recovering from a crash are the same thing.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from graphlib import TopologicalSorter

from engine.language.model import Graph
from engine.runtime import outputs, rework
from engine.runtime.context import Context
from engine.runtime.events import NodeOutput
from engine.runtime.execution import settle
from engine.runtime.run import Run
from engine.runtime.scope import Scope
from engine.runtime.signals import Cancelled, NodeFailed, Rework, Waiting
from engine.runtime.state import Step

_Signal = Waiting | Cancelled | Rework


async def run_scope(run: Run, scope: Scope) -> None:
    """Returns when every node has ended. Raises `Waiting` or `Cancelled` once nothing runs."""
    while signals := await _Pass(run, scope).run():
        reworks = {node: s for node, s in signals.items() if isinstance(s, Rework)}
        _raise_first(signals.values(), Cancelled)
        if not reworks:
            raise Waiting
        await rework.apply(run, scope, reworks)


async def run_rows(run: Run, rows: Iterable[Scope], max_parallel: int) -> None:
    """Run scopes, at most `max_parallel` at once. None starts after one has stopped."""
    pending = iter(rows)
    signals: list[_Signal] = []

    async def work() -> None:
        while not signals and (row := next(pending, None)):
            try:
                await run_scope(run, row)
            except (Waiting, Cancelled, Rework) as signal:
                signals.append(signal)

    async def start(group: asyncio.TaskGroup) -> None:
        for _ in range(max_parallel):
            group.create_task(work())

    await _together(start)
    for kind in (Cancelled, Rework, Waiting):
        _raise_first(signals, kind)


def steps_of(run: Run, scope: Scope) -> list[Step]:
    return [run.state.step(scope.path_of(node_id)) for node_id in scope.graph.nodes]


def require_no_failure(run: Run, scope: Scope) -> None:
    failed = [step for step in steps_of(run, scope) if step.status == "failed" and step.ended]
    if failed:
        reasons = [f"`{s.path}` failed: {s.ended.detail}" for s in failed[:5] if s.ended]
        more = [f"{len(failed) - 5} more nodes failed."] if len(failed) > 5 else []
        raise NodeFailed("\n\n".join(reasons + more))


def result_of(run: Run, scope: Scope) -> NodeOutput:
    """The output of the first sink that completed with something to say."""
    sinks = (run.state.step(scope.path_of(node_id)).output for node_id in scope.graph.sinks)
    return next((o for o in sinks if o and not outputs.is_blank(o)), NodeOutput())


class _Pass:
    """Takes a scope as far as it goes without a person or a rework."""

    def __init__(self, run: Run, scope: Scope) -> None:
        self._run = run
        self._scope = scope
        self._order = _order(scope.graph)
        self._signals: dict[str, _Signal] = {}
        self._stopping = False

    async def run(self) -> dict[str, _Signal]:
        async def start(group: asyncio.TaskGroup) -> None:
            for node_id in self._ready():
                group.create_task(self._follow(group, node_id))

        await _together(start)
        return self._signals

    async def _follow(self, group: asyncio.TaskGroup, node_id: str) -> None:
        """Run a node, then one of those that it made ready, so that a chain needs only one task."""
        while True:
            try:
                await settle(Context.of(self._run, self._scope, self._scope.graph.nodes[node_id]))
            except (Waiting, Cancelled, Rework) as signal:
                self._signals[node_id] = signal
                self._stopping |= not isinstance(signal, Waiting)
                return
            self._order.done(node_id)
            if not (ready := self._ready()):
                return
            node_id, *others = ready
            for other in others:
                group.create_task(self._follow(group, other))

    def _ready(self) -> list[str]:
        ready: list[str] = []
        while not self._stopping and (batch := self._order.get_ready()):
            self._order.done(*(barrier for barrier in batch if isinstance(barrier, int)))
            ready += [node_id for node_id in batch if isinstance(node_id, str)]
        return ready


def _order(graph: Graph) -> "TopologicalSorter[str | int]":
    """In layers, a node also waits for a barrier, which waits for the whole layer before."""
    order: TopologicalSorter[str | int] = TopologicalSorter()
    for number, layer in enumerate(graph.layers):
        for node_id in layer:
            node = graph.nodes[node_id]
            if graph.eager:
                order.add(node_id, *node.depends_on, *node.reads)
            else:
                order.add(node_id, number)
                order.add(number + 1, node_id)
    order.prepare()
    return order


async def _together(start: Callable[[asyncio.TaskGroup], Awaitable[None]]) -> None:
    """Wait for the tasks that `start` makes. An error ends them all, and is raised unwrapped."""
    try:
        async with asyncio.TaskGroup() as group:
            await start(group)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def _raise_first(signals: Iterable[_Signal], kind: type[Exception]) -> None:
    for signal in signals:
        if isinstance(signal, kind):
            raise signal
