"""The default planner. It calls no model, and the same words always give the same plan."""

import re
from collections.abc import Mapping

from markdown_it import MarkdownIt

from engine.language.model import MANUAL_REVIEW, Workflow
from engine.plans.steps import Proposal

_TASK = re.compile(r"\[([ xX])\]\s+(\S.*)", re.DOTALL)


def propose(goal: str, issue: str, kinds: Mapping[str, Workflow]) -> list[Proposal]:
    """A step for each open task of the goal or else the issue; without any, for each keyword."""
    tasks = _tasks(goal) or _tasks(issue)
    proposals = [_for_task(text, kinds) for text, done in tasks if not done]
    if proposals or _tasks(goal) or (tasks and not goal.strip()):
        return proposals
    text = goal.strip() or issue.partition("\n")[0].partition(": ")[2]
    found = _mentioned(text, kinds)
    proposals = [_proposal(kind, text, f"The goal says `{word}`.", kinds) for kind, word in found]
    return proposals or [_unmatched(text or "Say what the goal is", kinds)]


def _tasks(markdown: str) -> list[tuple[str, bool]]:
    """The items of task lists, outside quotes and code, and whether each is ticked."""
    tokens = MarkdownIt("commonmark").disable("inline").parse(markdown)
    tasks, quoted = [], 0
    for index, token in enumerate(tokens):
        quoted += token.nesting if token.tag == "blockquote" else 0
        opens_item = token.type == "inline" and tokens[index - 2].type == "list_item_open"
        if opens_item and not quoted and (task := _TASK.fullmatch(token.content)):
            tasks.append((task[2], task[1] != " "))
    return tasks


def _for_task(text: str, kinds: Mapping[str, Workflow]) -> Proposal:
    label, colon, rest = text.partition(":")
    named = next((kind for kind in kinds if kind.lower() == label.strip("*`_ ").lower()), None)
    if colon and named and rest.strip("* "):
        return _proposal(named, rest.lstrip("* "), "The task names this kind.", kinds)
    if found := _mentioned(text, kinds):
        return _proposal(found[0][0], text, f"The task says `{found[0][1]}`.", kinds)
    return _unmatched(text, kinds)


def _mentioned(text: str, kinds: Mapping[str, Workflow]) -> list[tuple[str, str]]:
    """The kinds whose name or tags the text has, each with that word, in the text's order."""
    found = []
    for kind, workflow in kinds.items():
        words = [kind.replace("_", " ").replace("-", " "), kind, *filter(None, workflow.tags)]
        pattern = rf"(?<![\w-])(?:{'|'.join(map(re.escape, words))})(?:s|es|d|ed|ing)?(?![\w-])"
        if match := re.search(pattern, text, re.IGNORECASE):
            found.append((match.start(), kind, match[0]))
    return [(kind, word) for _, kind, word in sorted(found)]


def _proposal(kind: str, text: str, why: str, kinds: Mapping[str, Workflow]) -> Proposal:
    """The text becomes the kind's first required input, or else its first."""
    declared = kinds[kind].inputs or {}
    names = sorted(declared, key=lambda name: not declared[name].required)
    return Proposal(kind=kind, title=text, rationale=why, input=dict.fromkeys(names[:1], text))


def _unmatched(text: str, kinds: Mapping[str, Workflow]) -> Proposal:
    why = f"No keyword says which kind of step this is. The kinds are: {', '.join(kinds)}."
    return Proposal(kind=MANUAL_REVIEW, title=text, rationale=why)
