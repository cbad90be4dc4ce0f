"""The check runs that a run should have on GitHub right now."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from engine.runtime import halts
from engine.runtime.state import RunState
from github_app.reporting import text
from github_app.reporting.page import Page
from github_app.reporting.render import render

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


@dataclass(frozen=True, slots=True)
class WantedCheck:
    commit: str
    name: str
    conclusion: str | None  # None while in progress
    title: str
    summary: str
    buttons: tuple[str, ...] = ()  # each `VERB:NUMBER`

    @property
    def fields(self) -> dict[str, Any]:
        output = {"title": text.line(self.title), "summary": self.summary}
        if self.conclusion is None:
            return {"status": "in_progress", "output": output}
        actions = [_button(identifier) for identifier in self.buttons]
        ended = {"status": "completed", "conclusion": self.conclusion, "actions": actions}
        return ended | {"output": output}


def run_check_name(workflow: str) -> str:
    return text.line(f"archon / {workflow}")


def named_checks(state: RunState, page: Page) -> Iterator[WantedCheck]:
    """A verdict shows only on a commit that has the very tree that was checked."""
    for commit, tree in _commits(state, page).items():
        for check in page.run.checks:
            if check.tree == tree and check.verdict != "skipped":
                conclusion = "success" if check.verdict == "passed" else "failure"
                title = check.verdict.capitalize()
                summary = render("named_check", check=check)
                yield WantedCheck(commit, text.line(check.name), conclusion, title, summary)


def run_check(state: RunState, page: Page) -> WantedCheck | None:
    """The workflow's own check, on the newest commit. An issue has none until there is one."""
    commit = next(reversed(_commits(state, page)), None)
    if commit is None:
        return None
    conclusion = _CONCLUSIONS.get(state.status)
    if conclusion == "success" and page.run.outcome == "failed":
        conclusion = "failure"
    elif conclusion == "success" and page.overrides:
        conclusion = "neutral"
    workflow = page.run.workflow
    title, summary = f"{workflow} {page.headline}", render("run_check", page=page)
    buttons = _buttons(state) if conclusion else ()
    return WantedCheck(commit, run_check_name(workflow), conclusion, title, summary, buttons)


def superseded(commit: str, name: str) -> WantedCheck:
    return WantedCheck(
        commit, name, "cancelled", "Superseded", "The run went on to a newer commit."
    )


def _commits(state: RunState, page: Page) -> dict[str, str | None]:
    """The commits that people can see, with their trees, oldest first."""
    start = {state.base: state.base_tree} if state.base and page.origin.pull_branch else {}
    return start | {published.commit: published.tree for published in state.published}


def _buttons(state: RunState) -> tuple[str, ...]:
    """The number names the stop that a button belongs to, so that a late press does nothing."""
    number = state.wait.id if state.wait else state.seq
    return tuple(f"{verb}:{number}" for verb in halts.ways_out(state) if verb in _BUTTONS)[:3]


def _button(identifier: str) -> dict[str, str]:
    verb = identifier.partition(":")[0]
    return {"label": verb.capitalize(), "description": _BUTTONS[verb], "identifier": identifier}
