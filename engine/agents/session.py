"""One request from start to end, on any model layer."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import AsyncExitStack, aclosing

from engine.agents import hooks
from engine.agents.contract import AgentError, Chunk, Notice, Request, Turn
from engine.agents.loop import Loop
from engine.agents.model import Model
from engine.agents.options import Options, read_options
from engine.agents.toolbox import READ_ONLY, open_toolbox
from engine.agents.transcript import Answer, Answers, Prompt, Transcript, as_note

_INTERRUPTED = (
    "This call was interrupted, and its result is lost. It may have run fully, partly or not at "
    "all, and was not run again. Look at the current state before you repeat it. Background "
    "commands may have ended too."
)


async def run(layer: Model, request: Request) -> AsyncGenerator[Chunk, None]:
    options = read_options(request.options)
    transcript = (
        await asyncio.to_thread(Transcript, request.history) if request.history else Transcript()
    )
    for turn in _opening_turns(transcript, request.prompt, options):
        yield turn
    if transcript.result is None:
        async with AsyncExitStack() as stack:
            tools, caveats = await open_toolbox(layer, request, options, stack)
            for caveat in (*caveats, *layer.caveats(layer.resolve(request.model), options)):
                yield Notice(caveat)
            loop = Loop(layer, request, options, tools, transcript)
            async for chunk in await stack.enter_async_context(aclosing(loop.run())):
                yield chunk
    assert transcript.result is not None
    yield transcript.result


def _opening_turns(transcript: Transcript, prompt: str | None, options: Options) -> Iterator[Turn]:
    if calls := transcript.unanswered:
        answers = tuple(Answer(id=call.id, text=_INTERRUPTED, failed=True) for call in calls)
        wrote = any(call.name not in READ_ONLY for call in calls)
        yield transcript.add(Answers(answers=answers), wrote=wrote)
    if prompt is not None:
        yield transcript.add(_submitted(prompt, options))
    elif transcript.last is None:
        raise AgentError("There is neither a prompt nor a session to continue.", "fatal")


def _submitted(prompt: str, options: Options) -> Prompt:
    if not prompt.strip():
        raise AgentError("The prompt is empty. Check the values that it refers to.", "fatal")
    verdict = hooks.consult(options, "UserPromptSubmit")
    if verdict.stop:
        raise verdict.stop
    if verdict.denial:
        raise AgentError(f"A UserPromptSubmit hook blocked the prompt: {verdict.denial}", "fatal")
    return Prompt(text="\n\n".join([prompt, *map(as_note, verdict.notes)]))
