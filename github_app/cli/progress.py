"""A run in the terminal: lines on stderr while it works, and a summary when it stops."""

import textwrap
from dataclasses import asdict

from engine.agents.contract import Chunk, ToolCall
from engine.runtime import events as ev
from engine.runtime.state import RunState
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
_OUTPUT_IN_JSON = 10_000
_COMMANDS = {
    "cancel": "abandon",
    **{verb: verb for verb in ("approve", "reject", "retry", "accept")},
}


def show_event(engine: Engine, state: RunState, event: ev.Event) -> None:
    match event:
        case ev.NodeStarted(address=address):
            now = state.step(address.path).now
            _line("running", address.path, f"round {now.round}" if now.round > 1 else "")
        case ev.NodeEnded(address=address):
            step = state.step(address.path)
            took = units.duration(step.seconds) + (
                (step.cost.usd and f", {units.dollars(step.cost)}") or ""
            )
            _line(event.status, address.path, event.detail if event.status == "skipped" else took)
        case ev.Checked():
            _line(event.verdict, f"  {event.name}", f"{event.verdict}: {event.summary}")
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
    for verb, effect in run.ways_out.items():
        command = (
            f"{_COMMANDS[verb]} {run.run_id}"
            if verb in _COMMANDS
            else f"respond {run.run_id} {verb}"
        )
        say(f"  archon workflow {command:24} # {effect}", err=err)
    if run.result:
        say(run.result)
    return exit_code(run.status)


def _show_nodes(run: RunView) -> None:
    say(f"{run.subject}, started by {run.requested_by}")
    width = max(len(node.path) for node in run.nodes)
    for node in run.nodes:
        mark, colour = _MARKS.get(node.status, ("-", None))
        took = units.duration(node.seconds) if node.status not in ("pending", "skipped") else ""
        cost = units.dollars(node.cost) if node.cost.usd else ""
        say(
            f"{mark} {node.path:{width}}  {node.status:10} {took:>10} {cost:>8}".rstrip(), fg=colour
        )
    for decision in run.decisions:
        say(f"{decision.by}: {decision.verb} at {decision.path or 'the run'}")
    for notice in run.notices:
        say(f"note: {notice}", fg="yellow")


def _line(status: str, name: str, detail: str) -> None:
    mark, colour = _MARKS.get(status, ("-", None))
    say(f"{mark} {name}" + (f"  ({detail})" if detail else ""), err=True, fg=colour)
