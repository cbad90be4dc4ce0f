"""`archon demo`: the real server, sandbox and git, with a stand-in where GitHub would be."""

import asyncio
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from rich.console import Console
from rich.markdown import Markdown
from rich.panel import Panel
from rich.syntax import Syntax
from rich.text import Text

from engine.agents.contract import Chunk
from engine.errors import Refused
from engine.language.document import decode
from engine.runtime.events import Event
from engine.runtime.state import ENDED, RunState
from engine.store.layout import Layout
from github_app.cli import progress
from github_app.cli.common import exit_code, harmless, settings
from github_app.cli.project import Project
from github_app.cli.serve import require_sandbox
from github_app.host import AppHost
from github_app.server import Server
from github_app.settings import Settings
from github_app.testing import sample
from github_app.testing.app import serving, settings_for, wait_until
from github_app.testing.github import Comment, Issue, Pull, Repository, StandInGitHub
from github_app.testing.model import ScriptedModel

console = Console(highlight=False)


def show_sample(sandboxed: bool) -> int:
    console.print(
        "This demo needs no account. [bold]GitHub is a stand-in and the model is scripted[/], both "
        "on loopback, so the costs shown are notional. The server, git and the tests are real"
        + (", and so is the sandbox.\n" if sandboxed else ". The sandbox is off.\n")
    )
    with ScriptedModel(sample.script) as model, _stage() as (github, folder):
        repo = github.create_repo("demo/slugs", files=dict(sample.FILES))
        keys = {"ANTHROPIC_API_KEY": model.api_key, "ANTHROPIC_BASE_URL": model.url}
        with _Show(github, repo, settings_for(github, data_dir=folder, **keys), sandboxed) as show:
            show.start(sample.ISSUE_TITLE, sample.ISSUE_BODY)
            if pull := show.until_gate():
                _heading("The maintainer requests changes")
                pull.review("changes_requested", sample.REVIEW_BODY, sample.REVIEW_COMMENTS)
                inline = sample.REVIEW_COMMENTS[0]
                console.print(
                    f"{sample.REVIEW_BODY}\n{inline['path']}:{inline['line']}: {inline['body']}"
                )
            if pull := show.until_gate():
                show.approve(pull)
            return show.finish()


def rehearse(source: Path, issue_file: Path, sandboxed: bool) -> int:
    own = settings()
    title, _, body = decode(issue_file.read_bytes()).strip().partition("\n")
    if not title:
        raise Refused(f"{issue_file} is empty. Put the issue's title on its first line.")
    if Project(source).git("rev-parse", "--show-cdup", "HEAD") is None:
        raise Refused(f"{source} is not a git repository with a commit.")
    if own.anthropic_api_key is None:
        raise Refused("A rehearsal uses the real model. Set ANTHROPIC_API_KEY.")
    root = Path(Project(source).git("rev-parse", "--show-toplevel") or source)
    console.print(
        "[bold]GitHub is a stand-in[/] that holds a copy of your last commit; your repository is "
        "not touched. [bold]The model is real, and is billed to your key.[/]\n"
    )
    with _stage() as (github, folder):
        branch = Project(root).git("symbolic-ref", "--quiet", "--short", "HEAD") or "main"
        repo = github.create_repo("demo/rehearsal", source=root, default_branch=branch)
        kept = own.model_dump(
            include={"private_hosts", "allowed_hosts", "max_budget_usd", "max_budget_minutes"}
        )
        staged = settings_for(github, data_dir=folder, env_file=own.env_file, **kept)
        staged.anthropic_api_key = own.anthropic_api_key
        staged.anthropic_base_url = own.anthropic_base_url
        with _Show(github, repo, staged, sandboxed) as show:
            try:
                show.start(title.lstrip("# ").strip(), body.strip())
                while pull := show.until_gate():
                    if wish := _ask_for_changes():
                        pull.review("changes_requested", wish)
                    else:
                        show.approve(pull)
                return show.finish()
            finally:
                show.save_work(Layout(own.data_dir).root / "rehearsals")


def _ask_for_changes() -> str:
    if not sys.stdin.isatty():
        return ""
    prompt = "You are the reviewer. Ask for a change, or press Enter to approve"
    return str(click.prompt(prompt, default="", show_default=False)).strip()


@contextmanager
def _stage() -> Iterator[tuple[StandInGitHub, Path]]:
    with (
        tempfile.TemporaryDirectory(prefix="archon-demo-") as name,
        StandInGitHub(Path(name) / "github") as github,
    ):
        yield github, Path(name) / "data"


