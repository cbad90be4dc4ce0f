"""A run's comments: one that is edited, and a new one whenever a person is needed."""

import time
from datetime import datetime

from engine.runtime.state import RunState
from github_app.github.client import GitHubError
from github_app.github.repository import Repository, marker
from github_app.origin import conversation
from github_app.reporting.memory import Announcement, Shown, digest
from github_app.reporting.page import Page
from github_app.reporting.render import render
from github_app.reporting.siblings import Siblings

_GONE = (404, 410)
_RESULT = "result"


class Comments:
    def __init__(self, repository: Repository, state: RunState, shown: Shown, page: Page) -> None:
        self._repository = repository
        self._state = state
        self._shown = shown
        self._page = page
        self._origin = page.origin
        self._silent = page.origin.trigger == "merge_queue"

    async def own_status(self, refusal: str) -> None:
        if not self._silent:
            await self._status(marker(self._state.id, "status"), self._state.created_at, refusal)

    async def shared_status(self, siblings: Siblings, refusal: str) -> None:
        shown, number = self._shown, self._origin.number
        shown.shared_on = number
        if shown.comment_id is None and (known := await siblings.shared_comment(number)):
            shown.comment_id, shown.comment_url = known.comment_id, known.comment_url
        if not await siblings.have_taken_the_comment(number):
            mark = marker("latest", self._page.run.workflow, "status")
            await self._status(mark, siblings.since, refusal)

    async def announce(self, key: str) -> None:
        """An edit notifies nobody, so a run that needs a person says so in a new comment."""
        state, origin = self._state, self._origin
        if key in self._shown.announcements:
            return
        told_by_check = state.status == "failed" and origin.trigger and origin.pull_branch
        if self._silent or told_by_check:
            self._shown.announcements[key] = Announcement(
                comment_id=0, at=int(state.updated_at), sent_at=state.updated_at
            )
        else:
            await self._post(key, "announcement")

    async def answer_in_thread(self) -> None:
        if self._origin.review_thread and _RESULT not in self._shown.announcements:
            await self._post(_RESULT, "result")

    async def _status(self, mark: str, since: float, refusal: str) -> None:
        shown, page = self._shown, self._page
        body = render("status", page=page, refusal=refusal)
        if digest(body) == shown.comment_digest:
            return
        if shown.comment_id is not None:
            try:
                await self._repository.edit_comment(shown.comment_id, mark + body)
            except GitHubError as error:
                if error.status not in _GONE:
                    raise
                shown.comment_id = None  # someone deleted it
        if shown.comment_id is None:
            post, number = self._repository.comment_once, self._origin.number
            try:
                comment = await post(number, mark, body, since)
            except GitHubError as error:
                if error.status not in _GONE or not page.pull:
                    raise
                comment = await post(page.pull, mark, body, since)  # the issue was deleted
            shown.comment_id, shown.comment_url = comment["id"], comment["html_url"]
            if comment["body"] != mark + body:
                await self._repository.edit_comment(comment["id"], mark + body)
        shown.comment_digest = digest(body)

    async def _post(self, key: str, template: str) -> None:
        state, mark = self._state, marker(self._state.id, key)
        url, mention = self._shown.comment_url, await self._mention()
        body = render(template, page=self._page, status_url=url, mention=mention)
        sent_at = time.time()
        # A decision on the run's own pull request is asked for there.
        thread = self._origin.review_thread if key == _RESULT or not self._page.pull else None
        comment = thread and await self._repository.reply_once(
            self._origin.number, thread, mark, body, state.created_at
        )
        comment = comment or await self._repository.comment_once(
            conversation(state), mark, body, state.created_at
        )
        at = datetime.fromisoformat(comment["created_at"]).timestamp()
        self._shown.announcements[key] = Announcement(
            comment_id=comment["id"], at=at, sent_at=sent_at
        )

    async def _mention(self) -> str:
        """Whoever set off an automatic run may be a bot, or unable to answer it."""
        login = self._state.created.requested_by
        if not login or login.endswith("[bot]"):
            return ""
        return login if not self._origin.trigger or await self._repository.can_write(login) else ""
