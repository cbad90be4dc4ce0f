"""`prompt` and `command`: one task for an agent, with every turn in the journal."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import asdict
from typing import Any

from engine.agents import contract
from engine.checks import requirements
from engine.language.model import Prompt
from engine.language.values import Json, text_of
from engine.runtime import budget, halts, outputs, rework, sessions
from engine.runtime import events as ev
from engine.runtime.context import Context
from engine.runtime.signals import Halt, NodeFailed, Waiting

_QUESTION = "question"
_REASKS = 3
_REASK = """\
Your reply could not be used:

{problems}

Reply again with only a JSON value that follows the schema."""


async def run(context: Context, work: Prompt) -> ev.NodeOutput:
    prompt = _prompt(context, work)
    if context.step.now.session is None:
        await sessions.open_for(context, work)
    async with context.site.working():
        result = await _converse(context, work, prompt)
        if schema := context.node.output_format:
            output = await context.json_output(await _valid_json(context, work, schema, result))
        else:
            output = await context.text_output(result.last if work.reply == "last" else result.text)
    if work.persist:
        await sessions.persist(context)
    return output


def task_of(context: Context, work: Prompt) -> str:
    task, issue = context.render(work.text), context.scope.frame.context
    return f"{task}\n\n---\n\n{issue}" if issue and work.append_context else task


def _prompt(context: Context, work: Prompt) -> str | None:
    """What the session has not heard yet. With nothing, the agent goes on from its last turn."""
    now, blobs = context.step.now, context.run.blobs
    if now.briefed:
        unheard = now.rejection if not now.rejection_heard else None
        parts = rework.briefing(blobs.text(unheard) if unheard else None, now.guidance)
        return "\n\n".join(parts) or None
    rejected = (context.rejected_step or context.step).now
    reason = blobs.text(rejected.rejection) if rejected.rejection else None
    briefing = rework.briefing(reason, now.guidance or rejected.guidance)
    return "\n\n".join([task_of(context, work), *requirements.for_maker(context), *briefing])


async def _valid_json(
    context: Context, work: Prompt, schema: Mapping[str, Any], result: contract.Result
) -> Json:
    reasks = 0
    while problems := outputs.schema_problems(schema, result.last):
        if reasks == _REASKS:
            summary = f"After {reasks} re-asks, the reply of `{context.step.path}` still breaks"
            raise Halt("bad_result", f"{summary} its `output_format`:\n\n{problems}")
        reasks += 1
        result = await _converse(context, work, _REASK.format(problems=problems))
    return outputs.find_json(result.last)


async def _converse(context: Context, work: Prompt, prompt: str | None) -> contract.Result:
    run, session = context.run, context.step.now.session
    assert session
    shown = ("WORKFLOW_ID", "ARTIFACTS_DIR", "STATE_DIR", "BASE_BRANCH")
    variables = {name: text_of(v) for name, v in context.variables().items() if name in shown}
    request = contract.Request(
        prompt=prompt,
        history=await asyncio.to_thread(lambda: [run.blobs.read(turn) for turn in session.turns]),
        sandbox=await context.sandbox(),
        model=work.agent.model,
        options=context.render_all(work.agent.options),
        output_schema=context.node.output_format,
        may_ask=work.max_asks > 0,
        files=run.sources.repository_texts(),
        env={**run.config.env, **variables},
    )
    try:
        provider = run.providers.get(work.agent.provider)
        await provider.prepare()
        async with aclosing(provider.run(request)) as stream:
            result = await _follow(context, work, stream)
    except contract.AgentError as error:
        kind = error.kind
        raise NodeFailed(str(error), transient=kind == "transient", fatal=kind == "fatal") from None
    if result is None or not result.text.strip():
        raise NodeFailed("The agent ended without a reply.")
    return result


async def _follow(
    context: Context, work: Prompt, stream: AsyncGenerator[contract.Chunk, None]
) -> contract.Result | None:
    idle_timeout, open_calls = work.agent.idle_timeout, 0
    while True:
        try:
            # A running tool has a timeout of its own.
            async with asyncio.timeout(None if open_calls > 0 else idle_timeout):
                chunk = await anext(stream, None)
        except TimeoutError:
            silence = f"The model sent nothing for {idle_timeout:g} s (`idle_timeout`)."
            raise NodeFailed(silence, transient=True) from None
        if chunk is None or isinstance(chunk, contract.Result):
            return chunk
        context.run.host.on_chunk(context.step.path, chunk)
        match chunk:
            case contract.Calling():
                await _put_question(context, work)
                await budget.check_call(context, work.agent.options.get("maxBudgetUsd"))
            case contract.Question():
                earlier = context.step.now.notes.get(_QUESTION)
                context.note(_QUESTION, "\n\n".join(filter(None, (earlier, chunk.text))))
            case contract.ToolCall():
                open_calls += 1
            case contract.ToolResult():
                open_calls -= 1
            case contract.Usage():
                context.record(ev.Spent, **asdict(chunk))
            case contract.Notice():
                context.notice(chunk.text)
            case contract.Turn():
                turn = await context.run.blobs.put(chunk.data)
                context.record(ev.TurnRecorded, turn=turn, wrote=chunk.wrote)
                if chunk.wrote and not context.run.state.created.checkout:
                    await context.site.checkpoint()
                await context.flush()


async def _put_question(context: Context, work: Prompt) -> None:
    """Stop for the question that the agent asked in its last turn, if it asked one."""
    step = context.step
    if not (question := step.now.notes.get(_QUESTION)):
        return
    asked = step.notes.get("asked", 0)
    message = await context.run.blobs.put(question)
    context.note(_QUESTION, None)
    if asked >= work.max_asks * step.allowances:
        raise Halt(
            "bad_result",
            f"`{step.path}` has asked its {asked} questions (`max_asks`), so its task may be "
            f"unclear. Text after `retry` answers this one:\n\n{question}",
        )
    context.note("asked", asked + 1, lasting=True)
    context.record(ev.WaitOpened, message=message, choices={halts.ANSWER: "reply to the agent"})
    raise Waiting