class _NarratingHost(AppHost):
    narrate: Callable[[RunState, Event], None]

    def on_event(self, state: RunState, event: Event) -> None:
        self.narrate(state, event)

    def on_chunk(self, path: str, chunk: Chunk) -> None:
        progress.show_chunk(path, chunk)


class _Show:
    """Plays the maintainer on the stand-in, and prints what they would see."""

    def __init__(
        self, github: StandInGitHub, repo: Repository, settings: Settings, sandboxed: bool
    ) -> None:
        if sandboxed:
            require_sandbox()
        self._repo = repo
        self._bot = github.bot_login
        self._server = Server(settings, sandboxed=sandboxed, host_type=_NarratingHost)
        self._serving = serving(self._server, github)
        self._state: RunState | None = None
        self._seen: set[int] = set()
        self._issue: Issue
        host = self._server.engine.host
        assert isinstance(host, _NarratingHost)
        host.narrate = self._narrate

    def __enter__(self) -> "_Show":
        self._serving.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._serving.__exit__(None, None, None)

    def start(self, title: str, body: str) -> None:
        self._issue = self._repo.open_issue(title, body)
        _panel(f"Issue #{self._issue.number}", f"**{title}**\n\n{body}")
        _heading("The maintainer comments: /archon implement")
        self._issue.comment("/archon implement")

    def until_gate(self) -> Pull | None:
        """Wait until the run stops. Returns its pull request if a review is what it needs."""
        wait_until(lambda: self._ended() or self._news(), timeout=None)
        paused = self._state and self._state.status == "paused"
        if not (paused and self._repo.pulls):
            return None
        self._seen |= {comment.id for comment in self._news()}
        self._show_pull(self._repo.pulls[-1])
        return self._repo.pulls[-1]

    def approve(self, pull: Pull) -> None:
        _heading("The maintainer approves")
        pull.review("approved")

    def finish(self) -> int:
        wait_until(lambda: self._ended() or self._news(), timeout=None)
        if self._state is None:
            _panel("The App's reply", self._news()[0].body)
            return 2
        wait_until(lambda: self._server.reporter.idle)
        _panel("Status comment", next(c for c in self._issue.comments if c.user == self._bot).body)
        for pull in self._repo.pulls:
            state = "a draft" if pull.draft else "ready for review"
            console.print(f"Pull request #{pull.number} is {state}. {self._checks(pull)}")
        return exit_code(self._state.status)

    def save_work(self, folder: Path) -> None:
        state = self._state
        if state and state.checkpoint and state.created.base:
            mirror = self._server.engine.mirror(state.created.project)
            if patch := asyncio.run(mirror.diff(state.created.base, state.checkpoint.commit)):
                folder.mkdir(exist_ok=True)
                (path := folder / f"{state.id}.patch").write_bytes(patch)
                console.print(Text(f"To take the change: git apply {path}"), soft_wrap=True)

    def _narrate(self, state: RunState, event: Event) -> None:
        self._state = state
        progress.show_event(self._server.engine, state, event)

    def _ended(self) -> bool:
        return bool(self._state and self._state.status in ENDED)

    def _news(self) -> list[Comment]:
        """The App's comments that the maintainer has not acted on, the status comment aside."""
        return [
            comment
            for thread in self._repo.threads
            for comment in list(thread.comments)
            if comment.user == self._bot
            and comment.id not in self._seen
            and ":status -->" not in comment.body.partition("\n")[0]
        ]

    def _show_pull(self, pull: Pull) -> None:
        _panel(f"Draft pull request #{pull.number}: {pull.title}", pull.body or "")
        diff = self._repo.git.text("diff", f"{pull.base_sha}...{pull.head_sha}")
        console.print(Syntax(harmless(diff), "diff", background_color="default"))
        console.print(self._checks(pull))
        _panel("The App asks", pull.comments[-1].body)

    def _checks(self, pull: Pull) -> Text:
        newest = {c.name: c for c in self._repo.check_runs if c.head_sha == pull.head_sha}
        listed = ", ".join(f"{c.name}: {c.conclusion or c.status}" for c in newest.values())
        return Text(f"Checks on {pull.head_sha[:7]}: {listed}")


def _heading(text: str) -> None:
    console.print()
    console.rule(text)


def _panel(title: str, markdown: str) -> None:
    unrendered = r"<!--.*?-->|</?(sub|details|summary)>|```mermaid\n[^`]*```"
    shown = re.sub(unrendered, "", harmless(markdown))
    console.print(Panel(Markdown(shown, hyperlinks=False), title=Text(title), title_align="left"))
