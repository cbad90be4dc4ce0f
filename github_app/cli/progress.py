"""A run in the terminal: lines on stderr while it works, and a summary when it stops."""

import textwrap
from dataclasses import asdict
from typing import Any

from engine.agents.contract import Chunk, ToolCall
from engine.runtime import events as ev
from engine.runtime.state import ROW_COUNT, Cost, RunState, enclosing
from engine.runtime.view import RunView, view
from engine.service import Engine
from github_app import units
from github_app.cli.common import exit_code, print_json, say, wants_json

_MARKS = {
    "completed": ("✓", "green"),
    "passed": ("✓", "green"),
    "failed": ("✗", "red"),
    "overridden": ("!", "yellow"),
    "cancelled": ("■", "yellow"),
    "waiting": ("?", "yellow"),
    "running": ("▶", "cyan"),
}
_PARTS_SHOWN = 20
_OUTPUT_IN_JSON = 10_000


def show_event(engine: Engine, state: RunState, event: ev.Event) -> None:
    match event:
        case ev.NodeStarted(address=address):
            now = state.step(address.path).now
            _line("running", address.path, f"round {now.round}" if now.round > 1 else "")
        case ev.NodeEnded(address=address, status="completed", row=str()):
            whole = state.step(enclosing(address.path)[-1]).now
            total, dropped = whole.notes[ROW_COUNT]
            _line("completed", address.path, f"{len(whole.rows) - dropped}/{total}")
        case ev.NodeEnded(address=address):
            step = state.step(address.path)
            cost = f", {units.dollars(step.cost)}" if step.cost.usd else ""
            took = units.duration(step.seconds) + cost
            _line(event.status, address.path, event.detail if event.status == "skipped" else took)
        case ev.Checked():
            _line(event.verdict, f"  {event.name}", event.summary or event.verdict)
        case ev.Reviewed():
            for finding in event.findings:
                verdict = "passed" if finding.passed else "failed"
                _line(verdict, f"  {finding.id}", f"{finding.severity} severity, {verdict}")
        case ev.SentBack():
            _line("waiting", f"  sent back to {event.to}", "")
        case ev.Logged() if state.step(event.address.path).kind != "setup":
            log = engine.blobs.excerpt(event.log, 2000).rstrip()
            say(textwrap.indent(log, "    "), err=True, dim=True)
        case ev.Noticed():
            say(f"note: {event.text}", err=True, fg="yellow")


def show_chunk(path: str, chunk: Chunk) -> None:
    if isinstance(chunk, ToolCall):
        say(f"    {path}: {textwrap.shorten(chunk.summary, 100)}", err=True, dim=True)


def show_stop(engine: Engine, state: RunState, *, with_nodes: bool = False) -> int:
    """Print how the run stands, and return the exit code for it."""
    run = view(state, engine.blobs, output_limit=_OUTPUT_IN_JSON if wants_json() else 0)
    if wants_json():
        print_json(asdict(run))
        return exit_code(run.status)
    err = not with_nodes  # after a run, stdout holds only its result
    if with_nodes:
        _show_nodes(run)
    totals = f"{units.duration(run.seconds)}, {units.dollars(run.cost)}"
    halt = f" ({run.wait.code})" if run.wait and run.wait.code else ""
    say(
        f"\nRun {run.run_id} of {run.workflow}: {run.status}{halt} after {totals}",
        err=err,
        bold=True,
    )
    for paragraph in (run.summary, run.wait.message if run.wait else ""):
        if paragraph:
            say(paragraph, err=err)
    if run.branch:
        say(f"Its work is on the branch {run.branch}.", err=err)
    if run.has_unpublished_work and run.status not in ("queued", "running"):
        say(f"Unpublished work: archon workflow get {run.run_id} --patch", err=err)
    show_artifacts(engine, run.run_id, err=err)
    decisions = state.wait.opened.choices if state.wait and state.wait.is_gate else {}
    for verb, effect in run.ways_out.items():
        if verb in decisions and verb not in ("approve", "reject"):
            command = f"respond {run.run_id} {verb}"
        else:
            command = f"{'abandon' if verb == 'cancel' else verb} {run.run_id}"
        say(f"  archon workflow {command:24} # {effect}", err=err)
    if run.result:
        say(run.result)
    return exit_code(run.status)


def show_artifacts(engine: Engine, run_id: str, *, err: bool) -> None:
    """A node's messages name the folder as its sandbox sees it."""
    folder = engine.layout.run(run_id) / "artifacts"
    if folder.is_dir() and any(folder.iterdir()):
        say(f"Its artifacts are in {folder}", err=err)


def _show_nodes(run: RunView) -> None:
    say(f"{run.subject}, started by {run.requested_by}")
    width = min(max(len(node.path) for node in run.nodes) + 12, 60)

    def line(name: str, state: str, seconds: float, cost: Cost, **style: Any) -> None:
        spent = f"{units.dollars(cost):>8}  {units.tokens(cost)}" if cost.usd else ""
        took = units.duration(seconds) if seconds else ""
        say(f"{name:{width}}  {state:10} {took:>10} {spent}".rstrip(), **style)

    for node in run.nodes:
        mark, colour = _MARKS.get(node.status, ("-", None))
        name = " ".join(filter(None, (mark, node.path, node.progress)))
        line(name, node.status, node.seconds, node.cost, fg=colour)
        for label, parts in (("round", node.rounds), ("row", node.rows)):
            for part in parts[:_PARTS_SHOWN]:
                line(f"    {label} {part.name}", part.note, part.seconds, part.cost, dim=True)
            if len(parts) > _PARTS_SHOWN:
                say(f"    and {len(parts) - _PARTS_SHOWN} more, which --json lists", dim=True)
        for source, freshness in node.evidence.items():
            say(f"    rests on {source}: {freshness}")
        if node.plan:
            say(f"    made by the {node.plan.planner} planner {node.plan.fallback}".rstrip())
            for step in node.plan.steps:
                facts = {
                    "risk": step.risk,
                    "approved by": step.approved_by,
                    "evidence": step.freshness,
                    "verification": step.verification,
                    "retries": step.retries,
                    "run": step.child_run,
                }
                listed = ", ".join(f"{name} {value}" for name, value in facts.items() if value)
                say(f"    {step.number}. {step.kind}: {step.title} ({step.status}; {listed})")
        for finding in node.review.findings if node.review else ():
            verdict = "pass" if finding["passed"] else "FAIL"
            evidence = textwrap.shorten(finding["evidence"], 200)
            say(f"    {verdict} {finding['id']} ({finding['severity']}): {evidence}")
    for decision in run.decisions:
        say(f"{decision.by}: {decision.verb} at {decision.path or 'the run'}")
    for notice in run.notices:
        say(f"note: {notice}", fg="yellow")


def _line(status: str, name: str, detail: str) -> None:
    mark, colour = _MARKS.get(status, ("-", None))
    say(f"{mark} {name}" + (f"  ({detail})" if detail else ""), err=True, fg=colour)
