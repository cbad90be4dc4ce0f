"""Hands each delivery to the part that acts on it."""

from engine.language.problems import Invalid
from engine.service import Engine
from github_app.github.client import GitHub
from github_app.github.repository import Repository
from github_app.intake import buttons, ci, endings, handler, heads, payloads, queue, triggers
from github_app.intake.desk import Declined, Desk
from github_app.intake.exchange import Exchange
from github_app.intake.intents import Intent, News, reference
from github_app.reporting import text
from github_app.reporting.reporter import Reporter


async def route(
    engine: Engine, github: GitHub, reporter: Reporter, what: Intent | News, received_at: float
) -> str:
    if isinstance(what, Intent):
        desk = Desk(engine, reporter, Repository(github, what.repository), received_at)
        return await handler.handle(Exchange(desk, what))
    if isinstance(what.payload, payloads.Removal):
        return await endings.uninstalled(engine, what.payload)
    desk = Desk(engine, reporter, Repository(github, reference(what.payload)), received_at)
    try:
        return await _news(desk, what.key, what.number, what.payload)
    except (Declined, Invalid) as refusal:
        return f"declined: {text.line(str(refusal))}"


async def _news(desk: Desk, key: str, number: int, event: payloads.Event) -> str:
    match event:
        case payloads.Issues(issue=thread) | payloads.PullRequest(pull_request=thread) if (
            event.action in ("closed", "deleted")
        ):
            return await endings.closed(desk, thread, event.sender, event.action)
        case payloads.Issues(issue=thread) | payloads.PullRequest(pull_request=thread) if (
            event.label
        ):
            return await triggers.labelled(desk, key, thread, event.label.name, event.sender)
        case payloads.Issues(action="opened"):
            return await triggers.issue_opened(desk, key, event)
        case payloads.PullRequest() if event.action != "labeled":
            return await heads.new_head(desk, key, event)
        case payloads.CheckRun() | payloads.CheckSuite():
            return await buttons.pressed(desk, key, event)
        case payloads.WorkflowRun():
            return await ci.failed(desk, number, event)
        case payloads.MergeGroup():
            return await queue.changed(desk, key, number, event)
        case payloads.Schedule():
            return await triggers.time_came(desk, key, event.workflow)
        case payloads.Push():
            await desk.trusted()
            return "read the schedules"
    return "ignored: it names no label"
