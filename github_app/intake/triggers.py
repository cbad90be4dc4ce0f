"""Starts workflows for a label, a new issue or the clock."""

from typing import Any

from engine.runtime.state import ENDED
from github_app.github.repository import marker
from github_app.intake import handler, payloads, starts
from github_app.intake.commands import VERBS
from github_app.intake.desk import Desk
from github_app.intake.exchange import Exchange
from github_app.reporting import text

LABEL_PREFIX = "archon:"


async def labelled(
    desk: Desk, key: str, thread: payloads.Thread, label: str, sender: payloads.User
) -> str:
    """The triage role and issue templates can add labels, so the sender's rights are checked."""
    if sender.type != "User" or not await desk.can_write(sender.login):
        return f"ignored: {sender.login} is no person with write access"
    label = label.strip().casefold()
    catalog, _ = await desk.trusted()
    names = [n for n, on in catalog.triggers.items() if label in map(str.casefold, on.labels)]
    if label.startswith(LABEL_PREFIX):
        word = label.removeprefix(LABEL_PREFIX).strip()
        names += [word] if word not in (*VERBS, *map(str.casefold, names)) else []
    head = thread.head.sha if isinstance(thread, payloads.Pull) else None
    return await start_all(desk, names, thread, key=key, sender=sender.login, head=head)


async def issue_opened(desk: Desk, key: str, event: payloads.Issues) -> str:
    sender = event.sender
    if sender.type != "User" or not await desk.can_write(sender.login):
        return f"ignored: {sender.login} is no person with write access"
    catalog, _ = await desk.trusted()
    names = [name for name, on in catalog.triggers.items() if on.issues]
    return await start_all(desk, names, event.issue, key=key, sender=sender.login, trigger="issues")


async def time_came(desk: Desk, key: str, name: str) -> str:
    """A workflow's scheduled runs report in one issue, where people can also answer them."""
    catalog, _ = await desk.trusted()
    if name not in catalog.triggers or not catalog.triggers[name].schedule:
        return "ignored: it is no longer scheduled"
    repository, mark = desk.repository, marker("schedule", name)
    body = (
        f"The scheduled runs of {text.code(name)} report here. If this issue is closed, the next "
        "run opens another; to stop them, remove `on.schedule`."
    )
    login, title = await repository.github.login(), text.title(f"Scheduled runs of {name}")
    found = await repository.once(
        lambda: repository.marked(repository.pages("issues", state="open", creator=login), mark),
        lambda: repository.call("POST", "issues", title=title, body=mark + body),
    )
    issue = payloads.Thread.model_validate(found)
    if any(
        row.workflow == name and row.status not in ENDED for row in await desk.rows(issue.number)
    ):
        return "ignored: its last run has not ended"
    return await start_all(desk, [name], issue, key=key, sender="", trigger="schedule")


async def start_all(desk: Desk, names: list[str], thread: payloads.Thread, **fields: Any) -> str:
    if names and (await desk.repository.call("GET", f"issues/{thread.number}"))["state"] != "open":
        return "ignored: it is closed"  # events come in any order
    exchanges = [Exchange.of_event(desk, thread, name, **fields) for name in names]
    outcomes = [await handler.replying(each, starts.start(each)) for each in exchanges]
    return "; ".join(outcomes) or "ignored: it starts no workflow"
