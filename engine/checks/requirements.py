"""Tells a maker, before it starts, what its work will be held to."""

from engine.checks import file_gates, gates
from engine.language.model import BashGate, ChangedGate, Gate, Loop
from engine.runtime.context import Context


def for_maker(context: Context) -> list[str]:
    """One paragraph, or none if nothing checks the work."""
    node, outer = context.node, context.scope.outer
    around = outer.graph.nodes.get(node.id) if outer else None
    if around and isinstance(around.work, Loop) and node.kind in ("prompt", "command"):
        node = around  # this is one iteration of it
    lines = [_of_gate(context, gate) for gate in node.gates if gates.applies(context, gate)]
    if node.review:
        lines += [
            f"A separate reviewer checks ({view.severity} severity): {context.render(view.rule)}"
            for view in node.review.viewpoints
        ]
    listed = "".join(f"\n- {line}" for line in lines)
    return (
        [f"When you finish, your work is checked, and sent back if it fails:{listed}"]
        if lines
        else []
    )


def _of_gate(context: Context, gate: Gate) -> str:
    test = gate.test
    if isinstance(test, ChangedGate):
        return f"The repository's files must {'' if test.expected else 'not '}have changed."
    if not isinstance(test, BashGate):
        return file_gates.requirement(context, test)
    if gate.check and (test.program.references or "\n" in test.program.text):
        return f"The check `{gate.name}` must pass."
    return f"This command must succeed: `{test.program.text}`"
