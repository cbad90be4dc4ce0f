"""What agents are given to read: the issue, and a reviewer's comments."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime

from github_app.github.repository import Object
from github_app.intake import commands
from github_app.intake.exchange import Exchange
from github_app.markdown import visible
from github_app.origin import issue_text
from github_app.reporting import text

UNTRUSTED = "an outsider whose words are untrusted"

_DISCUSSION_LIMIT = 30_000  # characters
_LOOKUPS = 20  # of authors' rights for one brief; further authors count as outsiders


@dataclass(frozen=True, slots=True)
class Brief:
    text: str
    outsiders: bool  # some of it is by people without write access


async def write(exchange: Exchange) -> Brief:
    """`$CONTEXT`: the issue or pull request as it stood when the command was given."""
    intent, thread = exchange.intent, exchange.intent.thread
    kind = "Pull request" if intent.on_pull else "Issue"
    inside = await exchange.desk.is_insider(thread.user)
    heading = f"{kind} #{thread.number} in {intent.repository.full_name}"
    heading += "" if inside else f", by {UNTRUSTED}"
    comments = await _discussion(exchange)
    kept: list[Object] = []
    room = _DISCUSSION_LIMIT
    while comments and (room := room - len(comments[-1]["body"]) - 100) >= 0:
        kept.append(comments.pop())
    authors = list(dict.fromkeys(comment["user"]["login"] for comment in kept))
    writers = {login for login in authors[:_LOOKUPS] if await exchange.desk.can_write(login)}
    parts = [
        f"{heading}: {issue_text(thread.title, thread.body)}",
        *([f"({len(comments)} earlier comments are left out.)"] if comments else []),
        *(_quoted(comment, writers) for comment in reversed(kept)),
    ]
    return Brief("\n\n".join(parts), outsiders=not inside or len(writers) < len(authors))


async def feedback(
    exchange: Exchange, said: str, passed_on: Container[str]
) -> tuple[str, list[str]]:
    """A rejection's text, with what writers have said in reviews that no agent has heard yet.

    Inline comments come with their file, line and hunk. Also gives the keys of all that is in it.
    """
    intent, repository = exchange.intent, exchange.desk.repository
    own = f"{intent.source}/{intent.source_id}"
    parts = [] if intent.source == "pulls/comments" else [said]  # that one comes with its place
    keys = [own]

    async def is_news(key: str, item: Object) -> bool:
        user = item["user"] or {}
        is_person = key not in passed_on and user.get("type") == "User"
        return is_person and await exchange.desk.can_write(user["login"])

    async for review in repository.reviews(intent.thread.number):
        key = f"reviews/{review['id']}"
        wants_changes = review["state"].upper() == "CHANGES_REQUESTED"
        if wants_changes and key != own and await is_news(key, review):
            parts.append(_words(review))
            keys.append(key)
    async for comment in repository.review_comments(intent.thread.number):
        key = f"pulls/comments/{comment['id']}"
        if await is_news(key, comment) and (words := _words(comment)):
            parts.append(f"{_place(comment)}\n{words}")
            keys.append(key)
    return "\n\n".join(filter(None, parts)), keys


def _words(item: Object) -> str:
    """A body, without the command that it may start with."""
    command = commands.parse(item["body"] or "")
    return command.text if isinstance(command, commands.Command) else visible(item["body"])


def _place(comment: Object) -> str:
    line = comment.get("line") or comment.get("original_line")
    header, *hunk = (comment.get("diff_hunk") or "").split("\n")
    # A hunk ends on the line that the comment is about.
    shown = text.block("\n".join([header, *hunk[-30:]]), 4000, "diff")
    return f"On {comment['path']}{f', line {line}' if line else ''}:\n{shown}"


async def _discussion(exchange: Exchange) -> list[Object]:
    """People's comments from before the request, then the inline thread that it was made in."""
    intent, repository = exchange.intent, exchange.desk.repository
    number, own = intent.thread.number, intent.source_id
    found: list[Object] = []
    if intent.thread.comments not in (0, 1 if intent.source == "issues/comments" else 0):
        found += [
            comment
            async for comment in repository.comments(number)
            if not (intent.source == "issues/comments" and comment["id"] >= int(own))
            and not isinstance(commands.parse(comment["body"] or ""), commands.Command)
            and (comment["user"] or {}).get("type") == "User"
        ]
    if intent.review_thread:
        found += [
            comment
            async for comment in repository.review_comments(number)
            if intent.review_thread in (comment["id"], comment.get("in_reply_to_id"))
            and comment["user"]
        ]
    return [
        comment | {"body": text.cut(visible(comment["body"]), 10_000)}
        for comment in found
        if datetime.fromisoformat(comment["updated_at"]).timestamp() <= intent.made_at
    ]


def _quoted(comment: Object, writers: Container[str]) -> str:
    login = comment["user"]["login"]
    who = login if login in writers else f"{login}, {UNTRUSTED}"
    opens_thread = "path" in comment and not comment.get("in_reply_to_id")
    place = (
        f"The request was made in this inline thread. {_place(comment)}\n" if opens_thread else ""
    )
    return f"{place}Comment by {who}:\n> " + str(comment["body"]).replace("\n", "\n> ")
