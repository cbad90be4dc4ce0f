"""The `github` node. An action's key is its node's path, so repeating it updates what it made."""

from collections.abc import Awaitable, Callable

from engine.language.model import Extension
from engine.runtime import events as ev
from engine.runtime.context import Context
from engine.runtime.signals import Halt, NodeFailed
from github_app.dialect import GitHubAction
from github_app.github.actor import made
from github_app.github.client import GitHub, GitHubError
from github_app.github.failed_jobs import JobReader
from github_app.github.labels import Labeller
from github_app.github.merging import Merger
from github_app.github.publishing import Publisher
from github_app.github.repository import Object
from github_app.github.reviewing import Reviewer
from github_app.github.threads import Answerer
from github_app.origin import conversation
from github_app.reporting import text


async def run(github: GitHub, context: Context, work: Extension) -> ev.NodeOutput:
    wanted = GitHubAction.model_construct(**context.render_all(work.settings))
    action: Callable[[], Awaitable[Object]] = getattr(
        _Actor(github, context, wanted), wanted.action
    )
    await context.flush()  # the node's start is its intent
    try:
        return await context.json_output(await action())
    except GitHubError as error:
        raise Halt("unavailable" if error.transient else "publish_refused", str(error)) from None


class _Actor(Publisher, Reviewer, Answerer, JobReader, Labeller, Merger):
    async def comment(self) -> Object:
        body, number = self._body(), conversation(self._state)
        number = self._context.step.notes.get("thread", number)
        self._context.note("thread", number, lasting=True)
        await self._context.flush()
        thread = self._origin.review_thread if number == self._origin.number else None
        if thread and (found := await self._reply_once(number, thread, self._mark, body)):
            return {"url": found["html_url"]}
        found = await self._repository.comment_once(
            number, self._mark, body, self._state.created_at
        )
        if found["body"] != self._mark + body:
            await self._repository.edit_comment(found["id"], self._mark + body)
        return {"url": found["html_url"]}

    async def create_issue(self) -> Object:
        title, body = text.title(self._wanted.title), text.prose(self._wanted.body, 60_000)
        if not title:
            raise NodeFailed("The issue's `title` is empty.")
        found = await self._repository.issue_once(
            self._mark, self._state.created_at, title=title, body=body, labels=self._labels()
        )
        if (found["title"], found["body"].strip()) != (title, (self._mark + body).strip()):
            await self._repository.edit_issue(found["number"], title=title, body=self._mark + body)
        return made(found)
