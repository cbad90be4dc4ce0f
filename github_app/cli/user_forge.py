"""GitHub as a run from the command line reaches it: through the proxy, with the user's token."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from github_app.cli.project import Project
from github_app.settings import Settings

_REMOTE = re.compile(
    r"(?:[a-z+]+://)?(?:[^@/]+@)?(?P<host>[^:/]+)(?::\d+(?=/))?[:/]"
    r"(?P<repository>[\w.-]+/[\w.-]+?)(?:\.git)?/?"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class UserForge:
    api_url: str
    clone_url: str
    repository: str
    secret: str = field(repr=False)
    narrows_tokens: bool = False

    @classmethod
    def of(cls, project: Project, settings: Settings) -> "UserForge | None":
        """None without a token, or if `origin` is not on the GitHub that the token is for."""
        if settings.user_token is None:
            return None
        remote = _REMOTE.fullmatch(project.git("config", "--get", "remote.origin.url") or "")
        api = urlsplit(settings.github_api_url)
        if not remote or remote["host"].lower() != (api.hostname or "").removeprefix("api."):
            return None
        return cls(
            api_url=settings.github_api_url,
            clone_url=f"{api.scheme}://{api.netloc.removeprefix('api.')}/{remote['repository']}.git",
            repository=remote["repository"],
            secret=settings.user_token.get_secret_value(),
        )

    async def token(self, permissions: Mapping[str, str]) -> str:
        return self.secret

    def may_push(self, ref: str) -> bool:
        return ref.startswith("refs/heads/archon/")
