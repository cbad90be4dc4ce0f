"""Puts compiled nodes in order: layers, cycles, who reads whom, and session chains."""

from collections.abc import Mapping
from dataclasses import replace

from engine.language.document import Place
from engine.language.model import Approval, Graph, Loop, Node, Prompt
from engine.language.outline import Level, Read
from engine.language.report import Report

_LONGEST_CYCLE_SHOWN = 12


def assemble(
    nodes: Mapping[str, Node], level: Level, report: Report, *, eager: bool, session: str | None
) -> Graph:
    """`session` is what the first link of the session chain continues."""
    depths = _depths(nodes)
    _report_cycles({i: node for i, node in nodes.items() if i not in depths}, level, report)
    _check_reads(nodes, depths, level, report)
    layers: list[list[str]] = [[] for _ in range(max(depths.values(), default=-1) + 1)]
    for node_id in filter(depths.__contains__, nodes):
        layers[depths[node_id]].append(node_id)
    before = {}
    for first, *others in layers:
        if others:
            session = None
        elif agent_work(nodes[first]):
            before[first], session = session, first
    needed = {name for node in nodes.values() for name in node.depends_on}
    linked = {i: _linked(node, level, before.get(i)) for i, node in nodes.items()}
    if any(node.evidence for node in nodes.values()):
        _trace_evidence(linked, layers, level, report)
    return Graph(
        nodes=linked,
        layers=tuple(map(tuple, layers)),
        sinks=tuple(node_id for node_id in nodes if node_id not in needed),
        eager=eager,
        last_session=session,
    )


def agent_work(node: Node) -> Prompt | None:
    """The prompt whose session the node leaves behind. A loop group or `for_each` leaves none."""
    if node.for_each:
        return None
    match node.work:
        case Prompt() as prompt:
            return prompt
        case Loop(group=False, body=body):
            return agent_work(body.nodes[node.id])
        case Approval(on_reject=on_reject) if on_reject:
            return on_reject.reviser
    return None


def _linked(node: Node, level: Level, session_before: str | None) -> Node:
    reads = [read.producer.id for read in level.members[node.id].reads]
    reads += [name for guard in node.guards for name in guard.depends_on]
    reads += [session_before] if session_before else []
    if not reads and session_before is None:
        return node
    return replace(node, reads=tuple(dict.fromkeys(reads)), session_before=session_before)


def _trace_evidence(
    nodes: dict[str, Node], layers: list[list[str]], level: Level, report: Report
) -> None:
    for node in (nodes[node_id] for layer in layers for node_id in layer):
        readers: dict[str, None] = {}
        for source in (nodes[i] for i in (*node.depends_on, *node.reads) if i in nodes):
            readers |= dict.fromkeys((*source.rests_on, *([source.id] if source.evidence else [])))
        report.spend("links", len(readers), level.members[node.id].written.place)
        nodes[node.id] = replace(node, rests_on=tuple(readers))


def _depths(nodes: Mapping[str, Node]) -> dict[str, int]:
    """Each node's layer, dependencies first. Nodes behind a cycle or an unknown id get none."""
    waiting = {node.id: len(node.depends_on) for node in nodes.values()}
    dependents: dict[str, list[str]] = {}
    for node in nodes.values():
        for name in node.depends_on:
            dependents.setdefault(name, []).append(node.id)
    ready = [node_id for node_id, count in waiting.items() if not count]
    depths = dict.fromkeys(ready, 0)
    for node_id in ready:  # grows as we go, layer by layer
        for dependent in dependents.get(node_id, ()):
            waiting[dependent] -= 1
            if not waiting[dependent]:
                depths[dependent] = depths[node_id] + 1
                ready.append(dependent)
    return depths


def _report_cycles(stuck: Mapping[str, Node], level: Level, report: Report) -> None:
    seen: set[str] = set()
    for start in stuck:
        path: list[str] = []
        current: str | None = start
        while current is not None and current not in seen:
            seen.add(current)
            path.append(current)
            current = next((name for name in stuck[current].depends_on if name in stuck), None)
        if current in path:
            cycle = path[path.index(current) :]
            if len(cycle) > _LONGEST_CYCLE_SHOWN:
                cycle[_LONGEST_CYCLE_SHOWN:] = ["…"]
            report.error(
                level.members[current].written.place["depends_on"],
                f"nodes depend on each other in a cycle: {' → '.join([*cycle, current])}",
                "Remove one of these dependencies. To repeat work, use a `loop_group`.",
            )


def _check_reads(
    nodes: Mapping[str, Node], depths: Mapping[str, int], level: Level, report: Report
) -> None:
    distant: list[tuple[str, Read]] = []
    for reader, depth in depths.items():
        direct = set(nodes[reader].depends_on)
        for read in level.members[reader].reads:
            producer = read.producer.id
            if producer in direct or producer not in depths:
                continue
            if read.needs_dependency:
                distant.append((reader, read))
            elif depths[producer] >= depth:
                message = f"`{read.name}` cannot have run yet when `{read.near}` is read"
                report.error(read.place, message, _fix(reader, read), near=read.near)
    bits = {name: bit for bit, name in enumerate({read.producer.id for _, read in distant})}
    upstream = _upstream(nodes, depths, bits)
    for reader, read in distant:
        if not upstream[reader] >> bits[read.producer.id] & 1:
            message = f"`{read.needs_dependency}` names `{read.name}`, which is not upstream"
            report.error(read.place, message, _fix(reader, read), near=read.near)
    for node_id in depths:
        work = nodes[node_id].work
        if isinstance(work, Prompt) and work.resume:
            _check_resume(work, nodes[work.resume], level.members[node_id].written.place, report)


def _fix(reader: str, read: Read) -> str:
    if reader == read.producer.id:
        return "A node cannot refer to itself here. Name an earlier node."
    return f"Add `{read.name}` to `depends_on`, or name an earlier node."


def _upstream(
    nodes: Mapping[str, Node], depths: Mapping[str, int], bits: Mapping[str, int]
) -> dict[str, int]:
    """For each node, a bit set of those nodes in `bits` that it depends on, however remotely."""
    masks: dict[str, int] = {}
    for node_id in depths if bits else ():
        masks[node_id] = 0
        for name in nodes[node_id].depends_on:
            masks[node_id] |= masks[name] | (1 << bits[name] if name in bits else 0)
    return masks


def _check_resume(prompt: Prompt, source: Node, place: Place, report: Report) -> None:
    earlier = agent_work(source)
    if earlier and earlier.agent.provider != prompt.agent.provider:
        message = (
            f"a session of `{earlier.agent.provider}` cannot go on with `{prompt.agent.provider}`"
        )
        report.error(place["context"], message, "Give both nodes the same provider.")
