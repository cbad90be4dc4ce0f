"""The agent loop: ask the model, run its tools, record both, and go round until it is done."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace

from engine.agents import compaction, repetition
from engine.agents.asking import Asker
from engine.agents.contract import AgentError, Chunk, Notice, Request, Turn
from engine.agents.execution import Batch
from engine.agents.instructions import system_prompt
from engine.agents.model import Model, Question, Rejected
from engine.agents.options import Options
from engine.agents.tools.tool import Tool
from engine.agents.transcript import Answer, Answers, Call, Reply, Transcript


class Loop:
    def __init__(
        self,
        layer: Model,
        request: Request,
        options: Options,
        tools: Sequence[Tool],
        transcript: Transcript,
    ) -> None:
        self._request = request
        self._options = options
        self._tools = {tool.name: tool for tool in tools}
        self._transcript = transcript
        self._asker = Asker(layer, layer.resolve(request.model), options.fallback_model)
        self._question = Question(
            model=self._asker.model,
            system=system_prompt(request, options, has_tools=bool(tools)),
            tools=tools,
            entries=(),
            options=options,
            schema=request.output_schema,
        )

    async def run(self, max_replies: int | None = None) -> AsyncGenerator[Chunk, None]:
        """Go on until the transcript has a result."""
        replies = 0
        while self._transcript.result is None:
            if calls := self._transcript.unanswered:
                step = self._act(calls)
            elif replies == max_replies:
                raise AgentError(f"The agent did not finish in its {replies} turns.", "other")
            elif compaction.is_due(self._transcript, self._asker.model):
                step = self._compact()
            else:
                step = self._think()
                replies += 1
            try:
                async with aclosing(step) as chunks:
                    async for chunk in chunks:
                        yield chunk
            except Rejected as error:
                yield self._withdraw_images(error)

    async def _think(self) -> AsyncGenerator[Chunk, None]:
        question = replace(self._question, entries=self._transcript.visible)
        async with aclosing(self._asker.ask(question)) as items:
            async for item in items:
                yield self._transcript.add(item) if isinstance(item, Reply) else item

    async def _compact(self) -> AsyncGenerator[Chunk, None]:
        entries = [*self._transcript.visible, compaction.REQUEST]
        question = replace(self._question, entries=entries, schema=None, text_only=True)
        async with aclosing(self._asker.ask(question)) as items:
            async for item in items:
                if not isinstance(item, Reply):
                    yield item
                elif item.text:
                    summary = compaction.summary(item.text, self._transcript.prompt)
                    yield self._transcript.add(summary)
                    yield Notice("The agent's session grew long, and was replaced by a summary.")
                else:
                    raise AgentError("The model gave no summary of its long session.", "other")

    async def _act(self, calls: Sequence[Call]) -> AsyncGenerator[Chunk, None]:
        batch = Batch(self._tools, self._request, self._options)
        async with aclosing(batch.run(calls)) as chunks:
            async for chunk in chunks:
                yield chunk
        *answers, last = batch.answers
        repeats = repetition.repeats([*self._transcript.visible, Answers(answers=(*answers, last))])
        if repeats >= repetition.WARN_AT:
            last = last.model_copy(update={"notes": (*last.notes, repetition.WARNING)})
        yield self._transcript.add(Answers(answers=(*answers, last)), wrote=batch.wrote)
        if batch.stop:
            raise batch.stop
        if repeats >= repetition.STOP_AT:
            raise AgentError(
                f"The agent is stuck: it made the same calls ({calls[-1].name}) {repeats} times "
                "with the same results. Give it more guidance, or a stronger model.",
                "other",
            )

    def _withdraw_images(self, error: Rejected) -> Turn:
        """An image that the API will not take would otherwise fail every later request too."""
        last = self._transcript.last
        if error.suspect == "model" or not isinstance(last, Answers):
            raise error
        answers = tuple(
            Answer(id=answer.id, text=f"The image cannot be shown. {error}", failed=True)
            if answer.image
            else answer
            for answer in last.answers
        )
        if answers == last.answers:
            raise error
        return self._transcript.add(Answers(answers=answers))
