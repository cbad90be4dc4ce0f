"""How a run's commits reach a GitHub repository."""

import re

from engine.runtime import protection
from engine.runtime.context import Context
from engine.runtime.publish import Draft
from engine.workspace.mirror import PushRefused
from github_app.github import holding, signing
from github_app.github.client import GitHubError
from github_app.github.repository import Repository
from github_app.origin import Origin

_PERMISSION = (
    f"GitHub takes a change in {holding.WORKFLOWS} only if the App has the permission "
    "`workflows: write`."
)
_CONFLICT = (
    "\n\nThis push is a merge. If the two branches conflict in one of these files, a retry takes "
    "the base branch's version of it, without the pull request's change."
)
_UNSIGNED = re.compile(r"must have (valid|verified) signatures", re.IGNORECASE)


class GitHubDelivery:
    def __init__(self, context: Context, repository: Repository, branch: str, message: str) -> None:
        self.branch = branch
        self.remote = repository.remote(fresh=True)
        self._context = context
        self._mirror = context.run.mirror
        self._repository = repository
        self._message = message

    async def admit(self, draft: Draft) -> None:
        advice = _PERMISSION + (_CONFLICT if len(draft.parents) > 1 else "")
        await protection.require_untouched(self._context, draft.start, draft.tree, advice)
        await holding.require_approval(self._context, self.branch, draft.start, draft.tree)

    async def deliver(self, draft: Draft) -> None:
        try:
            if not await self._needs_signature():
                try:
                    return await self._push(draft)
                except PushRefused as refusal:  # classic branch protection is in no ruleset
                    if not _UNSIGNED.search(str(refusal)):
                        raise
            await self._sign(draft)
        except (PushRefused, GitHubError) as error:
            paths = await self._mirror.changed_paths(draft.parents[0], draft.tree)
            if error.transient or not any(path.startswith(holding.WORKFLOWS) for path in paths):
                raise
            raise PushRefused(
                f"{error}\n\n{_PERMISSION} Add it in the App's settings, have the installation's "
                "owner accept it, and retry."
            ) from None

    async def _needs_signature(self) -> bool:
        """A pull request with an unsigned commit cannot be merged into a branch that needs one."""
        state = self._context.run.state
        branches = {self.branch, Origin.of(state).pull_branch, state.created.base_branch}
        return await signing.is_required(self._repository, filter(None, branches))

    async def _push(self, draft: Draft) -> None:
        login = await self._repository.github.login()
        author = (login, f"{login}@users.noreply.github.com")
        commit = await self._mirror.commit(draft.tree, draft.parents, self._message, author)
        await draft.intend(commit)
        await self._mirror.push(self.remote, commit, self.branch)

    async def _sign(self, draft: Draft) -> None:
        repository, mirror = self._repository, self._mirror
        commit = await signing.commit(repository, mirror, draft.tree, draft.parents, self._message)
        await draft.intend(commit)
        await signing.move(repository, self.branch, commit, exists=draft.branch_exists)
        await mirror.fetch(self.remote, f"refs/heads/{self.branch}")
