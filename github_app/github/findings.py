"""Reviewers' findings, held to the diff: one counts only if the code that it quotes is there."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from github_app.github.diffs import Diff, FileDiff, Line
from github_app.reporting import text

SEVERITIES = ("high", "mid", "low")
_SUGGESTION_LIMIT = 8_000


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
        file = diff.files.get(finding.path.removeprefix("./"))
        if file and (spot := _locate(finding, file)):
            placed.setdefault(spot, {}).setdefault(finding.problem, finding)
        else:
            unfounded.append(finding)
    return [Remark(spot, list(found.values())) for spot, found in placed.items()], unfounded


def _locate(finding: Finding, file: FileDiff) -> Spot | None:
    """Models miscount lines, so the quote decides, and the number only chooses among matches."""
    return min(
        _matches(_stripped(finding.quote), file),
        key=lambda spot: (abs(spot.lines[0].number - finding.line), spot.side == "LEFT"),
        default=None,
    )


def _matches(quote: list[str], file: FileDiff) -> Iterator[Spot]:
    if not any(quote):
        return
    lines = list(file.lines())
    sides: dict[Literal["LEFT", "RIGHT"], list[Line]] = {
        "RIGHT": [line for line in lines if line.sign != "-"],
        "LEFT": [line if line.sign == "-" else line._replace(sign="@") for line in lines],
    }
    for side, rows in sides.items():
        for start in range(len(rows) - len(quote) + 1):
            if all(_holds(rows[start + n], wanted) for n, wanted in enumerate(quote)):
                yield Spot(file.path, side, tuple(rows[start : start + len(quote)]))


def _holds(line: Line, quoted: str) -> bool:
    return line.sign != "@" and quoted in line.text


def _rows(code: str) -> list[str]:
    return code.replace("\r\n", "\n").strip("\n").split("\n")


def _stripped(code: str) -> list[str]:
    return [row.strip() for row in _rows(code)]
