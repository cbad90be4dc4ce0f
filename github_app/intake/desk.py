"""What every request about one repository is handled with."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from engine.language.catalog import Catalog
from engine.language.sources import Sources, collect
from engine.runtime.state import RunState
from engine.service import Engine
from engine.store import runs
from engine.workspace.mirror import GitError, Mirror
from github_app.dialect import BUNDLED
from github_app.github.repository import Repository
from github_app.intake import payloads, schedules
from github_app.origin import thread_link
from github_app.reporting import memory, text
from github_app.reporting.reporter import Reporter


class Declined(Exception):
    """The request is not carried out. The message is Markdown, and is posted as the reply."""


@dataclass(frozen=True, slots=True)
class _CommitTree:
    mirror: Mirror
    commit: str

    def read(self, paths: Sequence[str]) -> Mapping[str, bytes]:
        return self.mirror.read_files(self.commit, paths)


@dataclass(slots=True)
class Desk:
    """It lives for one delivery, and asks GitHub each thing once."""

    engine: Engine
    reporter: Reporter
    repository: Repository
    received_at: float
    _writers: dict[str, bool] = field(default_factory=dict)
    _trusted: tuple[Catalog, str] | None = None

    @property
    def mirror(self) -> Mirror:
        return self.engine.mirror(self.repository.ref.project)

    async def can_write(self, login: str) -> bool:
        if login not in self._writers:
            self._writers[login] = await self.repository.can_write(login)
        return self._writers[login]

    async def is_ours(self, user: payloads.User | None) -> bool:
        return bool(
            user and user.type == "Bot" and user.login == await self.repository.github.login()
        )

    async def is_insider(self, user: payloads.User | None) -> bool:
        """A person who can write, or the App itself."""
        if user and user.type == "User":
            return await self.can_write(user.login)
        return await self.is_ours(user)

    async def pull(self, number: int) -> payloads.Pull:
        return payloads.Pull.model_validate(await self.repository.pull(number))

    async def fetch(self, ref: str) -> str:
        try:
            commit = await self.mirror.fetch(self.repository.remote(), ref)
        except GitError:  # GitHub may have revoked the token that we held
            commit = await self.mirror.fetch(self.repository.remote(fresh=True), ref)
        if commit is None:
            name = text.code(ref.removeprefix("refs/heads/"))
            raise Declined(f"Nothing was started: this repository has no commit on {name}.")
        return commit

    async def sources_at(self, commit: str) -> Sources:
        tree = _CommitTree(self.mirror, commit)
        return await asyncio.to_thread(collect, tree, home=None, bundled=BUNDLED)

    async def trusted(self) -> tuple[Catalog, str]:
        """The workflows of the default branch, and its commit. Its schedules take effect."""
        if self._trusted is None:
            ref = self.repository.ref
            commit = await self.fetch(f"refs/heads/{ref.default_branch}")
            catalog = self.engine.catalog(await self.sources_at(commit))
            triggers = await asyncio.to_thread(lambda: catalog.triggers)
            await schedules.keep(self.engine.database, ref, triggers)
            self._trusted = catalog, commit
        return self._trusted

    async def rows(self, number: int) -> list[runs.RunRow]:
        """The runs that were started in a thread or opened that pull request, newest first."""
        project, link = self.repository.ref.project, thread_link(number)
        return await self.engine.database.read(lambda db: runs.linked(db, project, link))

    async def states(self, number: int, *statuses: str, limit: int = 50) -> list[RunState]:
        rows = [row for row in await self.rows(number) if not statuses or row.status in statuses]
        return [await self.engine.load(row.id) for row in rows[:limit]]

    async def link_to(self, run_id: str) -> str:
        shown = await self.engine.database.read(lambda db: memory.load(db, run_id))
        url = shown.comment_url or (await self.reporter.report(run_id)).comment_url
        return f"[run `{run_id}`]({url})" if url else f"run `{run_id}`"
