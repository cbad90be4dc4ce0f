"""Applying lists of allowed and denied tools."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from engine.agents.contract import AgentError
from engine.agents.tools.tool import Tool, other_names


def select(
    tools: Iterable[Tool], allowed: Sequence[str] | None, denied: Sequence[str]
) -> list[Tool]:
    for name in (*(allowed or ()), *denied):
        if "(" in name:
            raise AgentError(
                f"The tool rule '{name}' cannot be enforced: a tool is allowed or denied as a "
                f"whole. Write '{name.partition('(')[0]}', and limit what the node can reach with "
                "`network` and `permissions`.",
                "fatal",
            )
    return [
        tool
        for tool in tools
        if (allowed is None or is_named(tool.name, allowed)) and not is_named(tool.name, denied)
    ]


def is_named(tool: str, patterns: Sequence[str]) -> bool:
    names = [name.lower() for name in (tool, *other_names(tool))]
    return any(fnmatchcase(name, pattern.strip().lower()) for name in names for pattern in patterns)
