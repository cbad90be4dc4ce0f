"""Sending work back: the limit, the voiding of what rested on it, and what the maker is told."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from engine.language.model import Graph
from engine.runtime import events as ev
from engine.runtime import seizure
from engine.runtime.context import Context
from engine.runtime.run import Run
from engine.runtime.scope import Scope
from engine.runtime.signals import Halt, Rework, SendBack
from engine.runtime.state import LAP, RunState, Step, enclosing

_REJECTED = """\
Your work was rejected. Each point below is a defect to remove. It is not a description to agree \
with, and "no change is needed" is not an answer.

<rejection>
{reason}
</rejection>

Fix the cause rather than the check: do not weaken, skip or delete tests or their configuration. \
Then end with a summary of the whole work as it now stands, not only of this fix."""

_GUIDANCE = "The maintainer says:\n\n{guidance}"


def briefing(reason: str | None, guidance: str) -> list[str]:
    """What an agent must hear before it goes on."""
    parts = [_REJECTED.format(reason=reason)] if reason else []
    return [*parts, _GUIDANCE.format(guidance=guidance)] if guidance else parts


def send_back(context: Context, to: str, reason: str, limit: int) -> SendBack:
    """The signal that sends work back to node `to`. Raises a halt once `limit` tries are spent."""
    step, blobs = context.step, context.run.blobs
    if to == context.node.id:
        tries, allowed = step.now.round, limit * step.now.allowances
        describe = seizure.of_rounds
    else:
        tries, allowed = len(step.returns) + 1, limit * step.allowances
        describe = seizure.of_returns
    if tries >= allowed:
        raise Halt("verification_failed", describe(step, context.scope.path_of(to), reason, blobs))
    return SendBack(step.path, context.scope.path_of(to), reason, step.now.guidance)


def maker(context: Context) -> str | None:
    """The id of the last node above this one in whose work an agent may have changed files."""
    state, scope, nodes = context.run.state, context.scope, context.scope.graph.nodes
    above = _reach(context.node.depends_on, lambda node_id: nodes[node_id].depends_on)
    steps = {node_id: state.step(scope.path_of(node_id)) for node_id in above}
    # One that was sent back and then only talked is still the maker.
    writers = [i for i, step in steps.items() if step.now.writes or step.now.number > 1]
    agents = [i for i in writers if any(s.now.session for s in _current_within(state, steps[i]))]
    return max(agents, key=lambda i: (steps[i].now.writes > 0, steps[i].ended_seq), default=None)


async def apply(run: Run, scope: Scope, reworks: Mapping[str, Rework]) -> None:
    """Record the reworks that reached `scope` from its nodes, or pass one outwards."""
    sent: dict[str, dict[str, SendBack]] = defaultdict(dict)  # by target, then by sender
    for sender_id, rework in reworks.items():
        if not isinstance(rework, SendBack):
            run.journal.record(_retest(run, scope, sender_id))
        elif target := scope.node_containing(rework.to):
            sent[target][sender_id] = rework
        else:
            raise rework
    # Upstream first, or voiding it would wipe out what a later target is told.
    for target in (each for layer in scope.graph.layers for each in layer if each in sent):
        voided = tuple(map(scope.path_of, {**_downstream(scope.graph, [target]), **sent[target]}))
        reasons: list[str] = []
        guidance = "\n\n".join(
            filter(None, dict.fromkeys(s.guidance for s in sent[target].values()))
        )
        if all(rework.reason is None for rework in sent[target].values()):
            run.journal.record(ev.Voided(paths=voided, guidance=guidance))
        for rework in sent[target].values():
            if rework.reason is not None:  # each is counted, and the last carries every reason
                reasons.append(rework.reason)
                await record(
                    run, SendBack(rework.sender, rework.to, "\n\n".join(reasons), guidance), voided
                )


async def record(run: Run, rework: SendBack, voided: tuple[str, ...] = ()) -> None:
    run.journal.record(
        ev.SentBack(
            address=run.state.step(rework.sender).address,
            to=rework.to,
            reason=await run.blobs.put(rework.reason or ""),
            guidance=rework.guidance,
            voided=voided,
        )
    )


def _retest(run: Run, scope: Scope, sender_id: str) -> ev.Voided:
    """Gates run again on the work that stands; checks, and approvals of a commit, start afresh."""
    state, nodes = run.state, scope.graph.nodes
    void, recheck = [scope.path_of(sender_id)], []
    reopen: dict[str, None] = {}
    for node_id in _reach([sender_id], lambda i: (*nodes[i].depends_on, *nodes[i].reads)):
        top = state.step(scope.path_of(node_id))
        for step in _current_within(state, top) if top.status == "completed" else ():
            if step.rounds:
                recheck.append(step.path)
            elif step.now.rows and step.now.verdicts:
                reopen[step.path] = None
            elif step.now.verdicts or any(wait.commit for wait in step.now.decisions.values()):
                void.append(step.path)
            else:
                continue
            around = (path for path in enclosing(step.path) if path.startswith(top.path))
            reopen |= dict.fromkeys(path for path in around if path in state.steps)
    recheck = [path for path in recheck if path not in reopen]
    return ev.Voided(paths=tuple(void), recheck=tuple(recheck), reopen=tuple(reopen))


def _current_within(state: RunState, top: Step) -> list[Step]:
    """The step and those completed inside it, without a loop's earlier iterations."""
    steps = [top, *(step for step in state.inside(top.path) if step.status == "completed")]
    past = tuple(
        f"{step.path}[{number}]"
        for step in steps
        for number in range(1, step.now.notes.get(LAP, {}).get("number", 1))
    )
    return [step for step in steps if not step.path.startswith(past)]


def _downstream(graph: Graph, start: Iterable[str]) -> dict[str, None]:
    dependents: dict[str, list[str]] = defaultdict(list)
    for node in graph.nodes.values():
        for source in (*node.depends_on, *node.reads):
            dependents[source].append(node.id)
    return _reach(start, dependents.__getitem__)


def _reach(start: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> dict[str, None]:
    """`start` and all that can be reached from it, as an ordered set."""
    queue = list(start)
    found = dict.fromkeys(queue)
    for node_id in queue:
        fresh = [other for other in neighbours(node_id) if other not in found]
        found.update(dict.fromkeys(fresh))
        queue += fresh
    return found
