"""`archon workflow ...`: the arguments and help of each verb."""

from pathlib import Path

import click

from github_app.cli.common import complete_run, complete_workflow, env_file, json_flag, no_sandbox

_run_id = click.argument("run_id", shell_complete=complete_run)
_text = click.argument("text", nargs=-1)
_name = click.argument("name", shell_complete=complete_workflow)


@click.group()
def workflow() -> None:
    """Run, answer and inspect workflows.

    Exit codes: 0 completed, 1 failed or cancelled, 2 invalid, 3 waiting for a person.
    """


def _pairs(_context: click.Context, _option: click.Parameter, given: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in given:
        name, equals, value = item.partition("=")
        if not equals or not name:
            raise click.BadParameter(f"{item!r} is not of the form NAME=VALUE.")
        if pairs.setdefault(name, value) != value:
            raise click.BadParameter(f"{name!r} is given twice.")
    return pairs


@workflow.command()
@_name
@click.argument("message", nargs=-1)
@click.option(
    "--input", "inputs", multiple=True, metavar="K=V", callback=_pairs, help="Set an input."
)
@click.option("--no-worktree", is_flag=True, help="Work in this checkout, not on a new branch.")
@click.option("--dry-run", is_flag=True, help="Show what would run, and run nothing.")
@no_sandbox
@json_flag
@env_file
def run(
    name: str,
    message: tuple[str, ...],
    inputs: dict[str, str],
    no_worktree: bool,
    dry_run: bool,
    no_sandbox: bool,
) -> int:
    """Run a workflow on this repository. Its work is left on a new branch."""
    if dry_run:
        from github_app.cli.inspect import rehearse_workflow

        return rehearse_workflow(name, inputs)
    from github_app.cli.driving import start

    return start(name, " ".join(message), inputs, in_place=no_worktree, sandboxed=not no_sandbox)


def _answering(command: str, summary: str) -> None:
    @workflow.command(command, help=summary)
    @_run_id
    @_text
    @json_flag
    @env_file
    def answer(run_id: str, text: tuple[str, ...]) -> int:
        from github_app.cli.driving import go_on

        return go_on(run_id, command, " ".join(text))


_answering("approve", "Approve the open gate, and go on.")
_answering("reject", "Reject at the open gate. TEXT is the reason.")
_answering("answer", "Answer an agent's question, and go on.")
_answering("retry", "Try a halted or failed run again. TEXT guides the agent.")
_answering("accept", "Vouch for the halted step, and go on. It shows as an override.")
_answering("abandon", "Cancel a run. Its work is kept.")
_answering("resume", "Go on with a run that failed or was interrupted.")


@workflow.command()
@_run_id
@click.argument("decision")
@_text
@json_flag
@env_file
def respond(run_id: str, decision: str, text: tuple[str, ...]) -> int:
    """Answer the open gate with one of its own `decisions`."""
    from github_app.cli.driving import go_on

    return go_on(run_id, decision.lower(), " ".join(text), is_decision=True)


@workflow.command("list")
@json_flag
def list_() -> None:
    """List the workflows that can run here."""
    from github_app.cli.inspect import list_workflows

    list_workflows()


@workflow.command()
@_name
@click.option(
    "--format", "form", type=click.Choice(["text", "mermaid"]), default="text", show_default=True
)
@json_flag
def graph(name: str, form: str) -> None:
    """Draw a workflow."""
    from github_app.cli.inspect import draw_workflow

    draw_workflow(name, form)


@workflow.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@no_sandbox
@json_flag
def test(paths: tuple[Path, ...], no_sandbox: bool) -> int:
    """Run workflows against scripted outputs, at no cost.

    Runs the cases in .archon/tests, or only those files, folders or workflows named.
    """
    from github_app.cli.scenarios import run_cases

    return run_cases(paths, sandboxed=not no_sandbox)


@workflow.command("import")
@click.argument("flow", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="By default .archon/workflows/<flow id>.yaml.",
)
@click.option("--force", is_flag=True, help="Replace the workflow file if it exists.")
@json_flag
def import_(flow: Path, output: Path | None, force: bool) -> int:
    """Write the workflow that equals a flowsmith file."""
    from github_app.cli.importing import import_flow

    return import_flow(flow, output=output, force=force)


@workflow.command()
@click.option("--limit", default=50, show_default=True, type=click.IntRange(1))
@json_flag
@env_file
def runs(limit: int) -> None:
    """List runs, newest first."""
    from github_app.cli.history import list_runs

    list_runs(limit=limit)


@workflow.command()
@click.argument("run_id", required=False)
@json_flag
@env_file
def status(run_id: str | None) -> int:
    """List the unfinished runs, or show one run."""
    from github_app.cli.history import list_unfinished, show_run

    return show_run(run_id) if run_id else list_unfinished()


@workflow.command()
@_run_id
@click.option("--patch", is_flag=True, help="Print its unpublished work, for `git apply`.")
@click.option("--branch", help="With --patch: the commits that a node made on this branch.")
@click.option("--output", "node", metavar="NODE", help="Print one node's whole output.")
@click.option("--jsonl", is_flag=True, help="Print its whole journal as JSON Lines.")
@json_flag
@env_file
def get(run_id: str, patch: bool, branch: str | None, node: str | None, jsonl: bool) -> int:
    """Show a run: its nodes, cost, and what it waits for."""
    from github_app.cli import history

    if jsonl:
        return history.print_journal(run_id)
    if patch:
        return history.print_patch(run_id, branch)
    return history.print_output(run_id, node) if node else history.show_run(run_id)


@workflow.command()
@click.argument("days", default=7.0, type=click.FloatRange(0))
@json_flag
@env_file
def cleanup(days: float) -> None:
    """Delete the folders of runs that completed or were cancelled over DAYS (7) days ago.

    Their journals, checkpoints and branches stay.
    """
    from github_app.cli.history import clean_up

    clean_up(days)
