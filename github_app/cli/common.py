"""Options, output and exit codes that the commands share."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from github_app.settings import Settings

INVALID = 2
_EXIT_CODES = {"failed": 1, "cancelled": 1, "paused": 3, "blocked": 3, "seized": 3}
_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        context.meta[f"archon.{option.name}"] = value


env_file = click.option(
    "--env-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read settings from this file. The environment overrides it.",
    callback=_remember,
    expose_value=False,
)
json_flag = click.option(
    "--json",
    is_flag=True,
    help="Print one JSON object, and ask nothing.",
    callback=_remember,
    expose_value=False,
)
no_sandbox = click.option(
    "--no-sandbox", is_flag=True, help="Run commands directly, with all your rights."
)


def wants_json() -> bool:
    return "archon.json" in click.get_current_context().meta


def settings() -> "Settings":
    from github_app.settings import Settings

    return Settings.load(click.get_current_context().meta.get("archon.env_file"))


def exit_code(status: str) -> int:
    return _EXIT_CODES.get(status, 0)


def print_json(value: dict[str, Any]) -> None:
    click.echo(json.dumps(value, indent=2))


def say(text: str, *, err: bool = False, **style: Any) -> None:
    """Print text that may come from an agent or a program, and so may not drive the terminal."""
    click.secho(harmless(text), err=err, **style)


def harmless(text: str) -> str:
    return _CONTROL.sub("", text.encode(errors="replace").decode())


def complete_workflow(
    _context: click.Context, _parameter: click.Parameter, typed: str
) -> list[str]:
    from engine.language.problems import Invalid
    from github_app.cli.project import Project

    try:
        entries = Project.here().catalog().entries()
    except Invalid:
        return []
    return [entry.name for entry in entries if entry.name.startswith(typed)]


def complete_run(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from github_app.cli.history import recent_ids

    return [run_id for run_id in recent_ids() if run_id.startswith(typed)]


def report_invalid(error: Exception, *, as_json: bool) -> int:
    """Tell the user why their request could not begin."""
    if as_json:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        problems = [asdict(problem) for problem in getattr(error, "problems", ())]
        print_json({"status": "invalid", "run_id": None, "error": message, "problems": problems})
    elif isinstance(error, click.ClickException):
        error.show()
    else:
        say(str(error), err=True, fg="red")
    return INVALID
