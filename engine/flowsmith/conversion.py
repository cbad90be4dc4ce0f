"""A flowsmith file as the text of a workflow, or everything that stands in the way."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from engine.flowsmith import routing, schema
from engine.flowsmith.steps import Converter
from engine.flowsmith.texts import Texts
from engine.language.catalog import Catalog, Dialect
from engine.language.document import Place
from engine.language.problems import Invalid, Problem, did_you_mean, listed
from engine.language.report import Report
from engine.language.sources import Sources
from engine.language.trees import Tree
from engine.language.yaml_reader import read_yaml

MOST_STEPS = 1_000


@dataclass(frozen=True, slots=True)
class Converted:
    name: str
    text: str
    warnings: list[Problem]


def convert(path: str, raw: bytes, repository: Tree, dialect: Dialect) -> Converted:
    """`repository` has the files that `brief_file` names. Raises `Invalid`."""
    document, report = read_yaml(path, raw), Report()
    report.add(document.problems)
    root = document.root
    head = schema.read(schema.Head, root, report, "a flow") if document.readable else None
    places = _step_places(root["steps"], report)
    if not places:
        raise Invalid(report.errors)
    texts = Texts(root["paths"], repository, report)
    if root.has("paths") and not root["paths"].has("OUT"):
        report.error(root["paths"], "`paths.OUT` is missing", "Name the folder for the outputs.")
    steps = dict(_steps(places, report))
    stops = routing.lay_out(places, report)
    goal, defaults = (head.flow.goal or head.goal, head.defaults) if head else ("", None)
    converter = Converter(steps, stops, goal or "", defaults or schema.Defaults(), texts, report)
    nodes = [converter.node(name) for name in stops if name in steps]
    if head is None or report.errors:
        raise Invalid(report.errors)
    text = _written(head, nodes, texts.verbatim)
    _validate(head.flow.id, text, dialect, root["flow"], places)
    return Converted(head.flow.id, text, report.warnings)


def _step_places(steps: Place, report: Report) -> dict[str, Place]:
    if not isinstance(steps.value, list):
        return {}
    if len(steps.value) > MOST_STEPS:
        report.error(steps, f"the flow has more than {MOST_STEPS:,} steps", "Split it.")
        return {}
    places: dict[str, Place] = {}
    for place in steps.items().values():
        name = place["id"].value
        if not isinstance(name, str):
            report.error(place, "a step needs an `id` that is text", "Add one.")
        elif places.setdefault(name, place) is not place:
            message = f"the id `{name}` is already used on line {places[name].span.line + 1}"
            report.error(place["id"], message, "Rename one of the two steps.")
    return places


def _steps(places: Mapping[str, Place], report: Report) -> Iterator[tuple[str, Any]]:
    for name, place in places.items():
        kind = str(place["type"].value)
        if kind not in schema.STEP_TYPES:
            message = f"the step `{name}` needs a `type`, one of {listed(schema.STEP_TYPES)}"
            report.error(place["type"], message, did_you_mean(kind, schema.STEP_TYPES, "Pick one."))
        elif step := schema.read(schema.STEP_TYPES[kind], place, report, "a step"):
            yield name, step


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    # The dumper quotes what YAML 1.1 would not read as text, and 1.2 has more numbers: `1e3`.
    style = "|" if "\n" in text else "'" if text[:1] in "+-.0123456789" else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _list(dumper: _Dumper, items: list[Any]) -> yaml.Node:
    short = all(isinstance(item, str) for item in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, short)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)


def _written(head: schema.Head, nodes: list[dict[str, Any]], verbatim: Mapping[str, str]) -> str:
    workflow: dict[str, Any] = {
        "name": head.flow.id,
        "description": head.flow.name or head.flow.id,
        "max_asks": head.defaults.max_asks,
    }
    if verbatim:
        about = "Text that would otherwise be read as a reference."
        workflow["inputs"] = {
            name: {"default": text, "description": about} for text, name in verbatim.items()
        }
    text = yaml.dump(
        workflow | {"nodes": nodes}, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=1000
    )
    return text.replace("\n  - id: ", "\n\n  - id: ").replace("\nnodes:\n\n", "\nnodes:\n")


def _validate(
    name: str, text: str, dialect: Dialect, about: Place, steps: Mapping[str, Place]
) -> None:
    """What the language refuses is reported at the step that it came from."""
    key, raw = "repo/.archon/workflows/imported.yaml", text.encode()
    try:
        Catalog(Sources({key: raw}), dialect).load(name)
    except Invalid as refusal:
        nodes = read_yaml(key, raw).root["nodes"].items().values()
        problems = []
        for problem in refusal.problems:
            above = [node["id"].value for node in nodes if node.span.line < problem.line]
            place = steps[above[-1]] if above else about
            problems.append(place.problem(f"as a workflow, {problem.message}", problem.fix))
        raise Invalid(problems) from None
