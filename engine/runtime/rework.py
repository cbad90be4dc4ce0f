"""Sending work back: the limit, the voiding of what rested on it, and what the maker is told."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from engine.language.model import Approval, Graph
from engine.runtime import events as ev
from engine.runtime import seizure
from engine.runtime.context import Context
from engine.runtime.run import Run
from engine.runtime.scope import Scope
from engine.runtime.signals import Halt, Rework, SendBack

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


async def apply(run: Run, scope: Scope, sender_id: str, rework: Rework) -> None:
    """Record a rework that reached `scope` from its node `sender_id`, or pass it outwards."""
    graph = scope.graph
    if not isinstance(rework, SendBack):
        run.journal.record(_retest(run, scope, sender_id))
        return
    target = scope.node_containing(rework.to)
    if target is None:
        raise rework
    voided = tuple(map(scope.path_of, {**_downstream(graph, [target]), sender_id: None}))
    if rework.reason is None:
        run.journal.record(ev.Voided(paths=voided, guidance=rework.guidance))
    else:
        await record(run, rework, voided)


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
    nodes = scope.graph.nodes
    void, recheck = [scope.path_of(sender_id)], []
    for node_id in _reach([sender_id], lambda i: (*nodes[i].depends_on, *nodes[i].reads)):
        node, step = nodes[node_id], run.state.step(scope.path_of(node_id))
        if step.status != "completed":
            continue
        of_commit = any(wait.commit for wait in step.now.decisions.values())
        if node.check or (isinstance(node.work, Approval) and of_commit):
            void.append(step.path)
        elif node.is_checked:
            recheck.append(step.path)
    return ev.Voided(paths=tuple(void), recheck=tuple(recheck))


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
