"""What a run would do, worked out from the workflow alone. Nothing is executed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from engine.language.conditions import Condition
from engine.language.model import Binding, Child, Constant, Graph, Guard, Loop, Node, Plan, Prompt
from engine.language.references import Input, Reference
from engine.language.values import Json, Value
from engine.runtime import triggers


@dataclass(frozen=True, slots=True, kw_only=True)
class Forecast:
    id: str
    depth: int
    layer: int
    kind: str
    depends_on: tuple[str, ...]
    runs: bool | None  # None: it depends on an output
    notes: tuple[str, ...]


class _NotKnownYet(Exception):
    pass


def rehearse(graph: Graph, inputs: Mapping[str, Json] | None, depth: int = 0) -> Iterator[Forecast]:
    """Each node in order, supposing that none fails and that every gate is approved."""
    runs: dict[str, bool | None] = {}
    for layer, ids in enumerate(graph.layers, 1):
        for node in map(graph.nodes.__getitem__, ids):
            answers = [
                answer
                for part in node.conditions
                for answer in (_triggered(part, runs), _holds(part.when, part.inputs, inputs))
            ]
            runs[node.id] = False if False in answers else None if None in answers else True
            yield Forecast(
                id=node.id,
                depth=depth,
                layer=layer,
                kind=node.kind,
                depends_on=node.depends_on,
                runs=runs[node.id],
                notes=tuple(_notes(node)),
            )
            if runs[node.id] is not False:
                yield from _inside(node, inputs, depth + 1)


def _inside(node: Node, inputs: Mapping[str, Json] | None, depth: int) -> Iterator[Forecast]:
    if isinstance(node.work, Loop) and node.work.group:
        yield from rehearse(node.work.body, inputs, depth)
    elif isinstance(node.work, Child):
        yield from rehearse(node.work.workflow.graph, None, depth)


def _triggered(part: Guard | Node, runs: Mapping[str, bool | None]) -> bool | None:
    def supposing(unknown_runs: bool) -> bool:
        known = (unknown_runs if runs[d] is None else runs[d] for d in part.depends_on)
        return triggers.allows(part.trigger_rule, ["completed" if r else "skipped" for r in known])

    return supposing(True) if supposing(True) == supposing(False) else None


def _holds(
    when: Condition | None, bound: Mapping[str, Binding], inputs: Mapping[str, Json] | None
) -> bool | None:
    def resolve(reference: Reference) -> Value:
        if isinstance(reference, Input):
            if isinstance(binding := bound.get(reference.name), Constant):
                return binding.value
            if binding is None and inputs and reference.name in inputs:
                return inputs[reference.name]
        raise _NotKnownYet

    try:
        return when is None or when.holds(resolve)
    except _NotKnownYet:
        return None


def _notes(node: Node) -> Iterator[str]:
    work = node.work
    if node.when:
        yield f"when {node.when}"
    if isinstance(work, Loop):
        yield f"up to {work.max_iterations} iterations"
        work = work if work.group else work.body.nodes[node.id].work
    if isinstance(work, Prompt):
        yield " ".join(filter(None, (work.agent.provider, work.agent.model)))
    if isinstance(work, Child):
        yield f"runs {work.workflow.name}" + (" for each item" if work.fan_out else "")
    if isinstance(work, Plan):
        yield "steps: " + ", ".join(f"{kind} ({each.risk})" for kind, each in work.kinds.items())
    if node.evidence:
        yield f"rests on {', '.join(node.evidence)}"
    if node.gates:
        yield f"gates: {', '.join(gate.name for gate in node.gates)}"
    if node.review:
        yield f"review: {', '.join(view.id for view in node.review.viewpoints)}"
    if node.for_each:
        yield f"for each row of {node.for_each.table or node.for_each.items}"[:100]
    if (network := node.rights.network) != "none":
        yield f"network: {network if isinstance(network, str) else ', '.join(network)}"
    if node.rights.permissions:
        yield "permissions: " + ", ".join(map(" ".join, node.rights.permissions))
