"""A workflow's graph as a Mermaid flowchart."""

import re
from collections.abc import Iterator
from itertools import count

from engine.language.model import Approval, Graph, Judge, Loop, Node


def mermaid(graph: Graph) -> str:
    return "\n".join(("flowchart TD", *_lines(graph, count(), "  ")))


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
    return re.sub(r"[^\w .:=!'-]", lambda match: f"#{ord(match[0])};", text)
