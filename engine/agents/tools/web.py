"""The WebFetch tool. It runs curl in the sandbox, so the node's network policy applies."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from email.parser import BytesHeaderParser
from html.parser import HTMLParser

from pydantic import Field

from engine.agents.tools.tool import Bench, Input, Output, ToolFailed, define, shorten
from engine.workspace.contract import Sandbox

_MOST_BYTES = 5_000_000
_HEAD = re.compile(rb"HTTP/[\d.]+ (\d{3})[^\n]*\n(.*?)(?<=\n)\r?\n", re.DOTALL)
_HIDDEN = {"script", "style", "svg", "template", "noscript"}
_BLOCKS = re.compile(r"p|div|br|li|tr|h[1-6]|pre|section|article|title|dt|dd|blockquote")


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Message
    body: bytes


async def fetch(
    url: str,
    sandbox: Sandbox,
    *,
    timeout: float,
    headers: Mapping[str, str] | None = None,
    post: bytes | None = None,
) -> Response:
    argv = ["curl", "-qsSig", "--suppress-connect-headers", "--compressed"]
    argv += ["--proto", "=http,https", "--max-filesize", str(_MOST_BYTES)]
    argv += ["-L"] if post is None else ["--data-binary", "@-"]
    argv += [f"-H{name}: {value}" for name, value in (headers or {}).items()]
    done = await sandbox.capture(
        [*argv, "--url", url], stdin=post or b"", timeout=timeout, limit=_MOST_BYTES
    )
    if done.exit.timed_out:
        raise ToolFailed(f"{url} did not answer within {timeout:g} seconds.")
    if done.size > _MOST_BYTES:
        raise ToolFailed(f"{url} is larger than {_MOST_BYTES:,} bytes.")
    head = _HEAD.match(done.output)
    if done.exit.code or not head or (done.exit.refusals and int(head[1]) >= 400):
        cause = " ".join(done.exit.refusals) or done.output[-300:].decode(errors="replace").strip()
        raise ToolFailed(f"Could not fetch {url}. {cause}")
    while head[1][:1] in b"13" and (following := _HEAD.match(done.output, head.end())):
        head = following
    parsed = BytesHeaderParser().parsebytes(head[2])
    return Response(int(head[1]), parsed, done.output[head.end() :])


class FetchInput(Input, frozen=True):
    url: str = Field(pattern=r"^(?i:https?)://[^\s\x00]+$", description="An http or https address.")


async def _web_fetch(given: FetchInput, bench: Bench) -> Output:
    response = await fetch(given.url, bench.sandbox, timeout=60)
    kind = response.headers.get_content_type()
    if b"\0" in response.body[:8000]:
        raise ToolFailed(f"{given.url} is not text: it is {kind}.")
    text = response.body.decode(errors="replace")
    if kind == "text/html":
        text = await asyncio.to_thread(_Page().text_of, text)
    text = await shorten(text, bench)
    return (
        Output(text) if response.status < 300 else Output(f"HTTP {response.status}\n{text}", True)
    )


class _Page(HTMLParser):
    def text_of(self, html: str) -> str:
        self._parts: list[str] = []
        self._hidden = 0
        self._link: str | None = None
        # A last tag flushes the text: `close` would too, in quadratic time on some broken pages.
        with suppress(AssertionError):  # how the parser rejects a bad declaration
            self.feed(html + "<p>")
        lines = (line.rstrip() for line in "".join(self._parts).split("\n"))
        return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden += tag in _HIDDEN
        if tag == "a":
            self._link = dict(attrs).get("href")
        self.handle_data("\n" if _BLOCKS.fullmatch(tag) else " " if tag in ("td", "th") else "")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = max(self._hidden - (tag in _HIDDEN), 0)
        if tag == "a" and self._link and not self._link.startswith("#"):
            self.handle_data(f" ({self._link})")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._parts.append(data)


WEB_FETCH = define(
    "WebFetch",
    "Fetch a web page or a text file; HTML comes back as plain text with its links. It works only "
    "for hosts that the workflow has opened to this step, and by default there are none.",
    FetchInput,
    _web_fetch,
    subject="url",
    writes=False,
)
