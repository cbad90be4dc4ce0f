"""Reviewers' findings, held to the diff: one counts only if the code that it quotes is there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from github_app.github.diffs import Diff, FileDiff, Line
from github_app.reporting import text

SEVERITIES = ("high", "mid", "low")
_SUGGESTION_LIMIT = 8_000
_MARGIN = re.compile(r"^(?:\d+(?:[:|→\s]|$))?\s*[+-]?\s*")  # a line's number and sign


class Finding(BaseModel, frozen=True):
    path: str
    line: int
    quote: str
    severity: Literal["high", "mid", "low"]
    problem: str
    suggestion: str = ""


@dataclass(frozen=True, slots=True)
class Spot:
    path: str
    side: Literal["LEFT", "RIGHT"]
    lines: tuple[Line, ...]

    @property
    def code(self) -> str:
        return "\n".join(line.text for line in self.lines)


@dataclass(frozen=True, slots=True)
class Remark:
    """All that was found on the same lines, gravest first."""

    spot: Spot
    findings: list[Finding]

    @property
    def severity(self) -> str:
        return self.findings[0].severity

    @property
    def suggestion(self) -> str | None:
        """One click replaces whole lines with it, so it is offered exactly or not at all."""
        code = self.spot.code
        for finding in self.findings if self.spot.side == "RIGHT" else ():
            new = "\n".join(_rows(finding.suggestion))
            whole = _stripped(finding.quote) == _stripped(code)
            if whole and new not in ("", code) and text.plain(new, _SUGGESTION_LIMIT) == new:
                return new
        return None


def check(findings: list[Finding], diff: Diff) -> tuple[list[Remark], list[Finding]]:
    """The remarks, gravest first, and the findings that the diff does not bear out."""
    placed: dict[Spot, dict[str, Finding]] = {}
    unfounded = []
    for finding in sorted(findings, key=lambda each: SEVERITIES.index(each.severity)):
        spots = (_locate(finding, file) for file in _named(finding.path, diff))
        if spot := next(filter(None, spots), None):
            placed.setdefault(spot, {}).setdefault(finding.problem, finding)
        else:
            unfounded.append(finding)
    return [Remark(spot, list(found.values())) for spot, found in placed.items()], unfounded


def _named(path: str, diff: Diff) -> list[FileDiff]:
    """The files that `path` can mean, the likeliest first."""
    names = [path, re.sub(r"^[.ab]/", "", path)]
    if path.startswith("/"):
        names += [path[slash.end() :] for slash in re.finditer("/", path[:4096])]
    return [diff.files[name] for name in dict.fromkeys(names) if name in diff.files]


def _locate(finding: Finding, file: FileDiff) -> Spot | None:
    """Models miscount lines, so the quote decides, and the number only chooses among matches."""
    quote = _stripped(finding.quote)
    bare = [_MARGIN.sub("", row) for row in quote]
    return min(
        list(_matches(quote, file)) or _matches(bare, file),
        key=lambda spot: (abs(spot.lines[0].number - finding.line), spot.side == "LEFT"),
        default=None,
    )


def _matches(quote: list[str], file: FileDiff) -> Iterator[Spot]:
    """In the new file, in the old one, and in the diff as it was shown."""
    if not any(quote):
        return
    lines = list(file.lines())
    for without in ("-", "+", None):
        rows = [line for line in lines if line.sign != without]
        for start in range(len(rows) - len(quote) + 1):
            if all(_holds(rows[start + n], wanted) for n, wanted in enumerate(quote)):
                yield _spot(file.path, rows[start : start + len(quote)])


def _spot(path: str, quoted: list[Line]) -> Spot:
    """A comment sits on adjacent lines of one side."""
    signs = {line.sign for line in quoted}
    removed = "-" in signs and "+" not in signs
    lines = [line for line in quoted if (line.sign == "-") == removed]
    adjacent = (line for n, line in enumerate(lines) if line.number == lines[0].number + n)
    return Spot(path, "LEFT" if removed else "RIGHT", tuple(adjacent))


def _holds(line: Line, quoted: str) -> bool:
    return line.sign != "@" and quoted in line.text


def _rows(code: str) -> list[str]:
    return code.replace("\r\n", "\n").strip("\n").split("\n")


def _stripped(code: str) -> list[str]:
    return [row.strip() for row in _rows(code)]
