"""The check runs that a run should have on GitHub right now."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from engine.checks.reports import LOG_END
from engine.language.model import Graph
from engine.runtime import halts
from engine.runtime.events import Annotation
from engine.runtime.scope import segment
from engine.runtime.state import RunState
from engine.runtime.view import CheckView
from engine.store.blobs import Blobs
from engine.store.runs import ACTIVE
from github_app.reporting import text
from github_app.reporting.page import Page
from github_app.reporting.render import render

ANNOTATIONS = "annotations"  # the note in which a node leaves some for the run's check, by tree
_TITLES = {"passed": "Passed", "failed": "Failed"}

# `neutral` and `skipped` satisfy a required check, so nothing unfinished may end as either.
_CONCLUSIONS = {
    "completed": "success",
    "failed": "failure",
    "cancelled": "cancelled",
    "paused": "action_required",
    "blocked": "action_required",
    "seized": "action_required",
}
_BUTTONS = {
    "approve": "Approve this commit and go on",
    "reject": "Reject this commit",
    "retry": "Try again from where the run stopped",
    "accept": "Go on, on your word",
    "cancel": "End the run and keep its work",
}
LEVELS = {"high": "failure", "mid": "warning", "low": "notice"}
_SUPERSEDED = ("cancelled", "Superseded", "The run went on to a newer commit.")


@dataclass(frozen=True, slots=True)
class WantedCheck:
    commit: str
    name: str
    state: str  # `queued`, `in_progress` or a conclusion
    title: str
    summary: str
    buttons: tuple[str, ...] = ()  # each `VERB:NUMBER`
    annotations: tuple[Annotation, ...] = ()
    yields: bool = False  # it passes, but may not hide what another workflow has found

    @property
    def conclusion(self) -> str | None:
        return None if self.state in ("queued", "in_progress") else self.state

    @property
    def key(self) -> str:
        return f"{self.commit} {self.name}"

    @property
    def output(self) -> dict[str, Any]:
        return {"title": text.line(self.title), "summary": self.summary}

    @property
    def fields(self) -> dict[str, Any]:
        if self.conclusion is None:
            return {"status": self.state, "output": self.output}
        ended = {"status": "completed", "conclusion": self.conclusion, "output": self.output}
        return ended | {"actions": [_button(identifier) for identifier in self.buttons]}


def run_check_name(workflow: str) -> str:
    return text.line(f"archon / {workflow}")


def run_check(state: RunState, page: Page) -> WantedCheck | None:
    """The workflow's own check, on the newest commit. An issue has none until there is one."""
    commits = _commits(state, page)
    if not commits:
        return None
    commit, tree = commits.popitem()
    name, title = run_check_name(page.run.workflow), f"{page.run.workflow} {page.headline}"
    summary = render("run_check", page=page)
    if state.status in ACTIVE:
        begun = state.status == "running" or state.resumed_seq
        return WantedCheck(commit, name, "in_progress" if begun else "queued", title, summary)
    conclusion = _CONCLUSIONS[state.status]
    if conclusion == "success" and not _completed_cleanly(page):
        conclusion = "failure"
    findings = tuple(_findings(state, tree))
    return WantedCheck(commit, name, conclusion, title, summary, _buttons(state), findings)


def named_checks(state: RunState, page: Page, blobs: Blobs) -> Iterator[WantedCheck]:
    """A verdict shows only on a commit that has the very tree that was checked."""
    # An agent may have mended ignored files, which someone else's commit does not have.
    wrote = any(step.now.writes for step in state.steps.values())
    ours = {published.commit for published in state.published if published.parents}
    for commit, tree in _commits(state, page).items():
        for check in page.run.checks:
            if check.tree == tree and check.verdict != "skipped":
                conclusion = "success" if check.verdict == "passed" else "failure"
                yield WantedCheck(
                    commit,
                    text.line(check.name),
                    conclusion,
                    _TITLES[check.verdict],
                    render("named_check", check=check, end=check.log[-LOG_END:]),
                    annotations=_annotations(state, check, blobs),
                    yields=conclusion == "success" and wrote and commit not in ours,
                )


