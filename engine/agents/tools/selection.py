"""Applying lists of allowed and denied tools."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from engine.agents.tools.tool import Tool, other_names


def select(
    tools: Iterable[Tool], allowed: Sequence[str] | None, denied: Sequence[str]
) -> list[Tool]:
    """A rule such as `Bash(git:*)` cannot be enforced: it allows nothing, and denies all Bash."""
    denied = [name.partition("(")[0] for name in denied]
    return [
        tool
        for tool in tools
        if (allowed is None or is_named(tool.name, allowed)) and not is_named(tool.name, denied)
    ]


def is_named(tool: str, patterns: Sequence[str]) -> bool:
    names = [name.lower() for name in (tool, *other_names(tool))]
    return any(fnmatchcase(name, pattern.strip().lower()) for name in names for pattern in patterns)
