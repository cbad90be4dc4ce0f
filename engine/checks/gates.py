"""Gates: mechanical tests that a node's work must pass, whatever its maker says of it."""

from engine.checks import file_gates
from engine.checks.reports import Reports
from engine.language.model import BashGate, ChangedGate, Gate, Prompt
from engine.runtime import events as ev
from engine.runtime import programs
from engine.runtime.context import Context

_LOG_FOR_MAKER = 12_000


async def run(context: Context, output: ev.NodeOutput) -> dict[str, str]:
    """What is wrong, by gate. Every gate runs, so that one round can fix them all."""
    defects: dict[str, str] = {}
    for gate in context.node.gates:
        if context.step.now.rechecking and isinstance(gate.test, ChangedGate):
            continue
        if defect := await _run(context, gate, output):
            defects[gate.name] = "\n\n".join(filter(None, (defects.get(gate.name), defect)))
    return defects


def may_have_written(context: Context) -> bool:
    """False for an agent that has used no writing tool, whatever its neighbours have changed."""
    return context.step.now.writes > 0 or not isinstance(context.node.work, Prompt)


def applies(context: Context, gate: Gate) -> bool:
    return gate.when is None or gate.when.holds(context.resolve)


async def _run(context: Context, gate: Gate, output: ev.NodeOutput) -> str | None:
    site, test = context.site, gate.test

    def record(tree: str, verdict: ev.Verdict, summary: str, **more: object) -> None:
        fields = {"name": gate.name, "shown": bool(gate.check), "tree": tree, "summary": summary}
        context.record(ev.Checked, verdict=verdict, **fields, **more)

    async def tree_on_show() -> str:
        return (await site.checkpoint()).tree if gate.check else ""

    if not applies(context, gate):
        record(await tree_on_show(), "skipped", f"not the case: {gate.when}")
        return None
    if isinstance(test, BashGate):
        async with site.gating():
            tree = site.tree
            reports = await Reports.before(context, gate.check) if gate.check else None
            ran = await programs.run(context, test.program, test.timeout, one_log=True)
            told = (
                await reports.after(ran) if reports else {"summary": f"The command {ran.summary}."}
            )
        record(tree, "passed" if ran.ok else "failed", log=ran.log, **told)
        subject = f"The gate `{gate.name}`"
        return None if ran.ok else ran.explain(subject, context.run.blobs, _LOG_FOR_MAKER)
    if isinstance(test, ChangedGate):
        tree = (await site.checkpoint()).tree
        defect = _unexpected_change(context, test, tree)
    else:
        tree, defect = await tree_on_show(), await file_gates.defect(context, test, output)
    record(tree, "failed" if defect else "passed", defect or "")
    return defect


def _unexpected_change(context: Context, gate: ChangedGate, tree: str) -> str | None:
    baseline = context.step.now.baseline
    assert baseline
    if (tree != baseline.tree and may_have_written(context)) == gate.expected:
        return None
    if gate.expected:
        return "This step must change the repository's files, and no file changed."
    return "This step must leave the repository's files as they were, and it changed some."
