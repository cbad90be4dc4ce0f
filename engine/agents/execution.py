"""Carrying out the tool calls of one reply."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import aclosing
from itertools import groupby

from engine.agents import hooks
from engine.agents.contract import AgentError, Chunk, Request, ToolCall, ToolResult
from engine.agents.options import Options
from engine.agents.tools.tool import Bench, Output, Tool, ToolFailed, clip, other_names
from engine.agents.transcript import Answer, Call

_AT_ONCE = 8
# For all the results of one reply, so that a request to summarise the session still fits.
_MOST_CHARACTERS = 180_000
_LEAST_CHARACTERS = 1000
_MOST_IMAGE_BYTES = 12_000_000


class Batch:
    """Neighbouring calls to concurrent tools run together, and all others one at a time."""

    def __init__(self, tools: Mapping[str, Tool], request: Request, options: Options) -> None:
        self.answers: list[Answer] = []
        self.wrote = False
        self.stop: AgentError | None = None  # set by a hook
        self._tools = tools
        self._options = options
        self._emitted: asyncio.Queue[Chunk | None] = asyncio.Queue()
        self._bench = Bench(request.sandbox, request.env, self._emit)

    async def run(self, calls: Sequence[Call]) -> AsyncGenerator[Chunk, None]:
        for group in self._groups(calls):
            for call in group:
                yield ToolCall(call.name, call.input, self._summary(call))
            async with aclosing(self._run_together(group)) as chunks:
                async for chunk in chunks:
                    yield chunk
            for call, answer in zip(group, self.answers[-len(group) :], strict=True):
                yield ToolResult(call.name, answer.text, answer.failed)

    def _groups(self, calls: Sequence[Call]) -> Iterator[list[Call]]:
        def company(call: Call) -> object:
            tool = self._tools.get(call.name)
            return tool.writes if tool and tool.concurrent else call.id

        for _, neighbours in groupby(calls, company):
            group = list(neighbours)
            yield from (group[at : at + _AT_ONCE] for at in range(0, len(group), _AT_ONCE))

    async def _run_together(self, group: list[Call]) -> AsyncGenerator[Chunk, None]:
        tasks = [asyncio.create_task(self._answer(call)) for call in group]
        everything = asyncio.gather(*tasks)
        everything.add_done_callback(lambda _: self._emitted.put_nowait(None))
        try:
            while (chunk := await self._emitted.get()) is not None:
                yield chunk
                self._emitted.task_done()
            self._emitted.task_done()
            for answer in everything.result():
                self.answers.append(self._fitted(answer))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(everything, *tasks, return_exceptions=True)

    async def _emit(self, chunk: Chunk) -> None:
        # Waiting for the engine to take it is what lets a `Calling` be refused in time.
        self._emitted.put_nowait(chunk)
        await self._emitted.join()

    async def _answer(self, call: Call) -> Answer:
        notes: list[str] = []
        try:
            output = await self._attempt(call, notes)
        except ToolFailed as error:
            output = Output(str(error), failed=True)
        return Answer(
            id=call.id,
            text=output.text if output.text.strip() else "(no output)",
            failed=output.failed,
            image=output.image,
            notes=tuple(notes),
        )

    async def _attempt(self, call: Call, notes: list[str]) -> Output:
        tool = self._tools.get(call.name)
        if tool is None:
            offered = ", ".join(self._tools) or "none"
            raise ToolFailed(f"{call.name} is not available in this step. Your tools: {offered}.")
        if call.malformed:
            raise ToolFailed("Not run: the input was not a valid JSON object. Send it again.")
        before = self._consult("PreToolUse", tool, notes)
        if self.stop:
            raise ToolFailed(f"Not run. {self.stop}")
        if before.denial:
            raise ToolFailed(f"The workflow does not allow this call: {before.denial}")
        try:
            output = await tool.run(call.input | before.input, self._bench)
            self.wrote |= tool.writes
        except ToolFailed as error:
            output = Output(str(error), failed=True)
        after = self._consult("PostToolUseFailure" if output.failed else "PostToolUse", tool, notes)
        notes += filter(None, [after.denial])
        if after.mcp_output is not None and tool.name.startswith("mcp__"):
            replacement = after.mcp_output
            return Output(replacement if isinstance(replacement, str) else json.dumps(replacement))
        return output

    def _consult(self, event: str, tool: Tool, notes: list[str]) -> hooks.Verdict:
        verdict = hooks.consult(self._options, event, tool.name, *other_names(tool.name))
        notes += verdict.notes
        self.stop = self.stop or verdict.stop
        return verdict

    def _fitted(self, answer: Answer) -> Answer:
        room = _MOST_CHARACTERS - sum(len(earlier.text) for earlier in self.answers)
        text, image = clip(answer.text, max(room, _LEAST_CHARACTERS)), answer.image
        if sum(len(a.image.base64) for a in (*self.answers, answer) if a.image) > _MOST_IMAGE_BYTES:
            image = None
        if (text, image) != (answer.text, answer.image):
            text += "\n[These calls returned too much at once. Ask for the rest separately.]"
        return answer.model_copy(update={"text": text, "image": image})

    def _summary(self, call: Call) -> str:
        tool = self._tools.get(call.name)
        subject = str(call.input.get(tool.subject, "")) if tool else ""
        subject = subject.removeprefix(self._bench.sandbox.places.worktree + "/")
        line = " ".join(f"{call.name} {subject[:400]}".split())
        return line if len(line) <= 100 else line[:99] + "…"
