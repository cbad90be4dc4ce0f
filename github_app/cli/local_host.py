"""The command line as the engine's host: a run on the user's own repository."""

import asyncio
import json
from pathlib import Path

from engine.agents.contract import Chunk
from engine.evidence.source import Source
from engine.language.model import Extension
from engine.runtime import events as ev
from engine.runtime.context import Context, Runner
from engine.runtime.host import Host
from engine.runtime.run import Run
from engine.runtime.signals import NodeFailed
from engine.runtime.state import RunState
from engine.service import Engine
from github_app.cli import local_sources, progress
from github_app.cli.common import say
from github_app.cli.project import Project
from github_app.cli.user_forge import UserForge
from github_app.dialect import DIALECT, READING
from github_app.settings import Settings


class LocalHost(Host):
    name = "local"
    dialect = DIALECT
    engine: Engine
    settings: Settings

    def __init__(self, *, live: bool) -> None:
        self._live = live

    def runner(self, context: Context) -> Runner | None:
        return self._describe_action if context.node.kind == "github" else None

    def forge(self, state: RunState) -> UserForge | None:
        is_ours = state.created.host == self.name
        return UserForge.of(_project(state), self.settings) if is_ours else None

    def source(self, run: Run, kind: str) -> Source:
        return local_sources.source(run, kind)

    async def opened(self, run: Run) -> None:
        """Copy `worktree.copyFiles` into a new worktree."""
        created = run.state.created
        if run.config.copy_files and not created.checkout and run.state.checkpoint is None:
            root = _project(run.state).root
            wanted = {name: root / name for name in run.config.copy_files}
            await run.site.workspace.copy_in({n: p for n, p in wanted.items() if p.exists()})

    async def stopping(self, run: Run) -> None:
        """Put the run's work on a branch, and likewise that of its children and side branches."""
        state = run.state
        for child, checkpoint in list(state.checkpoints.items()):
            wanted = f"archon/{child}" if child else state.created.branch
            if checkpoint.tree == state.base_tree and f"branch:{wanted}" not in state.links:
                continue
            branch = await self._export(run, wanted, checkpoint.commit, tell=bool(child))
            if branch and not child:
                kept = checkpoint.model_dump(include={"commit", "tree"})
                run.journal.record(
                    ev.Published(address=state.step("").address, branch=branch, **kept)
                )
        for name, commit in state.side_branches.items():
            await self._export(run, f"{state.created.branch}-{name}", commit, tell=True)

    async def _export(self, run: Run, wanted: str, commit: str, *, tell: bool) -> str | None:
        """The branch that now has `commit`; None if it had it already."""
        state, link = run.state, f"branch:{wanted}"
        earlier = state.links.get(link, {"branch": wanted, "commit": ""})
        if earlier["commit"] == commit:
            return None
        mirror = self.engine.layout.mirror(state.created.project)
        branch = await asyncio.to_thread(
            _point, _project(state), mirror, commit, earlier["branch"], earlier["commit"]
        )
        run.journal.record(ev.Linked(name=link, details={"branch": branch, "commit": commit}))
        if tell and not (earlier["commit"] and branch == earlier["branch"]):
            run.journal.record(ev.Noticed(path="", text=f"More work is on the branch {branch}."))
        return branch

    def on_event(self, state: RunState, event: ev.Event) -> None:
        if self._live:
            progress.show_event(self.engine, state, event)

    def on_chunk(self, path: str, chunk: Chunk) -> None:
        if self._live:
            progress.show_chunk(path, chunk)

    async def _describe_action(self, context: Context, work: Extension) -> ev.NodeOutput:
        """A local run sends nothing to GitHub. It prints what the App would send."""
        settings = context.render_all(work.settings)
        if settings["action"] in READING:
            raise NodeFailed(
                f"`{settings['action']}` reads from GitHub, which a local run does not. Comment "
                f"`/archon {context.run.state.created.workflow}` there instead."
            )
        given = {key: value for key, value in settings.items() if value not in ("", [])}
        self.tell(f"On GitHub, `{context.step.path}` would send: {json.dumps(given, indent=2)}")
        changed = (await context.site.checkpoint()).tree != context.run.state.base_tree
        return await context.json_output({"changed": changed, "number": 0, "url": ""})

    def tell(self, text: str) -> None:
        say(text, err=True)


def _project(state: RunState) -> Project:
    return Project(Path(state.created.subject))


def _point(project: Project, mirror: Path, commit: str, branch: str, expected: str) -> str:
    """Point a branch at `commit`. If the user has moved it or is on it, another name is used."""
    fetch = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
    if project.git(*fetch, str(mirror), commit) is None:
        raise OSError(f"git could not fetch the run's work into {project.root}")
    in_use = project.git("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
    if (
        not in_use
        and project.git("update-ref", f"refs/heads/{branch}", commit, expected) is not None
    ):
        return branch
    branch = f"{branch}-{commit[:7]}"
    if project.git("update-ref", f"refs/heads/{branch}", commit, "") is None:
        raise OSError(f"git could not make the branch {branch} in {project.root}")
    return branch
