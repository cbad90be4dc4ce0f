"""`approvers`: whose approval opens a gate, and how many it takes."""

import asyncio
from urllib.parse import quote

from sqlalchemy import Connection, delete, insert, select

from engine.language.schema.config import ApproversSpec
from engine.runtime.state import RunState
from engine.store.tables import votes
from github_app.github.client import GitHubError
from github_app.intake.desk import Declined, Desk
from github_app.intake.exchange import Exchange
from github_app.reporting import text


async def tally(exchange: Exchange, state: RunState, verb: str) -> str:
    """Counts the sender's word. Returns who has decided, or raises `Declined` if too few have."""
    desk, intent = exchange.desk, exchange.intent
    rule = await asyncio.to_thread(lambda: desk.engine.frozen_catalog(state).config.approvers)
    source = f"{intent.source}/{intent.source_id}"
    if why := await _objection(desk, rule, state, intent.sender):
        raise Declined(f"That did not count: {why}.")
    if rule.count == 1:
        return intent.sender
    assert state.wait
    gate = {"run_id": state.id, "wait": state.wait.id}

    def vote(connection: Connection) -> list[tuple[str, str]]:
        connection.execute(delete(votes).filter_by(**gate, voter=intent.sender))
        own = {"voter": intent.sender, "verb": verb, "source": source}
        connection.execute(insert(votes), gate | own)
        rows = connection.execute(select(votes).filter_by(**gate, verb=verb))
        return sorted((row.voter, row.source) for row in rows)

    voters = [
        voter
        for voter, given in await desk.engine.database.write(vote)
        if not (await _objection(desk, rule, state, voter) or await is_dismissed(exchange, given))
    ]
    if len(voters) < rule.count:
        raise Declined(
            f"That counts: {len(voters)} of {rule.count} for {text.code(verb)} "
            f"({text.line(', '.join(voters))}). The gate stays open for {_who(rule)}."
        )
    return ", ".join(voters)


async def _objection(desk: Desk, rule: ApproversSpec, state: RunState, voter: str) -> str | None:
    if rule.not_requester and voter.casefold() == state.created.requested_by.casefold():
        return "in this repository, whoever started a run cannot approve it"
    if not (await desk.can_write(voter) and await _is_named(desk, rule, voter)):
        return f"this gate is for {_who(rule)}"
    return None


async def is_dismissed(exchange: Exchange, source: str) -> bool:
    if source.startswith("reviews/"):
        async for review in exchange.desk.repository.reviews(exchange.intent.thread.number):
            if source == f"reviews/{review['id']}":
                return bool(review["state"].upper() == "DISMISSED")
    return False


async def _is_named(desk: Desk, rule: ApproversSpec, login: str) -> bool:
    if not (rule.users or rule.teams):
        return True
    if login.casefold() in (user.removeprefix("@").casefold() for user in rule.users):
        return True
    for team in rule.teams:
        if await _is_member(desk, team.removeprefix("@"), login):
            return True
    return False


async def _is_member(desk: Desk, team: str, login: str) -> bool:
    ref = desk.repository.ref
    organisation, _, slug = team.lower().rpartition("/")
    parts = (organisation or ref.full_name.partition("/")[0], slug, login)
    url = "/orgs/{}/teams/{}/memberships/{}".format(*(quote(part, safe="") for part in parts))
    try:
        response = await desk.repository.github.request(ref.installation_id, ref.id, "GET", url)
    except GitHubError as error:
        if error.status == 404:
            return False
        raise
    return bool(response.json()["state"] == "active")


def _who(rule: ApproversSpec) -> str:
    named = [text.code(name.removeprefix("@")) for name in (*rule.users, *rule.teams)]
    return ", ".join(named[:20]) or "people with write access"
