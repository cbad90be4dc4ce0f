"""One node from start to end: conditions, retries, gates and halts, whatever its kind."""

import asyncio
from functools import partial

from engine.evidence import freshness
from engine.language.model import Judge, Prompt, Retry, Shell
from engine.language.values import BadValue
from engine.runtime import artifacts, budget, outputs, rework, triggers
from engine.runtime import events as ev
from engine.runtime.context import Context
from engine.runtime.signals import Cancelled, Halt, NodeFailed, Overridden, Skipped, Waiting
from engine.runtime.state import RunState, Step
from engine.store.blobs import Blobs
from engine.workspace.contract import SandboxUnavailable
from engine.workspace.mirror import GitError

HALTING = (Halt, SandboxUnavailable, GitError)
_AGENT_RETRY = Retry(extra_tries=2)
_NO_RETRY = Retry(extra_tries=0)


async def settle(context: Context) -> None:
    """Bring the node to an end, unless it has one. Raises `Waiting`, `Cancelled` or `Rework`."""
    state, step = context.run.state, context.step
    if step.status == "waiting" and any(wait.path == step.path for wait in state.waits.values()):
        raise Waiting
    if step.status == "cancelled" and step.ended and step.ended_seq > state.retried_seq:
        raise Cancelled(step.ended.detail)
    if _stands(context):
        return
    try:
        if reason := _reason_to_skip(context):
            if step.status != "skipped":
                _end(context, "skipped", detail=reason)
        else:
            await _complete(context)
    except (NodeFailed, BadValue) as error:
        _end(context, "failed", detail=str(error))
    except Skipped as signal:
        _end(context, "skipped", detail=str(signal))
    except Cancelled as signal:
        _end(context, "cancelled", detail=str(signal))
        raise
    except HALTING as error:
        context.run.journal.record(await halt_event(context.run.blobs, step, error))
        raise Waiting from None


async def halt_event(blobs: Blobs, step: Step, error: Exception) -> ev.WaitOpened:
    halt = error if isinstance(error, Halt) else Halt("unavailable", str(error))
    message = await blobs.put(str(halt))
    return ev.WaitOpened(
        address=step.address,
        code=halt.code,
        message=message,
        key=halt.limit,
        grant=halt.grant,
        changes=halt.changes,
    )


def interruption(step: Step) -> Halt:
    return Halt(
        "interrupted",
        f"`{step.path}` was cut off while it ran, and may have done part of its work.",
    )


def _stands(context: Context) -> bool:
    """Whether the node's result still holds. A completed one that does not is voided."""
    state, step, node = context.run.state, context.step, context.node
    if step.status not in ("completed", "failed"):
        return False
    sources = (state.step(context.scope.path_of(source)) for source in node.depends_on)
    outdated = any(source.changed_seq > step.ended_seq for source in sources)
    if step.status == "failed" and not outdated:
        return step.ended_seq > state.retried_seq
    if outdated or (node.always_run and _is_due_again(state, step)):
        context.run.journal.record(ev.Voided(paths=(step.path,)))
        return False
    return True


def _is_due_again(state: RunState, step: Step) -> bool:
    """After any resume, except an answer to the very output that the node gave."""
    answered_last = state.answered and state.resumed_seq != state.retried_seq
    shown = state.answered[-1].opened.quoted if answered_last else ()
    return state.resumed_seq > step.ended_seq and step.path not in shown


def _reason_to_skip(context: Context) -> str | None:
    state, scope = context.run.state, context.scope
    for part in context.node.conditions:
        ended = {source: state.step(scope.path_of(source)).status for source in part.depends_on}
        if not triggers.allows(part.trigger_rule, ended.values()):
            source = next(source for source, status in ended.items() if status != "completed")
            return f"{source} {'failed' if ended[source] == 'failed' else 'was skipped'}"
        if part.when and not part.when.holds(partial(context.resolve, inputs=part.inputs)):
            return f"not the case: {part.when}"
    return None


async def _complete(context: Context) -> None:
    node, now = context.node, context.step.now
    by = now.vouched.by if now.vouched else None
    if now.vouched:
        output = now.work or await _vouched_output(context, now.vouched)
    elif now.in_flight and isinstance(node.work, Shell) and not (node.retry or node.for_each):
        raise interruption(context.step)
    else:
        await freshness.require_fresh(context)
        try:
            output = await (_in_rounds(context) if node.is_checked else _unchecked(context))
        except Overridden as override:
            assert now.work
            output, by = now.work, override.by
    if node.output_type:
        await artifacts.write_output(context, output)
    _end(context, "completed", output=output, overridden_by=by)


async def _vouched_output(context: Context, vouched: ev.Answer) -> ev.NodeOutput:
    node = context.node
    if isinstance(node.work, Judge):
        return await context.json_output({"answer": "yes", "reason": f"Accepted by {vouched.by}."})
    if not (node.output_format and node.kind in ("prompt", "command")):
        return await context.text_output(vouched.text)
    if problems := outputs.schema_problems(node.output_format, vouched.text):
        raise Halt(
            "bad_result",
            f"Later nodes read the output of `{context.step.path}`, so give it as JSON after "
            f"`accept`. This breaks its `output_format`:\n\n{problems}",
        )
    return await context.json_output(outputs.find_json(vouched.text))


async def _unchecked(context: Context) -> ev.NodeOutput:
    if kept := context.step.now.work:  # a finished row, whose checks are nested too deep to repeat
        context.notice("Its rows' inner checks were not repeated on the new commits.")
        return kept
    return await _work(context)


async def _in_rounds(context: Context) -> ev.NodeOutput:
    from engine.checks import verification  # a review runs a scope of its own

    await verification.take_baseline(context)
    while True:
        if output := context.step.now.work:
            _start(context)
        else:
            output = await _work(context)
            context.record(ev.WorkDone, output=output)
        reason = await verification.rejection(context, output)
        if reason is None:
            return output
        again = rework.send_back(context, context.node.id, reason, context.node.max_rounds)
        await rework.record(context.run, again)


async def _work(context: Context) -> ev.NodeOutput:
    from engine.nodes.registry import runner_for  # some kinds run scopes of their own

    node = context.node
    is_agent = isinstance(node.work, Prompt | Judge)
    retry = _NO_RETRY if node.for_each else node.retry or (_AGENT_RETRY if is_agent else _NO_RETRY)
    tries = 0
    while True:
        budget.check_run(context.run.state)
        _start(context)
        try:
            return await runner_for(context)(context, node.work)
        except NodeFailed as error:
            wanted = error.transient or (retry.on_error == "all" and not error.fatal)
            if not wanted or tries == retry.extra_tries:
                # An outage is not the agent's fault, and its session can go on later.
                if error.transient and is_agent:
                    raise Halt("unavailable", str(error)) from None
                raise
        await asyncio.sleep(retry.delay * 2**tries)
        tries += 1


def _start(context: Context) -> None:
    address = context.step.address
    started = address._replace(attempt=address.attempt + 1)
    node = context.node
    event = ev.NodeStarted(address=started, kind=node.kind, checked=node.is_checked)
    context.run.journal.record(event)


def _end(context: Context, status: str, **fields: object) -> None:
    scope = context.scope
    row = scope.row_key if scope.path == context.step.path else None
    context.record(ev.NodeEnded, kind=context.node.kind, status=status, row=row, **fields)
