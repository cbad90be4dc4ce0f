"""A merge queue's commit gets every check that a pull request's head gets."""

import asyncio

from engine.language.problems import Invalid
from github_app.intake import endings, filters, payloads, starts, traits
from github_app.intake.desk import Desk
from github_app.intake.exchange import Exchange
from github_app.intake.verdicts import Head
from github_app.origin import Origin
from github_app.reporting import text
from github_app.reporting.checks import run_check_name

_PASSING = ("success", "skipped")


async def changed(desk: Desk, key: str, number: int, event: payloads.MergeGroup) -> str:
    """A workflow of plain commands runs again. Any other keeps its verdict on the pull request."""
    group = event.merge_group
    if event.action != "checks_requested":
        for state in await desk.states(number, *endings.OPEN):
            if Origin.of(state).trigger == "merge_queue" and state.base == group.head_sha:
                await endings.cancel(desk.engine, state, event.sender.login, "it left the queue")
        return "the group has left the queue"
    catalog, _ = await desk.trusted()
    names = [name for name, on in catalog.triggers.items() if on.pull_request]
    if not names:
        return "ignored: no workflow has `on.pull_request`"
    pull = await desk.pull(number)
    before = await Head(desk, number, pull.head.sha, key).checks()
    at = await starts.pull_head(desk, pull, pull.head.sha)
    carried, promised = {}, set[str]()
    for name in names:
        try:
            workflow = await asyncio.to_thread(catalog.load, name)
        except Invalid:
            carried[run_check_name(name)] = name
            continue
        checks = [run_check_name(name), *map(text.line, traits.check_names(workflow))]
        spec = catalog.triggers[name].pull_request
        assert spec
        if await filters.reason_to_skip(desk.mirror, spec, at):
            carried = dict.fromkeys(checks, name) | carried
        elif not traits.is_mechanical(workflow):
            if before.get(checks[0], {}).get("conclusion") == "skipped":  # for another base branch
                before = {check: old for check, old in before.items() if check not in checks}
            carried |= dict.fromkeys(checks, name)
        else:
            await run(desk, key, pull, name, group, event.sender.login)
            promised.update(checks)
    head = Head(desk, number, group.head_sha, key)
    for check in carried.keys() - promised:
        was = before.get(check, {}).get("conclusion")
        summary = f"On the pull request's head, {pull.head.sha[:7]}, it is `{was or 'not done'}`."
        conclusion = was if was in _PASSING else "failure"
        await head.conclude(carried[check], check, conclusion, "As on the pull request", summary)
    return f"served {len(names)} workflow(s) in the merge queue"


async def run(
    desk: Desk, key: str, pull: payloads.Pull, name: str, group: payloads.Group, sender: str
) -> str:
    branch = group.head_ref.removeprefix("refs/heads/")
    await desk.fetch(f"refs/heads/{pull.base.ref}")
    if await desk.fetch(f"refs/heads/{branch}") != group.head_sha:
        raise starts.Moved("Nothing was started: the merge queue has moved on.")
    exchange = Exchange.of_event(desk, pull, name, key=key, sender=sender, trigger="merge_queue")
    # The group also holds the pull requests ahead of this one, and those may come from forks.
    return await starts.start(exchange, starts.Start(group.head_sha, pull.base.ref, branch, True))
