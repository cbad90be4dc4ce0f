"""A workflow file as its author wrote it: each key checked on its own, nothing linked yet."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from engine.language.dialect import Dialect
from engine.language.discovery import Entry
from engine.language.document import Place
from engine.language.inputs import check_variables
from engine.language.model import Constant, InputSpec
from engine.language.problems import listed
from engine.language.references import NAME
from engine.language.report import Report
from engine.language.schema.nodes import HOST, KINDS, REFUSED_ON, TAKEN_BY, NodeSpec, ResumeSpec
from engine.language.schema.workflow import FORGIVEN, InputEntry, WorkflowSpec
from engine.language.validation import keys_of, validated


@dataclass(frozen=True, slots=True, eq=False)
class WrittenNode:
    spec: NodeSpec  # without the keys that are bad, or that its kind ignores
    place: Place
    kind: str | None  # None if it has no valid one
    bad: frozenset[str]  # keys whose errors are already reported
    body: "list[WrittenNode]"  # of a loop group


@dataclass(frozen=True, slots=True, eq=False)
class WrittenWorkflow:
    entry: Entry
    spec: WorkflowSpec
    place: Place
    nodes: list[WrittenNode]
    inputs: Mapping[str, InputSpec] | None


def read_workflow(entry: Entry, dialect: Dialect, report: Report) -> WrittenWorkflow | None:
    report.add([*entry.problems, *entry.document.problems])
    root = entry.document.root
    if not entry.document.readable:
        return None
    if root["steps"].value:
        fix = "Rename it to `nodes`, give each an `id`, and order them with `depends_on`."
        report.error(root["steps"], "`steps` is not supported", fix)
    spec, _ = validated(
        WorkflowSpec,
        root,
        report,
        what="a workflow",
        also=("steps",),
        forgiven=FORGIVEN.__contains__,
    )
    nodes = _nodes(root["nodes"], dialect, report)
    spec = spec or WorkflowSpec.model_construct(nodes=[])
    inputs = None if spec.inputs is None else _inputs(root["inputs"], report)
    return WrittenWorkflow(entry, spec, root, nodes, inputs)


def _inputs(place: Place, report: Report) -> dict[str, InputSpec]:
    inputs = {}
    for name, where in place.items().items():
        what = f"the input `{name}`"
        entry, bad = validated(InputEntry, where, report, what=what, forgiven=lambda key: True)
        if entry is None or bad:
            continue
        default = Constant(entry.default) if where.has("default") else None
        if not re.fullmatch(NAME, name):
            fix = "Use letters, digits, `_` and `-`, starting with a letter."
            report.warn(where, f"{what} has an unusable name; it is ignored", fix)
        elif entry.required and default:
            fix = "Remove `required` or `default`."
            report.warn(where, f"{what} is required and has a default; it is ignored", fix)
        else:
            inputs[name] = InputSpec(
                required=entry.required, default=default, description=entry.description
            )
    check_variables(inputs, place, report)
    return inputs


def _nodes(place: Place, dialect: Dialect, report: Report) -> list[WrittenNode]:
    if not isinstance(place.value, list):
        return []
    nodes = (_node(each, dialect, report) for each in place.items().values())
    return [node for node in nodes if node]


def _node(place: Place, dialect: Dialect, report: Report) -> WrittenNode | None:
    spec, bad = validated(NodeSpec, place, report, what="a node", also=dialect.kinds)
    body = _nodes(place["loop_group"]["nodes"], dialect, report) if place.has("loop_group") else []
    if spec is None:
        return None
    kind = _kind(spec, place, bad, dialect, report)
    if kind:
        spec = _without_misplaced(spec, place, kind, report)
    return WrittenNode(spec, place, kind, frozenset(bad), body)


def _kind(
    spec: NodeSpec, place: Place, bad: set[str], dialect: Dialect, report: Report
) -> str | None:
    known = (*KINDS, *dialect.kinds)
    kinds = [key for key in place.value if key in dialect.kinds or key in KINDS]
    kinds = [key for key in kinds if key in dialect.kinds or getattr(spec, key)]
    if len(kinds) > 1:
        message = f"the node `{spec.id}` has several kinds: {listed(kinds)}"
        report.error(place[kinds[1]], message, "Split it into one node for each.")
    elif not kinds and bad.isdisjoint(known):
        message = f"the node `{spec.id}` has nothing to do"
        report.error(place, message, f"Give it one of {listed(known)}.")
    return kinds[0] if len(kinds) == 1 else None


def _without_misplaced(spec: NodeSpec, place: Place, kind: str, report: Report) -> NodeSpec:
    family = kind if kind in KINDS else HOST
    if kind == "include" and place.has("mutates_checkout"):
        message = "`mutates_checkout` is not allowed on an include"
        report.error(place["mutates_checkout"], message, "Move it to the top of the file.")
    for key in place.value:
        if key not in TAKEN_BY or family in TAKEN_BY[key]:
            continue
        fix = f"Remove it. It is for {listed(each for each in TAKEN_BY[key] if each != HOST)}."
        resumes = key == "context" and isinstance(spec.context, ResumeSpec)
        if resumes or family in REFUSED_ON.get(key, ()):
            report.error(place[key], f"`{key}` is not allowed on a node of kind `{kind}`", fix)
        else:
            report.warn(place[key], f"`{key}` has no effect on a node of kind `{kind}`", fix)
        name = keys_of(NodeSpec)[key]
        spec = spec.model_copy(update={name: NodeSpec.model_fields[name].default})
    return spec
