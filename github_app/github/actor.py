"""What all actions of the `github` node work with."""

from engine.runtime.context import Context
from engine.runtime.signals import NodeFailed
from github_app.dialect import GitHubAction
from github_app.github.client import GitHub
from github_app.github.repository import Object, Repository, marker
from github_app.origin import Origin, conversation, own_pull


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


def made(thing: Object) -> Object:
    return {"number": thing["number"], "url": thing["html_url"]}
