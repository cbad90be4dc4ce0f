"""`for_each`: a node's work, once for each row of a list or table, each recorded on its own."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from engine.checks.documents import BadTable, read_table
from engine.language.model import ForEach, Graph, Node, Retry, Shell
from engine.language.values import BadValue, Json
from engine.runtime import items, outputs, scheduler
from engine.runtime.context import Context
from engine.runtime.events import NodeOutput, WorkDone
from engine.runtime.scope import Scope
from engine.runtime.signals import NodeFailed
from engine.runtime.state import ROW_COUNT, Row
from engine.store.blobs import Stored

MAX_ROWS = 100_000


async def run(context: Context, _work: Any) -> NodeOutput:
    spec, done = context.node.for_each, context.step.now.rows
    assert spec
    rows = await _rows(context, spec)
    context.note(ROW_COUNT, [len(rows), len(done.keys() - rows.keys())])
    graph = Graph.of(_row_node(context.node))

    def scopes() -> Iterator[Scope]:
        for key, item in rows.items():
            if key not in done:
                variables = {"ITEM": item, "ITEM_KEY": key}
                yield context.subscope(key, graph, row_key=key, variables=variables)

    def starting() -> Iterator[Scope]:
        for scope in scopes():
            step = context.run.state.step(scope.path)
            earlier = context.step.now.rows_to_recheck.get(scope.row_key or "")
            if earlier and not step.now.attempt:
                content = Stored(text=earlier.text, blob=earlier.blob)
                output = NodeOutput(content=content, structured=earlier.structured)
                context.run.journal.record(WorkDone(address=step.address, output=output, kept=True))
            yield scope

    await scheduler.run_rows(context.run, starting(), min(spec.max_parallel, len(rows)))
    if failed := [context.run.state.step(scope.path) for scope in scopes()]:
        causes = [f"`{step.path}` failed: {step.ended.detail}" for step in failed[:3] if step.ended]
        raise NodeFailed("\n\n".join([f"{len(failed)} of {len(rows)} rows failed.", *causes]))
    values = await asyncio.to_thread(lambda: [_value(context, done[key]) for key in rows])
    return await outputs.structured(values, context.run.blobs)


def _row_node(node: Node) -> Node:
    # A half-finished row is redone, which for a command is what having `retry` allows.
    redone = Retry(extra_tries=0) if isinstance(node.work, Shell) else None
    return replace(
        node,
        for_each=None,
        depends_on=(),
        reads=(),
        evidence=(),
        rests_on=(),
        when=None,
        guards=(),
        always_run=False,
        output_type=None,
        session_before=None,
        retry=node.retry or redone,
    )


async def _rows(context: Context, spec: ForEach) -> dict[str, Json]:
    if spec.items:
        listed = outputs.json_list(context.render(spec.items), "for_each.items")
        source, placed = "`for_each.items`", ((f"item {n}", i) for n, i in enumerate(listed, 1))
        return await asyncio.to_thread(_keyed, source, placed, spec.key)
    assert spec.table
    path = context.render(spec.table)
    try:
        table = await asyncio.to_thread(read_table, await context.read_file(path), path)
    except OSError as error:
        raise NodeFailed(f"The table {path} cannot be read: {error.strerror}.") from None
    except BadTable as error:
        raise NodeFailed(str(error)) from None
    placed = (
        (f"line {r.line}", dict(zip(table.columns, r.cells, strict=True))) for r in table.rows
    )
    return await asyncio.to_thread(_keyed, path, placed, spec.key or table.columns[:1])


def _keyed(
    source: str, placed: Iterator[tuple[str, Json]], key: tuple[str, ...]
) -> dict[str, Json]:
    rows: dict[str, Json] = {}
    places: dict[str, str] = {}
    for place, item in placed:
        try:
            name = items.key_of(item, key)
        except BadValue as error:
            raise NodeFailed(f"{source}, {place}: {error}") from None
        if places.setdefault(name, place) != place:
            raise NodeFailed(
                f"{source}: {places[name]} and {place} have the same key, `{name}`, so no row was "
                "started. Remove one, or name fields that tell them apart in `for_each.key`."
            )
        rows[name] = item
        if len(rows) > MAX_ROWS:
            raise NodeFailed(f"{source} has more than {MAX_ROWS:,} rows. Split it.")
    return rows


def _value(context: Context, row: Row) -> Json:
    text = context.run.blobs.text(Stored(blob=row.blob)) if row.blob else row.text
    return outputs.parse_json(text) if row.structured else text
