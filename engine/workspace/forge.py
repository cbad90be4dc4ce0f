"""The service that hosts the repository, as far as a sandbox needs it."""

from collections.abc import Mapping
from typing import Protocol


class Forge(Protocol):
    @property
    def api_url(self) -> str: ...

    @property
    def clone_url(self) -> str: ...

    @property
    def repository(self) -> str:
        """`owner/name`."""

    async def token(self, permissions: Mapping[str, str]) -> str:
        """A token for this repository alone, with no more than these permissions."""

    def may_push(self, ref: str) -> bool:
        """Whether a run may create or move a ref such as `refs/heads/archon/issue-7`."""
