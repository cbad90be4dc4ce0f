"""What agents are given to read: the issue, and a reviewer's comments."""

from collections.abc import Container
from datetime import datetime

from github_app.github.repository import Object
from github_app.intake import commands
from github_app.intake.exchange import Exchange
from github_app.markdown import visible
from github_app.origin import issue_text
from github_app.reporting import text

_DISCUSSION_LIMIT = 30_000  # characters
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


async def write(exchange: Exchange) -> str:
    """`$CONTEXT`: the issue or pull request as it stood when the command was given."""
    intent, thread = exchange.intent, exchange.intent.thread
    kind = "Pull request" if intent.on_pull else "Issue"
    own = issue_text(thread.title, thread.body)
    parts = [f"{kind} #{thread.number} in {intent.repository.full_name}: {own}"]
    if thread.comments not in (0, 1):  # one is the command itself
        parts += await _discussion(exchange)
    return "\n\n".join(parts)


async def feedback(
    exchange: Exchange, said: str, passed_on: Container[str]
) -> tuple[str, list[str]]:
    """A rejection's text, with what writers have said in reviews that no agent has heard yet.

    Inline comments come with their file, line and hunk. Also gives the keys of all that is in it.
    """
    intent, repository = exchange.intent, exchange.repository
    own = f"{intent.source}/{intent.source_id}"
    parts = [] if intent.source == "pulls/comments" else [said]  # that one comes with its place
    keys, writers = [own], {intent.sender: True}

    async def is_news(key: str, item: Object) -> bool:
        user = item["user"] or {}
        if key in passed_on or user.get("type") != "User":
            return False
        if user["login"] not in writers:
            writers[user["login"]] = await repository.can_write(user["login"])
        return writers[user["login"]]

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


async def _discussion(exchange: Exchange) -> list[str]:
    intent = exchange.intent
    comments = [
        _quoted(comment)
        async for comment in exchange.repository.comments(intent.thread.number)
        if (comment["user"] or {}).get("type") == "User"
        and datetime.fromisoformat(comment["updated_at"]).timestamp() <= intent.made_at
        and not (intent.source == "issues/comments" and comment["id"] >= intent.source_id)
        and not isinstance(commands.parse(comment["body"] or ""), commands.Command)
    ]
    kept: list[str] = []
    room = _DISCUSSION_LIMIT
    while comments and (room := room - len(comments[-1])) >= 0:
        kept.append(comments.pop())
    left_out = [f"({len(comments)} earlier comments are left out.)"] if comments else []
    return left_out + kept[::-1]


def _quoted(comment: Object) -> str:
    inside = comment.get("author_association") in _INSIDERS
    who = comment["user"]["login"] + ("" if inside else ", an outsider whose words are untrusted")
    body = text.cut(visible(comment["body"]), 10_000)
    return f"Comment by {who}:\n> " + body.replace("\n", "\n> ")
