"""What a workflow can do, as far as its nodes tell before it runs."""

from engine.language.model import Extension, Node, Workflow

_MECHANICAL = ("bash", "script", "loop_group", "workflow", "cancel")


def check_names(workflow: Workflow) -> tuple[str, ...]:
    nodes = workflow.graph.walk()
    checks = (check for node in nodes for check in (node.check, *(g.check for g in node.gates)))
    return tuple(dict.fromkeys(check.name for check in checks if check))


def may_push(workflow: Workflow) -> bool:
    return any(map(_pushes, workflow.graph.walk()))


def is_mechanical(workflow: Workflow) -> bool:
    """It needs no model and no person, and writes nothing on GitHub."""
    nodes = workflow.graph.walk()
    plain = all(n.kind in _MECHANICAL and not (n.review or _pushes(n)) for n in nodes)
    return plain and not workflow.interactive


def _pushes(node: Node) -> bool:
    action = node.work.settings.get("action") if isinstance(node.work, Extension) else None
    return action in ("push", "open_pr") or ("contents", "write") in node.rights.permissions
