"""What a process may reach beyond its worktree."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True, kw_only=True)
class Rights:
    network: Literal["none", "public"] | tuple[str, ...] = "none"
    # Sorted pairs such as ("issues", "write"). ("contents", "write") allows `git push`.
    permissions: tuple[tuple[str, str], ...] = ()
