"""Gates: mechanical tests that a node's work must pass, whatever its maker says of it."""

from engine.language.model import BashGate, ChangedGate, Gate
from engine.runtime import events as ev
from engine.runtime import programs
from engine.runtime.context import Context

_LOG_FOR_MAKER = 12_000


async def take_baseline(context: Context) -> None:
    compares = any(isinstance(gate.test, ChangedGate) for gate in context.node.gates)
    if compares and context.step.now.start_tree is None:
        context.record(ev.Baselined, tree=(await context.site.checkpoint()).tree)


async def run(context: Context) -> str | None:
    """Why the work is rejected, or None. Every gate runs, so that one round can fix them all."""
    reasons = [reason for gate in context.node.gates if (reason := await _run(context, gate))]
    return "\n\n".join(reasons) or None


async def _run(context: Context, gate: Gate) -> str | None:
    def verdict(tree: str, outcome: ev.Verdict, summary: str, **more: object) -> None:
        fields = {"name": gate.name, "shown": bool(gate.check), "tree": tree, "summary": summary}
        context.record(ev.Checked, verdict=outcome, **fields, **more)

    if gate.when and not gate.when.holds(context.resolve):
        verdict((await context.site.checkpoint()).tree, "skipped", f"not the case: {gate.when}")
        return None
    if isinstance(gate.test, BashGate):
        async with context.site.gating():
            tree = context.site.tree
            ran = await programs.run(context, gate.test.program, gate.test.timeout, one_log=True)
        verdict(tree, "passed" if ran.ok else "failed", ran.summary, log=ran.log)
        subject = f"The gate `{gate.name}`"
        return None if ran.ok else ran.explain(subject, context.run.blobs, _LOG_FOR_MAKER)
    tree = (await context.site.checkpoint()).tree
    changed = tree != context.step.now.start_tree
    summary = "files changed" if changed else "no file changed"
    verdict(tree, "passed" if changed == gate.test.expected else "failed", summary)
    if changed == gate.test.expected:
        return None
    if changed:
        return "This step must leave the repository's files as they were, and it changed some."
    return "This step must change the repository's files, and no file changed."
