"""The actions that read a pull request's diff and review it. The App only ever comments."""

import asyncio
import hashlib

from pydantic import BaseModel

from github_app.github import diffs, findings
from github_app.github.actor import Actor
from github_app.github.client import GitHubError
from github_app.github.findings import SEVERITIES, Finding, Remark
from github_app.github.repository import Object, marker
from github_app.reporting import checks, text

_MOST_INLINE = 30
_MOST_LISTED = 20
_NEXT = "`/archon address` works through the inline comments."


class _Report(BaseModel):
    """One reviewer's output, as a row of `for_each` gives it."""

    findings: list[Finding]


class Reviewer(Actor):
    async def read_diff(self) -> Object:
        diff = await self._diff()
        shown, missing = diff.text, [*diff.left_out, *diff.binary]
        if missing:
            listing = f"{self._context.scope.frame.artifacts}/left-out-of-diff.txt"
            sandbox = await self._context.sandbox()
            await sandbox.write(listing, "".join(f"{path}\n" for path in missing).encode())
            shown += f"\n\n({_left_out(diff)} They are listed in {listing}.)"
        return {"count": len(diff.files), "left_out": len(missing), "text": shown}

    async def review(self) -> Object:
        """A review is of one commit, so a new commit gets a new review."""
        number, state = self._pull_number(), self._state
        mark = marker(state.id, "node", self._context.step.path, state.head)
        if not self._wanted.findings:
            found = await self._repository.review_once(number, mark, self._body())
            return {"url": found["html_url"]}
        diff = await self._diff()
        remarks, unfounded = await asyncio.to_thread(findings.check, self._findings(), diff)
        known = await self._commented_on(number)
        # GitHub has no lines to comment on in a file that it takes for binary.
        in_text = (remark for remark in remarks if not diff.files[remark.spot.path].binary)
        news = [remark for remark in in_text if _mark(remark).strip() not in known]
        passed = not diff.unseen and all(remark.severity != "high" for remark in remarks)
        verdict = _verdict(remarks, unfounded, diff)

        async def post(inline: list[Remark]) -> Object:
            parts = [
                verdict,
                text.prose(self._wanted.body, 20_000),
                _listed("Not shown inline:", [_entry(r) for r in remarks if r not in inline]),
                _coverage(diff),
                _set_aside(unfounded),
                _NEXT if inline and not self._origin.fork else "",
            ]
            body, comments = "\n\n".join(filter(None, parts)), list(map(_comment, inline))
            return await self._repository.review_once(
                number, mark, body, commit_id=state.head, comments=comments
            )

        try:
            found = await post(news[:_MOST_INLINE])
        except GitHubError as error:
            if error.status != 422 or not news:
                raise
            found = await post([])  # GitHub's own diff is cut short, or differs from git's
        placed = [_annotation(remark) for remark in remarks if remark.spot.side == "RIGHT"]
        self._context.note(checks.ANNOTATIONS, {state.head_tree or "": list(placed)})
        return {"passed": passed, "summary": verdict, "url": found["html_url"]}

    async def _diff(self) -> diffs.Diff:
        _, tip = await self._base_tip()
        assert self._state.head
        return await diffs.read(self._context.run.mirror, tip, self._state.head)

    def _findings(self) -> list[Finding]:
        given = self._parsed("findings", list[Finding | _Report])
        lists = (each.findings if isinstance(each, _Report) else [each] for each in given)
        return [finding for listed in lists for finding in listed]

    async def _commented_on(self, number: int) -> set[str]:
        """The markers of the App's inline comments, so that a push does not bring them again."""
        login = await self._repository.github.login()
        return {
            comment["body"].partition("\n")[0].strip()
            async for comment in self._repository.review_comments(number)
            if (comment["user"] or {}).get("login") == login and comment.get("line")
        }


def _mark(remark: Remark) -> str:
    spot = remark.spot
    said = f"{spot.path}\0{spot.side}\0{spot.code}\0{remark.severity}"
    return marker("finding", hashlib.sha256(said.encode()).hexdigest()[:16])


def _comment(remark: Remark) -> Object:
    spot = remark.spot
    parts = [
        f"**{finding.severity.capitalize()} severity.**\n{text.prose(finding.problem, 4000)}"
        for finding in remark.findings[:5]
    ]
    if suggestion := remark.suggestion:
        parts.append(text.block(suggestion, language="suggestion"))
    first, last = spot.lines[0].number, spot.lines[-1].number
    start = {"start_line": first, "start_side": spot.side} if first != last else {}
    body = _mark(remark) + "\n\n".join(parts)
    return {"path": spot.path, **start, "line": last, "side": spot.side, "body": body}


def _annotation(remark: Remark) -> Object:
    spot = remark.spot
    return {
        "path": spot.path,
        "line": spot.lines[0].number,
        "end_line": spot.lines[-1].number,
        "level": checks.LEVELS[remark.severity],
        "title": f"{remark.severity.capitalize()} severity",
        "message": text.cut(remark.findings[0].problem, 4000),
    }


def _verdict(remarks: list[Remark], unfounded: list[Finding], diff: diffs.Diff) -> str:
    counts = {name: sum(remark.severity == name for remark in remarks) for name in SEVERITIES}
    tally = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    told = [f"Findings by severity: {tally}."] if tally else []
    if unfounded:
        told.append(f"Findings set aside: {len(unfounded)}.")
    found = " ".join(told) or "There are no findings."
    if counts["high"]:
        return f"❌ **Changes are needed.** {found}"
    if diff.unseen:
        return "❌ **Not reviewed.** The reviewers could not be shown any line of this change."
    headline = "No finding of high severity holds" if told else "Nothing of high severity was found"
    return f"✅ **{headline}.** {found} This is not an approval."


def _left_out(diff: diffs.Diff) -> str:
    reasons = {"for lack of room, in whole or in part": diff.left_out, "as binary": diff.binary}
    return " ".join(
        f"Left out {reason}: {len(paths):,} of {len(diff.files):,} changed files."
        for reason, paths in reasons.items()
        if paths
    )


def _coverage(diff: diffs.Diff) -> str:
    if not (missing := [*diff.left_out, *diff.binary]):
        return ""
    paths = _listed("", [text.code(path) for path in missing])
    return f"⚠️ **The reviewers were not shown the whole diff.** {_left_out(diff)}\n\n" + _folded(
        "Files left out", paths
    )


def _set_aside(unfounded: list[Finding]) -> str:
    entries = [_sentence(finding, finding.line) for finding in unfounded]
    title = f"Not counted, because the quoted code is not in the diff: {len(entries)}"
    return _folded(title, _listed("", entries)) if entries else ""


def _entry(remark: Remark) -> str:
    return _sentence(remark.findings[0], remark.spot.lines[0].number)


def _sentence(finding: Finding, line: int) -> str:
    place = text.code(f"{finding.path}:{line}")
    return f"{place} ({finding.severity}): {text.line(finding.problem, 300)}"


def _listed(title: str, entries: list[str]) -> str:
    rest = len(entries) - _MOST_LISTED
    shown = [*entries[:_MOST_LISTED], *([f"and {rest:,} more"] if rest > 0 else [])]
    return "\n- ".join([title, *shown]).strip() if entries else ""


def _folded(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{content}\n\n</details>"
