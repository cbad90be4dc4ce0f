"""A workflow's graph as a Mermaid flowchart."""

import re
from collections.abc import Iterator, Mapping
from itertools import count

from engine.language.model import Approval, Graph, Judge, Loop, Node
from engine.runtime.scope import segment

# A larger graph cannot be read at the width of a comment.
_MAX_NODES, _MAX_EDGES = 30, 60
_MAX_LAYERS_ACROSS = 8
# Fill and border. The text is dark on all, so they suit GitHub's light and dark themes.
_COLOURS = {
    "pending": ("#ffffff", "#8c959f"),
    "running": ("#b6e3ff", "#0969da"),
    "waiting": ("#fae17d", "#9a6700"),
    "completed": ("#aceebb", "#1a7f37"),
    "overridden": ("#ffd8b5", "#bc4c00"),
    "failed": ("#ffcecb", "#cf222e"),
    "skipped": ("#d0d7de", "#8c959f"),
    "cancelled": ("#d0d7de", "#57606a"),
}


def mermaid(graph: Graph) -> str:
    return "\n".join(("flowchart TD", *_lines(graph, count(), "  ")))


def progress(graph: Graph, states: Mapping[str, str]) -> str:
    """The top-level nodes, coloured by the state of their paths. Empty for a large graph."""
    nodes = graph.nodes.values()
    if len(nodes) > _MAX_NODES or sum(len(node.depends_on) for node in nodes) > _MAX_EDGES:
        return ""
    names = {node_id: f"n{number}" for number, node_id in enumerate(graph.nodes)}
    shown = {node.id: states.get(segment(node.id), "pending") for node in nodes}
    lines = [f"flowchart {'LR' if len(graph.layers) <= _MAX_LAYERS_ACROSS else 'TD'}"]
    for node in nodes:
        label = f'"{_escaped(node.id[:40])}"'
        shape = f"{{{{{label}}}}}" if isinstance(node.work, Approval) else f"({label})"
        lines.append(f"{names[node.id]}{shape}:::{shown[node.id]}")
    for node in nodes:
        arrow = "-.->" if node.when else "-->"
        lines += [f"{names[source]} {arrow} {names[node.id]}" for source in node.depends_on]
    for state, (fill, border) in _COLOURS.items():
        if state in shown.values():
            lines.append(f"classDef {state} fill:{fill},stroke:{border},color:#1f2328")
    return "\n  ".join(lines)


def _lines(graph: Graph, numbers: Iterator[int], indent: str) -> Iterator[str]:
    names = {node_id: f"n{next(numbers)}" for node_id in graph.nodes}
    for node in graph.nodes.values():
        name, label = names[node.id], f'"{_escaped(node.id)}<br/><i>{node.kind}</i>"'
        if isinstance(node.work, Loop) and node.work.group:
            yield f"{indent}subgraph {name} [{label}]"
            yield from _lines(node.work.body, numbers, indent + "  ")
            yield f"{indent}end"
        elif isinstance(node.work, Approval):
            yield f"{indent}{name}{{{{{label}}}}}"
        else:
            yield f"{indent}{name}[{label}]"
    for node in graph.nodes.values():
        arrow = f'-. "{_escaped(str(node.when))}" .->' if node.when else "-->"
        for source in node.depends_on:
            yield f"{indent}{names[source]} {arrow} {names[node.id]}"
        if target := _sends_back_to(node):
            yield f'{indent}{names[node.id]} -. "rejected" .-> {names[target]}'


def _sends_back_to(node: Node) -> str | None:
    work = node.work
    if isinstance(work, Judge):
        return work.back_to
    return work.on_reject.back_to if isinstance(work, Approval) and work.on_reject else None


def _escaped(text: str) -> str:
    """Mermaid reads Markdown, HTML and icon names in a label."""
    active = r"[^\w .=!'-]|(?<![^\W_])_|_(?![^\W_])|^-|(?<=\d)\.(?= )"
    return re.sub(active, lambda match: f"#{ord(match[0])};", text)
