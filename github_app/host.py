"""The App as the engine's host."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from engine.evidence.source import Source
from engine.language.model import Extension, Node
from engine.runtime.context import Context, Runner
from engine.runtime.host import Host
from engine.runtime.run import Run
from engine.runtime.state import CLOSING_PATH, RunState
from engine.workspace.mirror import Remote
from github_app.dialect import DIALECT
from github_app.github import actions, holding, sources
from github_app.github.client import GitHub
from github_app.github.repository import Repository
from github_app.origin import Origin, issue_text, own_pull


class AppHost(Host):
    name = "github"
    dialect = DIALECT
    keeps_folders = False

    def __init__(self, github: GitHub) -> None:
        self._github = github
        self.wake_reporter: Callable[[], None] = lambda: None
        self.wake_dispatcher: Callable[[], None] = lambda: None

    def runner(self, context: Context) -> Runner | None:
        return partial(actions.run, self._github) if context.node.kind == "github" else None

    def forge(self, state: RunState) -> "_Forge":
        origin = Origin.of(state)
        ref = origin.repository
        return _Forge(
            api_url=self._github.api_url,
            clone_url=ref.clone_url,
            repository=ref.full_name,
            source=Repository(self._github, ref),
            pull_branch=origin.pull_branch,
        )

    async def check_push(self, run: Run, remote: Remote, old: str | None, new: str) -> None:
        await super().check_push(run, remote, old, new)
        await holding.check_push(run, new)

    def is_foreign(self, state: RunState) -> bool:
        return Origin.of(state).fork

    def source(self, run: Run, kind: str) -> Source:
        return sources.source(self._github, run, kind)

    def context(self, run: Run) -> str:
        """With the issue's text as a person has adopted it."""
        frozen, origin = super().context(run), Origin.of(run.state)
        adopted = run.state.adopted.get("issue")
        if not (adopted and adopted.fingerprint):
            return frozen
        start, _, discussion = frozen.partition(": " + issue_text(origin.title, origin.body))
        return f"{start}: {run.blobs.text(adopted.content)}{discussion}"

    async def closing_node(self, run: Run) -> Node | None:
        """Changes that a run on an issue would leave behind become a draft pull request."""
        state = run.state
        if CLOSING_PATH not in state.steps:
            if Origin.of(state).pull_branch or own_pull(state):
                return None
            await run.site.checkpoint()
            if not state.has_unpublished_work:
                return None
        work = Extension(kind="github", settings={"action": "open_pr"})
        return Node(id="open_pr", kind="github", work=work)

    def on_commit(self, state: RunState) -> None:
        self.wake_reporter()

    def on_request(self) -> None:
        self.wake_dispatcher()
        self.wake_reporter()


@dataclass(kw_only=True)
class _Forge:
    api_url: str
    clone_url: str
    repository: str
    source: Repository
    pull_branch: str | None
    narrows_tokens: bool = True

    async def token(self, permissions: Mapping[str, str]) -> str:
        return await self.source.token(permissions)

    def may_push(self, ref: str) -> bool:
        if ref == f"refs/heads/{self.source.ref.default_branch}":
            return False
        theirs = self.pull_branch and ref == f"refs/heads/{self.pull_branch}"
        return bool(theirs) or ref.startswith("refs/heads/archon/")
