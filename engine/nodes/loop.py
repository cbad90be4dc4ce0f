"""`loop` and `loop_group`: a body that runs in one scope per iteration until a condition holds."""

from dataclasses import asdict, dataclass, replace

from engine.language.model import Loop
from engine.nodes import until
from engine.runtime import outputs, programs, scheduler, sessions
from engine.runtime.context import Context
from engine.runtime.events import NodeOutput
from engine.runtime.scope import Scope
from engine.runtime.signals import Cancelled, NodeFailed
from engine.runtime.state import LAP

_UNTIL_BASH_TIMEOUT = 120
_CHOICES = {
    "approve": "finish if the loop is done; with text, run another iteration on that feedback",
    "reject": "cancel the run",
}


@dataclass(frozen=True, slots=True)
class _Lap:
    """Where the loop stands. It is noted in the journal, so a resume starts from here."""

    limit: int
    number: int = 1
    feedback: str | None = None  # from the gate before this iteration
    carried: str | None = None
    done: bool | None = None  # None until this iteration has been judged


async def run(context: Context, work: Loop) -> NodeOutput:
    noted = context.step.now.notes.get(LAP)
    lap = _Lap(**noted) if noted else _Lap(work.max_iterations)
    while lap.number <= lap.limit:
        scope = _iteration(context, work, lap)
        if lap.done is None or context.step.now.rechecking:
            await scheduler.run_scope(context.run, scope)
            scheduler.require_no_failure(context.run, scope)
        if lap.done is None:
            lap = _note(context, replace(lap, done=await _is_done(context, work, scope)))
        link = work.body.last_session if work.group else context.node.id
        session = sessions.follow(context.run, scope, link)
        feedback = await _feedback(context, work, scope, lap)
        if lap.done and feedback is None:
            sessions.adopt(context, session)
            return await _output(context, work, scope)
        carried = None if work.fresh_context else session
        lap = _note(context, _Lap(lap.limit, lap.number + 1, feedback, carried))
    _note(context, replace(lap, limit=lap.limit + work.max_iterations))  # for a retry
    raise NodeFailed(f"The loop was not done after {lap.limit} iterations (`max_iterations`).")


def _note(context: Context, lap: _Lap) -> _Lap:
    context.note(LAP, asdict(lap))
    return lap


def _iteration(context: Context, work: Loop, lap: _Lap) -> Scope:
    after_gate = lap.feedback is not None
    previous = None
    if lap.number > 1 and not after_gate:
        previous = context.subscope(str(lap.number - 1), work.body)
    variables = {
        "LOOP_USER_INPUT": lap.feedback or "",
        "LOOP_PREV_OUTPUT": _text(context, work, previous) if previous and not work.group else "",
    }
    scope = context.subscope(
        str(lap.number), work.body, previous=previous, carried=lap.carried, variables=variables
    )
    # A session that is carried on has already heard why the loop was sent back.
    return replace(scope, sent_back=None) if lap.carried and not work.group else scope


async def _is_done(context: Context, work: Loop, scope: Scope) -> bool:
    result, blobs = scheduler.result_of(context.run, scope), context.run.blobs
    if work.until and until.is_signalled(blobs.text(result.content), work.until):
        return True
    if work.until_field:
        fields = outputs.whole(result, blobs)
        if isinstance(fields, dict) and fields.get(work.until_field) is True:
            return True
    if work.until_bash is None:
        return False
    earlier = _text(context, work, scope.previous) if scope.previous else ""
    scope = replace(scope, variables={**scope.variables, "LOOP_PREV_OUTPUT": earlier})
    async with context.site.working():
        inside = replace(context, scope=scope)
        ran = await programs.run(inside, work.until_bash, _UNTIL_BASH_TIMEOUT, one_log=True)
    if ran.exit.timed_out:
        raise NodeFailed(ran.explain("`until_bash`", blobs))
    return ran.ok


async def _feedback(context: Context, work: Loop, scope: Scope, lap: _Lap) -> str | None:
    """What the person wants of the next iteration; None if there is no gate, or nothing more."""
    if work.gate_message is None or (lap.done and (lap.number > 1 or work.signal_completes)):
        return None
    state = "The loop's condition is met" if lap.done else "The loop's condition is not met yet"
    message = (
        f"{context.render(work.gate_message)}\n\n"
        f"{state} after iteration {lap.number}:\n\n{_text(context, work, scope)}"
    )
    answer = await context.ask(str(lap.number), message, _CHOICES)
    if answer.verb == "reject":
        raise Cancelled.by_rejection(answer)
    return answer.text or (None if lap.done else "Approved")


def _text(context: Context, work: Loop, scope: Scope) -> str:
    result = scheduler.result_of(context.run, scope)
    text = context.run.blobs.text(result.content)
    return text if result.structured else until.without_signal(text, work.until)


async def _output(context: Context, work: Loop, scope: Scope) -> NodeOutput:
    result = scheduler.result_of(context.run, scope)
    return result if result.structured else await context.text_output(_text(context, work, scope))
