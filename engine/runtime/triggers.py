"""Whether a node runs, given how its dependencies ended."""

from collections.abc import Collection

from engine.language.model import TriggerRule


def allows(rule: TriggerRule, statuses: Collection[str]) -> bool:
    if not statuses or rule == "all_done":
        return True
    if rule == "all_success":
        return all(status == "completed" for status in statuses)
    return "completed" in statuses and (rule == "one_success" or "failed" not in statuses)
