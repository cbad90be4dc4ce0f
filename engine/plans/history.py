"""What a node's earlier plans did, when changed evidence has it plan again."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence

from engine.runtime.context import Context
from engine.runtime.events import PlannedStep
from engine.runtime.state import STEP_KEYS

_KNOWN = "known_steps"
_DONE_BEFORE = "done_before"


def enter(context: Context, steps: Sequence[PlannedStep]) -> None:
    """Give each step its key. A different task never gets an earlier one's key.

    Actions on GitHub go by that key, so otherwise it would overwrite what the earlier task made.
    """
    known: dict[str, list[str]] = dict(context.step.notes.get(_KNOWN, {}))
    ended = {key: context.run.state.step(_path(context, key)).ended for key, _ in known.values()}
    done = {
        key: title
        for key, title in known.values()
        if (end := ended[key]) and end.status == "completed"
    }
    keys, seen = [], Counter[str]()
    for step in steps:
        task = json.dumps([step.kind, step.input or step.title], sort_keys=True)
        seen[task] += 1
        digest = hashlib.sha256(f"{seen[task]}{task}".encode()).hexdigest()[:16]
        keys.append(known.setdefault(digest, [str(len(known) + 1), step.title])[0])
    context.note(_KNOWN, dict(known), lasting=True)
    context.note(STEP_KEYS, keys)
    context.note(_DONE_BEFORE, done)


def ran_before(context: Context, key: str) -> bool:
    return key in context.step.now.notes[_DONE_BEFORE]


def dropped(context: Context) -> str:
    """A sentence on the steps that ran and that the new plan does not have, if there are any."""
    notes = context.step.now.notes
    titles = [title for key, title in notes[_DONE_BEFORE].items() if key not in notes[STEP_KEYS]]
    listed = "".join(f"\n- Done: {title}" for title in titles)
    return listed and f"These steps of an earlier plan have run, and what they did stays:\n{listed}"


def _path(context: Context, key: str) -> str:
    return f"{context.step.path}[{key}]"
