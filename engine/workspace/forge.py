"""The service that hosts the repository, as far as a sandbox needs it."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit


class Forge(Protocol):
    @property
    def api_url(self) -> str: ...

    @property
    def clone_url(self) -> str: ...

    @property
    def repository(self) -> str:
        """`owner/name`."""

    @property
    def narrows_tokens(self) -> bool:
        """Whether a token is for this repository alone, with only the permissions asked for."""

    async def token(self, permissions: Mapping[str, str]) -> str: ...

    def may_push(self, ref: str) -> bool:
        """Whether a run may create or move a ref such as `refs/heads/archon/issue-7`."""


class Names(NamedTuple):
    """What git and gh call the repository inside a sandbox."""

    host: str
    repository: str

    @classmethod
    def of(cls, forge: Forge | None) -> "Names":
        if forge is None:
            return cls("forge.invalid", "local/repository")
        host = urlsplit(forge.clone_url).hostname or ""
        # Clients skip the proxy for loopback, and gh wants a domain name.
        domain = re.fullmatch(r"[\w.-]+\.[a-z][\w-]*", host)
        return cls(host if domain else "github.com", forge.repository)

    @property
    def git_url(self) -> str:
        return f"http://{self.host}/{self.repository}.git"
