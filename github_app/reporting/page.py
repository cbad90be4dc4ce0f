"""A run's view, with the GitHub facts and the wording that every template shares."""

import heapq
import json
from contextlib import suppress
from dataclasses import dataclass

from engine.language.model import Graph
from engine.runtime.state import RunState
from engine.runtime.view import CheckView, NodeView, PartView, RunView, view
from engine.store.blobs import Blobs
from github_app.origin import Origin, own_pull
from github_app.reporting import diagram

NOTHING_TO_CHANGE = "nothing_to_change"  # the note of an `open_pr` that found no difference

_MAX_ROWS = 60
_MAX_REVIEWS = 10
_HALTS = {
    "stale_context": "is blocked: what it rests on has changed",
    "missing_source": "is blocked: what it rests on is missing",
    "manual_review": "is blocked: a step needs a person",
    "interrupted": "was interrupted",
    "unavailable": "is blocked: something that it needs is unavailable",
    "publish_refused": "is blocked: its work could not be published",
    "verification_failed": "is stuck: its work keeps being rejected",
    "bad_result": "is stuck: an agent gave no usable result, or keeps asking",
    "budget_exceeded": "has spent its budget",
}
_TRIGGERS = {
    "pull_request": "this pull request",
    "merge_queue": "the merge queue",
    "issues": "this issue",
    "ci_failure": "a failure in CI",
    "schedule": "its schedule",
}
_STATES = {
    "queued": "is queued",
    "running": "is running",
    "paused": "is waiting for a decision",
    "completed": "completed",
    "failed": "failed",
    "cancelled": "was cancelled",
}


@dataclass(frozen=True, slots=True)
class Page:
    run: RunView
    origin: Origin
    pull: int | None
    head_tree: str | None
    nothing_to_change: bool
    commit: str | None  # the newest that the run has begun on or published
    patch: str = ""  # the unpublished work, if it is short enough to show
    graph: Graph | None = None
    rejected: bool = False  # a gate's last word is no, although the workflow went on

    @classmethod
    def of(
        cls, state: RunState, blobs: Blobs, patch: str = "", graph: Graph | None = None
    ) -> "Page":
        unchanged = any(step.now.notes.get(NOTHING_TO_CHANGE) for step in state.steps.values())
        return cls(
            view(state, blobs),
            Origin.of(state),
            own_pull(state),
            state.head_tree,
            unchanged and not state.published and not state.has_unpublished_work,
            state.head,
            patch,
            graph,
            any(step.last_decision == "reject" for step in state.steps.values()),
        )

    @property
    def headline(self) -> str:
        """Follows the workflow's name."""
        if self.run.wait and self.run.wait.code:
            return _HALTS[self.run.wait.code]
        if "answer" in self.run.ways_out:
            return "has a question"
        if self.run.status == "completed" and self.overrides:
            return "completed with an override"
        if self.run.status == "completed" and self.rejected:
            return "completed after a rejection"
        if self.run.outcome == "failed":
            return "completed: it did not pass"
        if self.run.status == "completed" and self.nothing_to_change:
            return "completed: nothing to change"
        return _STATES[self.run.status]

    @property
    def result(self) -> str:
        """Of a result that is a JSON object, people get its `summary` if it has one."""
        result = self.run.result or ""
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            return str(json.loads(result)["summary"])
        return result

    @property
    def starter(self) -> str:
        """Follows the words "started by"."""
        return _TRIGGERS[self.origin.trigger] if self.origin.trigger else self.run.requested_by

    @property
    def diagram(self) -> str:
        states = {node.path: node.status for node in self.run.nodes}
        return diagram.progress(self.graph, states) if self.graph else ""

    @property
    def overrides(self) -> list[NodeView]:
        return [node for node in self.run.nodes if node.status == "overridden"]

    @property
    def rows(self) -> list[NodeView]:
        """The nodes to list. In a long run, those that need attention come first."""
        nodes = self.run.nodes
        if len(nodes) <= _MAX_ROWS:
            return nodes
        quiet = ("completed", "skipped", "pending")
        ranked = sorted(nodes, key=lambda node: (node.status in quiet, node.depth))
        shown = {node.path for node in ranked[:_MAX_ROWS]}
        return [node for node in nodes if node.path in shown]

    @property
    def tree(self) -> str | None:
        """The files on show: the published ones if there are any."""
        return self.head_tree if self.run.commit else self.run.tree

    @property
    def parts(self) -> list[tuple[str, PartView]]:
        """Rounds and rows by name, the costliest if there are many."""
        parts = [
            (f"{node.path}, {label} {part.name}", part)
            for node in self.run.nodes
            for label, listed in (("round", node.rounds), ("row", node.rows))
            for part in listed
            if label == "row" or len(listed) > 1
        ]
        if len(parts) > _MAX_ROWS:
            return heapq.nlargest(_MAX_ROWS, parts, lambda p: (p[1].cost.usd, p[1].seconds))
        return parts

    @property
    def reviewed(self) -> list[NodeView]:
        return [node for node in self.run.nodes if node.review][:_MAX_REVIEWS]

    @property
    def verdicts(self) -> dict[str, CheckView | None]:
        """Each named check, with its result for the tree on show; None if it has none for it."""
        verdicts: dict[str, CheckView | None] = dict.fromkeys(c.name for c in self.run.checks)
        return verdicts | {
            check.name: check for check in self.run.checks if check.tree == self.tree
        }
