"""Matching paths against patterns with `*`, `?`, `[a-z]`, `**` and `{a,b}`."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from engine.agents.tools.tool import ToolFailed

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MOST_ALTERNATIVES = 100


def matching(paths: Iterable[str], pattern: str) -> list[str]:
    patterns = [text.removeprefix("./").split("/") for text in _alternatives(pattern)]
    return [path for path in paths if any(_matches(path.split("/"), parts) for parts in patterns)]


def _alternatives(pattern: str) -> list[str]:
    done, waiting = [], [pattern]
    while waiting:
        text = waiting.pop()
        if found := _BRACES.search(text):
            before, after = text[: found.start()], text[found.end() :]
            waiting += [before + choice + after for choice in found[1].split(",")]
        else:
            done.append(text)
        if len(done) + len(waiting) > _MOST_ALTERNATIVES:
            raise ToolFailed(f"The pattern has over {_MOST_ALTERNATIVES} alternatives.")
    return done


def _matches(names: list[str], parts: list[str]) -> bool:
    reached = {0}  # how many of the names the parts so far can have used up
    for part in parts:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(names) and fnmatchcase(names[n], part)}
        if not reached:
            return False
    return len(names) in reached
