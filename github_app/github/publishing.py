"""The actions that put a run's work on a branch and in a pull request."""

import re

from engine.checks import tampering
from engine.runtime import events as ev
from engine.runtime.publish import publish
from engine.runtime.signals import Halt, SendBack
from github_app.github.actor import Actor, made
from github_app.github.repository import Object, marker
from github_app.origin import PULL_LINK, current_title, own_pull, thread_link
from github_app.reporting import text
from github_app.reporting.page import NOTHING_TO_CHANGE, Page
from github_app.reporting.render import render

_END = "\n<!-- /archon -->"


class Publisher(Actor):
    async def open_pr(self) -> Object:
        state, origin = self._state, self._origin
        if number := own_pull(state):
            await self._open_pull(number)
        if not await self._publish(state.created.branch):
            self._context.note(NOTHING_TO_CHANGE, True)
            return {"changed": False}
        page = Page.of(state, self._context.run.blobs)
        body = render("pull_request", page=page, body=self._wanted.body, edits=await self._edits())
        mark = marker(state.id, "pull")
        section = mark + body + _END
        pull = await self._repository.pull_once(
            state.created.branch,
            base=origin.pull_branch or state.created.base_branch or "",
            title=text.title(self._wanted.title or current_title(state)),
            body=section,
            draft=self._wanted.draft,
        )
        journal = self._context.run.journal
        journal.record(ev.Linked(name=PULL_LINK, details={"number": pull["number"]}))
        journal.record(ev.Linked(name=thread_link(pull["number"])))
        # What people have written around our section stays.
        old = pull["body"] or ""
        ours = re.compile(f"{re.escape(mark.strip())}.*{re.escape(_END.strip())}", re.DOTALL)
        if (new := ours.sub(lambda _: section, old)) != old:
            await self._repository.edit_pull(pull["number"], text.cut(new, text.BODY_LIMIT))
        return {"changed": True, "commit": state.head, **made(pull)}

    async def push(self) -> Object:
        state, theirs = self._state, self._origin.pull_branch
        if theirs == self._origin.repository.default_branch:
            raise Halt("publish_refused", f"`{theirs}` is the default branch; no run pushes to it.")
        branch = theirs if theirs and not own_pull(state) else state.created.branch
        return {"changed": await self._publish(branch), "commit": state.head, "branch": branch}

    async def ready_for_review(self) -> Object:
        state = self._state
        pull = await self._open_pull(self._pull_number())
        if state.published and await self._head_of(pull) != state.head:
            # Someone pushed after the approval. Their commit is tested and approved first.
            raise SendBack(self._context.step.path, state.published[-1].address.path, None)
        if pull["draft"]:
            await self._repository.mark_ready(pull)
        return made(pull)

    async def _publish(self, branch: str) -> bool:
        state, login = self._state, await self._repository.github.login()
        subject = "Address review feedback" if own_pull(state) else text.title(current_title(state))
        message = text.commit_message(self._wanted.message or subject)
        author = (login, f"{login}@users.noreply.github.com")
        return await publish(self._context, self._remote, branch, message, author)

    async def _edits(self) -> list[str]:
        run, state = self._context.run, self._state
        commands = [*tampering.commands_of(self._context.scope.frame.workflow.graph)]
        if not (commands and state.base and state.head):
            return []
        commands.append(run.config.test or "")
        base = state.base
        if any(not published.parents for published in state.published):
            # Others have pushed, perhaps the base branch's own changes by "Update branch".
            target = self._origin.pull_branch or state.created.base_branch
            if tip := await run.mirror.fetch(self._remote, f"refs/heads/{target}"):
                base = (await run.mirror.git("merge-base", tip, state.head)).line()
        return await tampering.edits(run.mirror, base, state.head, commands)

    async def _head_of(self, pull: Object) -> str | None:
        """From git, because the API can lag behind a push."""
        return await self._context.run.mirror.remote_head(self._remote, pull["head"]["ref"])

    async def _open_pull(self, number: int) -> Object:
        pull = await self._repository.pull(number)
        if pull["state"] != "open":
            raise Halt(
                "publish_refused",
                f"Pull request #{number} is closed. Reopen it and retry, or cancel.",
            )
        return pull
