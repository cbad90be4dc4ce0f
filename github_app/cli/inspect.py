"""Commands that read workflows and run nothing."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING

from github_app.cli.common import INVALID, print_json, say, wants_json
from github_app.cli.project import Project

if TYPE_CHECKING:
    from engine.runtime.rehearsal import Forecast

_FORECASTS = {True: "runs", False: "skipped", None: "may run"}


def list_workflows() -> None:
    entries = Project.here().catalog().entries()
    if wants_json():
        shown = ("name", "description", "path", "origin")
        print_json({"workflows": [{key: getattr(e, key) for key in shown} for e in entries]})
        return
    width = max(len(entry.name) for entry in entries)
    for entry in entries:
        broken = any(problem.severity == "error" for problem in entry.problems)
        about = f"(cannot be read: {entry.path})" if broken else entry.description
        first_line = about.strip().partition("\n")[0]
        say(f"{entry.name:{width}}  {first_line}")


def validate_workflows(name: str | None) -> int:
    catalog = Project.here().catalog()
    problems = catalog.validate(name)
    errors = sum(problem.severity == "error" for problem in problems)
    if wants_json():
        status = "invalid" if errors else "valid"
        print_json({"status": status, "problems": [asdict(problem) for problem in problems]})
    else:
        for problem in problems:
            say(f"{problem}\n", fg="red" if problem.severity == "error" else "yellow")
        checked = _count(1 if name else len(catalog.entries()), "workflow")
        warnings = _count(len(problems) - errors, "warning")
        say(f"Checked {checked}: {_count(errors, 'error')}, {warnings}.")
    return INVALID if errors else 0


def draw_workflow(name: str, form: str) -> None:
    from engine.runtime.rehearsal import rehearse
    from github_app.reporting.diagram import mermaid

    workflow = Project.here().catalog().load(name)
    if form == "mermaid":
        drawing = mermaid(workflow.graph)
    else:
        drawing = _outline(rehearse(workflow.graph, None), with_forecast=False)
    if wants_json():
        print_json({"workflow": workflow.name, "format": form, "graph": drawing})
    else:
        say(drawing)


def rehearse_workflow(name: str, given: dict[str, str]) -> int:
    from engine.language.inputs import bind_inputs
    from engine.runtime.rehearsal import rehearse

    workflow = Project.here().catalog().load(name)
    nodes = list(rehearse(workflow.graph, bind_inputs(workflow, given)))
    if wants_json():
        report = {"run_id": None, "status": "completed", "dry_run": True, "workflow": workflow.name}
        print_json(report | {"nodes": [asdict(node) for node in nodes]})
    else:
        say(_outline(nodes, with_forecast=True))
        say("\nThis was a dry run: nothing was executed.")
    return 0


def _outline(nodes: Iterable["Forecast"], *, with_forecast: bool) -> str:
    lines = []
    for node in nodes:
        forecast = f"{_FORECASTS[node.runs]:8} " if with_forecast else ""
        after = [f"after {', '.join(node.depends_on)}"] if node.depends_on else []
        about = "; ".join((node.kind, *after, *node.notes))
        lines.append(f"{forecast}{'    ' * node.depth}{node.layer}. {node.id}  ({about})")
    return "\n".join(lines)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
