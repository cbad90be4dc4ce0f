"""What all actions of the `github` node work with."""

from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from engine.runtime.context import Context
from engine.runtime.signals import Cancelled, NodeFailed
from github_app.dialect import GitHubAction
from github_app.github.client import GitHub
from github_app.github.repository import Object, Repository, marker
from github_app.origin import Origin, conversation, own_pull
from github_app.reporting import text

T = TypeVar("T")


class Actor:
    def __init__(self, github: GitHub, context: Context, wanted: GitHubAction) -> None:
        self._context = context
        self._state = context.run.state
        self._wanted = wanted
        self._origin = Origin.of(self._state)
        self._repository = Repository(github, self._origin.repository)
        self._remote = self._repository.remote(fresh=True)
        self._mark = marker(self._state.id, "node", context.step.path)

    def _pull_number(self) -> int:
        if own_pull(self._state) or self._origin.pull_branch:
            return conversation(self._state)
        raise NodeFailed(f"`{self._wanted.action}` needs a pull request. Put `open_pr` before it.")

    def _pull_to_read(self) -> int:
        """Asked in the wrong place, the run ends here, since no retry could help."""
        if own_pull(self._state) or self._origin.pull_branch:
            return conversation(self._state)
        name = self._state.created.workflow
        raise Cancelled(
            f"`{name}` works on a pull request, and this is not one. "
            f"Comment `/archon {name}` on a pull request."
        )

    async def _base_tip(self) -> tuple[str, str]:
        """The branch that the pull request is to be merged into, and its newest commit."""
        branch = (await self._repository.pull(self._pull_to_read()))["base"]["ref"]
        tip = await self._context.run.mirror.fetch(self._remote, f"refs/heads/{branch}")
        if tip is None:
            raise NodeFailed(f"The pull request's base branch `{branch}` no longer exists.")
        return branch, tip

    def _body(self) -> str:
        if not self._wanted.body.strip():
            raise NodeFailed("The `body` is empty.")
        return text.prose(self._wanted.body, 60_000)

    def _parsed(self, key: str, shape: type[T]) -> T:
        """A setting that holds JSON."""
        try:
            return TypeAdapter(shape).validate_json(getattr(self._wanted, key))
        except ValidationError as failure:
            error = failure.errors(include_url=False)[0]
            place = "/".join(map(str, error["loc"]))
            raise NodeFailed(f"`{key}` cannot be used, at /{place}: {error['msg']}.") from None


def made(thing: Object) -> Object:
    return {"number": thing["number"], "url": thing["html_url"]}
