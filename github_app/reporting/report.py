"""Brings GitHub up to date with one run, by sending what differs from the last time."""

import hashlib
import logging
import time
from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial

from engine.runtime.state import RunState
from engine.service import Engine
from engine.store.runs import ACTIVE
from github_app.github.client import GitHubError
from github_app.github.repository import Repository, marker
from github_app.origin import conversation
from github_app.reporting import checks, memory, text
from github_app.reporting.checks import WantedCheck
from github_app.reporting.memory import Announcement, Shown, ShownCheck
from github_app.reporting.page import Page
from github_app.reporting.render import render

log = logging.getLogger(__name__)

_PATCH_LIMIT = 12_000
_GONE = (404, 410)


class Report:
    def __init__(
        self, engine: Engine, repository: Repository, state: RunState, shown: Shown
    ) -> None:
        self._engine = engine
        self._repository = repository
        self._state = state
        self._shown = shown
        self._refusal = ""

    async def send(self, *, progress: bool) -> None:
        """Without `progress`, a run that is still working gets only what cannot wait."""
        state, shown = self._state, self._shown
        active = state.status in ACTIVE
        page = Page.of(state, self._engine.blobs, "" if active else await self._patch())
        whole = progress or not active
        parts = [
            *([partial(self._status_comment, page)] if shown.comment_id is None else []),
            partial(self._checks, page, with_own=whole),
            partial(self._announce, page),
            *([partial(self._status_comment, page)] if whole else []),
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

    async def _status_comment(self, page: Page) -> None:
        shown, mark = self._shown, marker(self._state.id, "status")
        body = render("status", page=page, refusal=self._refusal)
        if _digest(body) == shown.comment_digest:
            return
        if shown.comment_id is not None:
            try:
                await self._repository.edit_comment(shown.comment_id, mark + body)
            except GitHubError as error:
                if error.status not in _GONE:
                    raise
                shown.comment_id = None  # someone deleted it
        if shown.comment_id is None:
            post = partial(
                self._repository.comment_once, mark=mark, body=body, since=self._state.created_at
            )
            try:
                comment = await post(page.origin.number)
            except GitHubError as error:
                if error.status not in _GONE or not page.pull:
                    raise
                comment = await post(page.pull)  # the issue was deleted
            shown.comment_id, shown.comment_url = comment["id"], comment["html_url"]
            if comment["body"] != mark + body:
                await self._repository.edit_comment(comment["id"], mark + body)
        shown.comment_digest = _digest(body)

    async def _announce(self, page: Page) -> None:
        """An edit notifies nobody, so a run that needs a person says so in a new comment."""
        state = self._state
        key = need(state)
        if key is None or key in self._shown.announcements:
            return
        body = render("announcement", page=page, status_url=self._shown.comment_url)
        sent_at = time.time()
        comment = await self._repository.comment_once(
            conversation(state), marker(state.id, key), body, state.created_at
        )
        at = datetime.fromisoformat(comment["created_at"]).timestamp()
        self._shown.announcements[key] = Announcement(
            comment_id=comment["id"], at=at, sent_at=sent_at
        )

    async def _checks(self, page: Page, *, with_own: bool) -> None:
        for wanted in checks.named_checks(self._state, page):
            await self._check(wanted)
        if with_own and (own := checks.run_check(self._state, page)):
            for old in list(self._shown.checks.values()):
                if old.conclusion is None and old.commit != own.commit:
                    await self._check(checks.superseded(old.commit, old.name))
            await self._check(own)

    async def _check(self, wanted: WantedCheck) -> None:
        key = f"{wanted.commit} {wanted.name}"
        old, digest = self._shown.checks.get(key), _digest(repr(wanted))
        # An ended check run cannot be reopened. A gate's stays as it is until the run stops again.
        if old and (old.digest == digest or (old.conclusion and not wanted.conclusion)):
            return
        fields = wanted.fields | ({"details_url": url} if (url := self._shown.comment_url) else {})
        if old:
            check_id = old.id
            await self._repository.edit_check(check_id, **fields)
        else:
            found = await self._repository.check_once(
                wanted.commit, wanted.name, self._state.id, **fields
            )
            check_id = found["id"]
            if found["conclusion"] != wanted.conclusion and wanted.conclusion:
                await self._repository.edit_check(check_id, **fields)
        self._shown.checks[key] = ShownCheck(
            id=check_id,
            commit=wanted.commit,
            name=wanted.name,
            conclusion=wanted.conclusion,
            digest=digest,
        )


def need(state: RunState) -> str | None:
    """A name for what the run needs a person for now, if it does."""
    if state.wait:
        return f"wait-{state.wait.id}"
    return f"failure-{state.seq}" if state.status == "failed" else None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
