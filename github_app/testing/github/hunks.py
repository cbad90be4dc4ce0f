"""Where a review comment sits in a file's diff."""

import re

from github_app.testing.github.errors import invalid

_HEADER = re.compile(r"@@ -(?P<LEFT>\d+)\S* \+(?P<RIGHT>\d+)")
_SHOWN = {"LEFT": (" ", "-"), "RIGHT": (" ", "+")}


def locate(diff: str, line: int, side: str) -> tuple[int, str]:
    """The line's position below the first hunk header, and its hunk down to that line."""
    rows = diff[diff.find("\n@@") + 1 :].split("\n") if "\n@@" in diff else []
    start = number = 0
    for position, row in enumerate(rows):
        if header := _HEADER.match(row):
            start, number = position, int(header[side])
        elif row.startswith(_SHOWN[side]):
            if number == line:
                return position, "\n".join(rows[start : position + 1])
            number += 1
    raise invalid(f"Line {line} must be part of the diff")
