"""Drives a provider the way the engine does, keeping the session's turns."""

from contextlib import aclosing

from engine.agents.contract import Notice, Request, ToolResult, Turn
from github_app.testing.model import call, fail, say

BUSY = fail(529, "Overloaded", {"retry-after": "0"})


class Agent:
    def __init__(self, provider, model, sandbox):
        self.provider, self.model, self.sandbox = provider, model, sandbox
        self.history = []
        self.chunks = []

    async def run(self, prompt="Do it.", script=None, *, until=None, **fields):
        """The last chunk. With `until`, the stream is closed at the first chunk that it accepts."""
        if script is not None:
            self.model.script = script
        self.chunks = []
        request = Request(prompt=prompt, history=list(self.history), sandbox=self.sandbox, **fields)
        async with aclosing(self.provider.run(request)) as stream:
            async for chunk in stream:
                self.chunks.append(chunk)
                if isinstance(chunk, Turn):
                    self.history.append(chunk.data)
                if until and until(chunk):
                    break
        return self.chunks[-1]

    async def use(self, tool, /, **given):
        """The result of one tool call, in a fresh session."""
        self.history = []
        await self.run(script=[call(tool, **given), say("Done.")])
        (result,) = self.seen(ToolResult)
        assert self.sent.tool_results == [result.text]
        return result

    def seen(self, kind):
        return [chunk for chunk in self.chunks if isinstance(chunk, kind)]

    @property
    def notices(self):
        return "\n".join(notice.text for notice in self.seen(Notice))

    @property
    def sent(self):
        return self.model.requests[-1]

    async def sh(self, script):
        done = await self.sandbox.capture(["bash", "-ec", script], timeout=20)
        assert done.exit.code == 0, done.output
        return done.output.decode()

    async def put(self, path, data):
        await self.sandbox.write(f"{self.sandbox.places.worktree}/{path}", data)

    async def get(self, path):
        return await self.sandbox.read(f"{self.sandbox.places.worktree}/{path}", limit=10**7)
