"""Brings GitHub up to date with one run, by sending what differs from the last time."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from weakref import WeakValueDictionary

from engine.language.model import Graph
from engine.runtime.state import RunState
from engine.service import Engine
from engine.store.runs import ACTIVE
from github_app.github.client import GitHubError
from github_app.github.repository import Repository
from github_app.reporting import checks, memory, text
from github_app.reporting.check_runs import CheckRuns
from github_app.reporting.comments import Comments
from github_app.reporting.memory import Shown
from github_app.reporting.page import Page
from github_app.reporting.siblings import Siblings, shares_comment

log = logging.getLogger(__name__)

_PATCH_LIMIT = 12_000
# So that a superseded run's edit, waiting for its turn, cannot land after the newer run's.
_shared_comments: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()


class Report:
    def __init__(
        self, engine: Engine, repository: Repository, state: RunState, shown: Shown
    ) -> None:
        self._engine = engine
        self._repository = repository
        self._state = state
        self._shown = shown
        self._refusal = ""

    async def send(self, graph: Graph | None, *, progress: bool, with_checks: bool) -> None:
        """Without `progress`, a run that is still working gets only what cannot wait."""
        state, shown = self._state, self._shown
        active = state.status in ACTIVE
        page = Page.of(state, self._engine.blobs, "" if active else await self._patch(), graph)
        comments = Comments(self._repository, state, shown, page)
        status = partial(self._status_comment, comments, page)
        whole, needed = progress or not active, need(state)
        parts: list[Callable[[], Awaitable[None]]] = [
            *([] if shown.comment_digest else [status]),
            *([partial(self._checks, page, whole=whole)] if with_checks else []),
            *([partial(comments.announce, needed)] if needed else []),
            *([comments.answer_in_thread] if state.status == "completed" else []),
            *([status] if whole else []),
        ]
        try:
            for part in parts:
                await self._unless_refused(part)
        except BaseException:
            await self._save(None)
            raise
        await self._save(None if active else state.seq)

    async def _unless_refused(self, part: Callable[[], Awaitable[None]]) -> None:
        """What GitHub refuses must not keep the rest from people."""
        try:
            await part()
        except GitHubError as error:
            if error.transient:
                raise
            log.warning("run %s is not fully shown: %s", self._state.id, error)
            self._refusal = str(error)

    async def _save(self, settled_at: int | None) -> None:
        data = self._shown.model_dump_json()
        await self._engine.database.write(
            lambda db: memory.save(db, self._state.id, data, settled_at)
        )

    async def _patch(self) -> str:
        state = self._state
        if not (state.has_unpublished_work and state.head and state.checkpoint):
            return ""
        patch = await self._engine.mirror(state.created.project).diff(
            state.head, state.checkpoint.commit
        )
        # One that would not survive being shown and copied is worse than none.
        shown = text.plain(patch[:_PATCH_LIMIT].decode(errors="replace"), _PATCH_LIMIT)
        return shown if shown.encode() == patch else ""

    async def _status_comment(self, comments: Comments, page: Page) -> None:
        if not shares_comment(page.origin):
            await comments.own_status(self._refusal)
            return
        key = (self._state.created.project, page.origin.number, page.run.workflow)
        async with _shared_comments.setdefault(key, asyncio.Lock()):
            siblings = await Siblings.of(self._engine, self._state)
            await comments.shared_status(siblings, self._refusal)

    async def _checks(self, page: Page, *, whole: bool) -> None:
        state = self._state
        if (own := checks.run_check(state, page)) is None:
            return
        siblings = await Siblings.of(self._engine, state)
        runs = CheckRuns(self._repository, state.id, self._shown, siblings)
        wanted = list(checks.named_checks(state, page, self._engine.blobs))
        # Until a run first stops, GitHub itself shows a required check as expected.
        wanted += [c for c in checks.promised_checks(state, page) if c.conclusion or runs.get(c)]
        # On a pull request that the run has opened, the check can come with the next progress edit.
        old = runs.get(own)
        if whole or (old.state != own.state if old else page.origin.pull_branch):
            wanted.append(own)
        taken = await siblings.taken_commits()
        awaited = await siblings.promised_by_others() if any(c.yields for c in wanted) else set()
        for check in wanted:
            if check.yields and (check.commit, check.name) in awaited and not runs.get(check):
                continue
            if check.commit not in taken or runs.get(check):
                await self._unless_refused(partial(runs.show, check))
        for old in list(self._shown.checks.values()):
            if old.commit != own.commit:
                await runs.clear_buttons(old)
                if old.conclusion is None:
                    await runs.show(checks.superseded(old.commit, old.name))


def need(state: RunState) -> str | None:
    """A name for what the run needs a person for now, if it does."""
    if state.wait:
        return f"wait-{state.wait.id}"
    return f"failure-{state.seq}" if state.status == "failed" else None
