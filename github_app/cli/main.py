"""The root command. Each command imports what it needs when it runs, so that all start quickly."""

import sys
from pathlib import Path

import click

from github_app.cli import workflow_commands
from github_app.cli.common import complete_workflow, env_file, json_flag, no_sandbox, report_invalid


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="archon-app")
@env_file
def archon() -> None:
    """Run workflows of coding agents and tests, from GitHub or from here."""


archon.add_command(workflow_commands.workflow)


@archon.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=8000, show_default=True)
@env_file
def serve(host: str, port: int) -> None:
    """Take webhooks from GitHub and run the work."""
    from github_app.cli.serve import serve_forever

    serve_forever(host, port)


@archon.command()
@click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Rehearse on a copy of this git repository, with your ANTHROPIC_API_KEY.",
)
@click.option(
    "--issue",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="With --repo: a text file whose first line is the issue's title.",
)
@no_sandbox
@env_file
def demo(repo: Path | None, issue: Path | None, no_sandbox: bool) -> int:
    """Show an issue becoming a pull request, against a stand-in GitHub."""
    if bool(repo) != bool(issue):
        raise click.UsageError("--repo and --issue go together.")
    from github_app.cli.demo import rehearse, show_sample

    sandboxed = not no_sandbox
    return rehearse(repo, issue, sandboxed) if repo and issue else show_sample(sandboxed)


@archon.group()
def validate() -> None:
    """Check files without running them."""


@validate.command()
@click.argument("name", required=False, shell_complete=complete_workflow)
@json_flag
def workflows(name: str | None) -> int:
    """Check the config and one workflow, or all of them."""
    from github_app.cli.inspect import validate_workflows

    return validate_workflows(name)


@archon.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a completion script. In bash: eval "$(archon completion bash)"."""
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(archon, {}, "archon", "_ARCHON_COMPLETE").source())


def main(arguments: list[str] | None = None) -> int:
    from engine.errors import Refused
    from engine.language.problems import Invalid

    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        code = archon(arguments, prog_name="archon", standalone_mode=False)
    except click.Abort:
        code = 130
    except (click.ClickException, Invalid, Refused) as error:
        code = report_invalid(error, as_json="--json" in arguments)
    return code or 0
