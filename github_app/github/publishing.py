"""The actions that put a run's work on a branch and in a pull request."""

from engine.checks import tampering
from engine.runtime import events as ev
from engine.runtime.publish import publish
from engine.runtime.signals import Halt, SendBack
from github_app.github import holding, pull_body
from github_app.github.actor import Actor, made
from github_app.github.delivery import GitHubDelivery
from github_app.github.repository import Object
from github_app.origin import PULL_LINK, current_title, own_pull, thread_link
from github_app.reporting import text
from github_app.reporting.page import NOTHING_TO_CHANGE, Page
from github_app.reporting.render import render


class Publisher(Actor):
    async def open_pr(self) -> Object:
        state, origin = self._state, self._origin
        if self._stays_here():
            return {"changed": False}
        if number := own_pull(state):
            await self._open_pull(number)
        await self._publish(state.created.branch)
        if not state.published:  # the branch is the run's own, so a node's `git push` counts too
            self._context.note(NOTHING_TO_CHANGE, True)
            return {"changed": False}
        form = await self._template()
        parts = await self._description(has_template=bool(form))
        pull = await self._repository.pull_once(
            state.created.branch,
            base=origin.pull_branch or state.created.base_branch or "",
            title=text.title(self._wanted.title or current_title(state)),
            body=pull_body.written(state.id, parts, form),
            draft=self._wanted.draft,
        )
        journal = self._context.run.journal
        journal.record(ev.Linked(name=PULL_LINK, details={"number": pull["number"]}))
        journal.record(ev.Linked(name=thread_link(pull["number"])))
        old = pull["body"] or ""
        if (new := pull_body.updated(state.id, parts, old)) != old:
            await self._repository.edit_pull(pull["number"], new)
        return {"changed": True, "commit": state.head, **made(pull)}

    async def push(self) -> Object:
        state, theirs = self._state, self._origin.pull_branch
        branch = theirs if theirs and not own_pull(state) else state.created.branch
        if self._stays_here():
            return {"changed": False, "commit": state.head, "branch": branch}
        if theirs == self._origin.repository.default_branch:
            raise Halt("publish_refused", f"`{theirs}` is the default branch; no run pushes to it.")
        changed = await self._publish(branch)
        return {"changed": changed, "commit": state.own_commit or state.head, "branch": branch}

    async def ready_for_review(self) -> Object:
        state = self._state
        if self._stays_here():
            return made(await self._repository.pull(self._origin.number))
        pull = await self._open_pull(self._pull_number())
        if state.published and await self._head_of(pull) != state.head:
            # Someone pushed after the approval. Their commit is tested and approved first.
            raise SendBack(self._context.step.path, state.published[-1].address.path, None)
        if pull["draft"]:
            await self._repository.mark_ready(pull)
        return made(pull)

    def _stays_here(self) -> bool:
        if reason := holding.why_never(self._origin):
            self._context.notice(
                f"Nothing was pushed, opened or marked ready, because {reason}. Any changes stay "
                "in the run's checkpoint."
            )
        return reason is not None

    async def _publish(self, branch: str) -> bool:
        state = self._state
        subject = "Address review feedback" if own_pull(state) else text.title(current_title(state))
        message = text.commit_message(self._wanted.message).strip() or subject
        delivery = GitHubDelivery(self._context, self._repository, branch, message)
        return await publish(self._context, delivery)

    async def _template(self) -> str:
        mirror = self._context.run.mirror
        ref = f"refs/heads/{self._origin.repository.default_branch}"
        trusted = mirror.last_fetched(ref)
        return await pull_body.template(mirror, trusted) if trusted else ""

    async def _description(self, *, has_template: bool) -> dict[str, str]:
        values = {
            "page": Page.of(self._state, self._context.run.blobs),
            "body": pull_body.unticked(text.prose(self._wanted.body, 29_000)),
            "edits": await self._edits(),
            "has_template": has_template,
        }
        return {part: render("pull_request", part=part, **values) for part in pull_body.PARTS}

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