def promised_checks(state: RunState, page: Page) -> Iterator[WantedCheck]:
    """Stand-ins for the promised checks that have no verdict on a commit."""
    commits = _commits(state, page)
    judged = {(check.name, check.tree) for check in page.run.checks if check.verdict != "skipped"}
    for commit, tree in commits.items():
        for name in page.origin.promised_checks:
            if (name, tree) not in judged:
                is_newest = commit == next(reversed(commits))
                told = _without_verdict(state, page, name) if is_newest else _SUPERSEDED
                yield WantedCheck(commit, text.line(name), *told, yields=told[0] == "skipped")


def superseded(commit: str, name: str) -> WantedCheck:
    return WantedCheck(commit, name, *_SUPERSEDED)


def _without_verdict(state: RunState, page: Page, name: str) -> tuple[str, str, str]:
    workflow = text.code(page.run.workflow)
    if state.status in ACTIVE:
        return "in_progress", "No result yet", f"{workflow} is at work again."
    if _completed_cleanly(page) and _was_skipped(state, page, name):
        return "skipped", "Skipped", f"{workflow} completed, and this check did not apply."
    conclusion = "failure" if state.status == "completed" else _CONCLUSIONS[state.status]
    own = text.code(run_check_name(page.run.workflow))
    summary = f"This check has no result for this commit: {workflow} {page.headline}. See {own}."
    if any(check.name == name for check in page.run.checks) and state.has_unpublished_work:
        summary += (
            "\n\nIt ran, but on files that earlier steps had changed. If those are only a build's "
            "output, list them in `.gitignore` or make them in `setup`."
        )
    return conclusion, "Not run", summary


def _completed_cleanly(page: Page) -> bool:
    flawed = page.run.outcome == "failed" or page.overrides or page.rejected
    return page.run.status == "completed" and not flawed


def _was_skipped(state: RunState, page: Page, name: str) -> bool:
    """Whether the gate's `when` was false, or the node that has the check was passed over."""
    if verdicts := [check.verdict for check in state.checks if check.name == name]:
        return verdicts[-1] == "skipped"
    for top in page.graph.nodes.values() if page.graph else ():
        for node in Graph.of(top).walk():
            if any(c and c.name == name for c in (node.check, *(g.check for g in node.gates))):
                path = segment(top.id)
                steps = [step for step in (state.steps.get(path), *state.inside(path)) if step]
                statuses = {step.status for step in steps}
                return "skipped" in statuses and not statuses & {"failed", "cancelled"}
    return False


def _annotations(state: RunState, check: CheckView, blobs: Blobs) -> tuple[Annotation, ...]:
    key = (check.name, check.tree, check.path)
    event = next(c for c in reversed(state.checks) if (c.name, c.tree, c.address.path) == key)
    return tuple(map(Annotation.model_validate_json, blobs.read(event.annotations).splitlines()))


def _findings(state: RunState, tree: str | None) -> Iterator[Annotation]:
    for step in state.steps.values():
        yield from map(Annotation.model_validate, step.now.notes.get(ANNOTATIONS, {}).get(tree, ()))
        for finding in step.review.findings if step.review and step.review.tree == tree else ():
            if finding.place:
                path, line = finding.place
                yield Annotation(
                    path=path,
                    line=line,
                    end_line=line,
                    level=LEVELS[finding.severity],
                    title=finding.id,
                    message=f"{finding.evidence}\n\n{finding.fix}".strip(),
                )


def _commits(state: RunState, page: Page) -> dict[str, str | None]:
    """The commits that people can see, with their trees, oldest first."""
    on_show = page.origin.pull_branch or page.origin.trigger == "merge_queue"
    # Once the run has pushed, its base may be a commit of the base branch that it merged in.
    first = state.created if state.published else state
    start = {first.base: first.base_tree} if first.base and on_show else {}
    return start | {published.commit: published.tree for published in state.published}


def _buttons(state: RunState) -> tuple[str, ...]:
    """The number names the stop that a button belongs to, so that a late press does nothing."""
    number = state.wait.id if state.wait else state.seq
    return tuple(f"{verb}:{number}" for verb in halts.ways_out(state) if verb in _BUTTONS)[:3]


def _button(identifier: str) -> dict[str, str]:
    verb = identifier.partition(":")[0]
    return {"label": verb.capitalize(), "description": _BUTTONS[verb], "identifier": identifier}
