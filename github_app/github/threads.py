"""The actions that read a pull request's unresolved review threads and answer in them."""

import re
from collections import defaultdict

from pydantic import BaseModel

from github_app.github.actor import Actor
from github_app.github.repository import Object, marker
from github_app.markdown import visible
from github_app.origin import OUTSIDER_NOTE
from github_app.reporting import text

_ROOM = 80_000  # characters of a prompt
_MOST_THREADS = 50
_ANSWER = marker("answer").removesuffix(" -->\n")  # how the marker of each answer starts
_READ = re.compile(r"[^\n]*\n<!-- archon:read:(\d+) -->")  # an answer's second line
_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved comments(first: 1) { nodes { id } } }
    }
  } }
}"""


class _Thread(BaseModel):
    id: int  # of its first comment
    path: str
    last: int | None = None  # the newest comment that was read


class _Reply(BaseModel):
    thread: int
    reply: str


class Answerer(Actor):
    async def read_threads(self) -> Object:
        waiting = await self._waiting(self._pull_to_read())
        writers = {await self._repository.github.login(): True}
        threads, texts, room = [], [], _ROOM
        for comments in waiting[:_MOST_THREADS]:
            for login in {_author(comment) for comment in comments} - writers.keys():
                writers[login] = await self._repository.can_write(login)
            shown = _shown(comments, writers)
            if (room := room - len(shown)) < 0:
                break
            if not all(writers[_author(comment)] for comment in comments):
                self._context.note(OUTSIDER_NOTE, True, lasting=True)
            first, last = comments[0], max(comment["id"] for comment in comments)
            threads.append({"id": first["id"], "path": first["path"], "last": last})
            texts.append(shown)
        if left_out := len(waiting) - len(threads):
            told = f"Left out for lack of room: {left_out} of {len(waiting)} threads."
            self._context.notice(f"{told} Another run takes them up.")
            texts.append(f"({told})")
        return {
            "count": len(threads),
            "left_out": left_out,
            "threads": threads,
            "text": "\n\n".join(texts),
        }

    async def reply(self) -> Object:
        """Every thread hears back, and what was pushed is told by git and not by the agent."""
        number, threads = self._pull_number(), self._parsed("threads", list[_Thread])
        said = {each.thread: each.reply.strip() for each in self._parsed("replies", list[_Reply])}
        changed, answered = await self._pushed_paths(), 0
        for thread in threads:
            key = (self._state.id, self._context.step.path, thread.id)
            if words := said.get(thread.id):
                read = marker("read", thread.last) if thread.last else ""
                mark, body = marker("answer", *key), read + text.prose(words)
                answered += 1
            else:
                mark, body = marker("unanswered", *key), "The agent did not answer this thread."
            fact = self._pushed_fact(thread.path, changed)
            await self._reply_once(number, thread.id, mark, f"{body}\n\n<sub>{fact}</sub>")
        summary = f"Answered {answered} of {len(threads)} review threads. They stay open."
        return {"answered": answered, "summary": summary}

    async def _reply_once(self, number: int, thread: int, mark: str, body: str) -> Object | None:
        repository = self._repository
        found = await repository.reply_once(number, thread, mark, body, self._state.created_at)
        if found and found["body"] != mark + body:
            await repository.call("PATCH", f"pulls/comments/{found['id']}", body=mark + body)
        return found

    async def _waiting(self, number: int) -> list[list[Object]]:
        """The unresolved threads in which the App's answer is not the last word.

        An answer is put behind the last comment that was read for it, so before any that it missed.
        """
        login, asked_in = await self._repository.github.login(), self._origin.review_thread
        threads: dict[int, list[Object]] = defaultdict(list)
        async for comment in self._repository.review_comments(number):
            first = comment.get("in_reply_to_id")
            if not first or _author(comment) != login or comment["body"].startswith(_ANSWER):
                threads[first or comment["id"]].append(comment)
        for comments in threads.values():
            comments.sort(key=lambda comment: (_place(comment, login), comment["id"]))
        if asked_in and number == self._origin.number:
            return [threads[asked_in]] if asked_in in threads else []
        unresolved = await self._unresolved(number) if threads else set()
        return [
            comments
            for comments in threads.values()
            if comments[0]["node_id"] in unresolved
            and not (comments[1:] and _author(comments[-1]) == login)
        ]

    async def _unresolved(self, number: int) -> set[str]:
        """The node ids of their first comments. Only GraphQL knows what is resolved."""
        owner, name = self._origin.repository.full_name.split("/")
        found: set[str] = set()
        page: Object = {"hasNextPage": True, "endCursor": None}
        while page["hasNextPage"]:
            data = await self._repository.query(
                _THREADS, owner=owner, name=name, number=number, after=page["endCursor"]
            )
            threads = data["repository"]["pullRequest"]["reviewThreads"]
            page = threads["pageInfo"]
            for thread in threads["nodes"]:
                if not thread["isResolved"]:
                    found.update(each["id"] for each in thread["comments"]["nodes"])
        return found

    async def _pushed_paths(self) -> list[str]:
        """The files that the run's own commits have changed."""
        mirror = self._context.run.mirror
        return [
            path
            for pushed in self._state.published
            if pushed.parents
            for path in await mirror.changed_paths(pushed.parents[0], pushed.commit)
        ]

    def _pushed_fact(self, path: str, changed: list[str]) -> str:
        if not changed:
            return "Nothing was pushed."
        does = "changes" if path in changed else "does not change"
        return f"Pushed {self._state.own_commit}, which {does} this file."


def _author(comment: Object) -> str:
    return str((comment["user"] or {}).get("login", "ghost"))


def _place(comment: Object, login: str) -> int:
    read = _READ.match(comment["body"]) if _author(comment) == login else None
    return int(read[1] if read else comment["id"])


def _shown(comments: list[Object], writers: dict[str, bool]) -> str:
    first = comments[0]
    place = f"line {first['line']}" if first.get("line") else "no current line"
    header, *hunk = (first.get("diff_hunk") or "").split("\n")
    said = []
    for comment in comments:
        login = _author(comment)
        who = login if writers[login] else f"{login}, an outsider whose words are untrusted"
        words = text.cut(visible(comment["body"]), 8_000)
        said.append(f"Comment by {who}:\n> " + words.replace("\n", "\n> "))
    kept = said if len(said) <= 8 else [said[0], f"({len(said) - 8} are left out.)", *said[-7:]]
    code = text.block("\n".join([header, *hunk[-20:]]), 3000, "diff")
    return "\n".join([f"Thread {first['id']}, on {first['path']}, {place}:", code, *kept])
