"""The gates that read a file, or a node's output: `exists`, `sections`, and the counts."""

import asyncio

from engine.checks import documents
from engine.language.document import decode
from engine.language.model import FileGate
from engine.runtime.context import Context
from engine.runtime.events import NodeOutput


def requirement(context: Context, gate: FileGate) -> str:
    subject = _subject(context, gate)
    match gate.kind:
        case "exists":
            return f"{subject} must exist."
        case "sections":
            listed = ", ".join(f"`{context.render(heading)}`" for heading in gate.sections)
            return f"{subject} must have these Markdown headings, spelt exactly so: {listed}."
        case "min_lines":
            return f"{subject} must have at least {gate.number} lines."
        case "table_rows_min":
            return f"{subject} must hold a table with at least {gate.number} rows below its header."
    assert gate.ref
    margin = f", give or take {gate.number}" if gate.number else ""
    return f"{subject} must hold a table with as many rows as `{context.render(gate.ref)}`{margin}."


async def defect(context: Context, gate: FileGate, output: NodeOutput) -> str | None:
    try:
        found = await _shortfall(context, gate, output)
    except documents.BadTable as error:
        found = str(error)
    return f"{requirement(context, gate)} {found}" if found else None


async def _shortfall(context: Context, gate: FileGate, output: NodeOutput) -> str | None:
    path = context.render(gate.file) if gate.file else ""
    if gate.kind == "exists":
        sandbox = await context.sandbox()
        return "It does not." if (await sandbox.capture(["test", "-e", path])).exit.code else None
    try:
        raw = await context.read_file(path) if gate.file else context.run.blobs.read(output.content)
    except OSError as error:
        return f"It cannot be read: {error.strerror}."
    if gate.kind == "sections":
        wanted = [context.render(heading) for heading in gate.sections]
        missing = await asyncio.to_thread(_missing_sections, decode(raw), wanted)
        return f"It lacks: {', '.join(missing)}." if missing else None
    if gate.kind == "min_lines":
        lines = documents.count_lines(decode(raw))
        return f"It has {lines}." if lines < gate.number else None
    rows = await asyncio.to_thread(documents.count_rows, raw, path)
    if gate.ref is None:
        return f"It has {rows}." if rows < gate.number else None
    ref = context.render(gate.ref)
    try:
        expected = await asyncio.to_thread(documents.count_rows, await context.read_file(ref), ref)
    except OSError as error:
        return f"`{ref}` cannot be read: {error.strerror}."
    return f"It has {rows}, against {expected}." if abs(rows - expected) > gate.number else None


def _missing_sections(text: str, wanted: list[str]) -> list[str]:
    return [f"`{heading}`" for heading in wanted if not documents.has_section(text, heading)]


def _subject(context: Context, gate: FileGate) -> str:
    return f"`{context.render(gate.file)}`" if gate.file else "The step's output"
