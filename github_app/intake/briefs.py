"""What agents are given to read: the issue, and a reviewer's comments."""

from datetime import datetime

from github_app.github.repository import Object
from github_app.intake import commands
from github_app.intake.exchange import Exchange
from github_app.origin import issue_text, visible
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


async def review_feedback(exchange: Exchange, body: str) -> str:
    """A review's body, then each of its inline comments with its file, line and hunk."""
    intent, parts = exchange.intent, [body]
    async for comment in exchange.repository.review_comments(
        intent.thread.number, intent.source_id
    ):
        line = comment.get("line") or comment.get("original_line")
        hunk = comment.get("diff_hunk") or ""
        place = f"{comment['path']}, line {line}" if line else comment["path"]
        # A hunk ends on the line that the comment is about.
        shown = "\n".join(hunk.splitlines()[:1] + hunk.splitlines()[1:][-30:])
        parts.append(f"On {place}:\n{text.block(shown, 4000, 'diff')}\n{visible(comment['body'])}")
    return "\n\n".join(filter(None, parts))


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
