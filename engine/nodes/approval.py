"""`approval`: a person decides."""

from itertools import count

from engine.evidence.source import OutOfReach
from engine.evidence.updates import move_base
from engine.language.model import CARRIED, Approval, Graph, Node, Prompt
from engine.language.references import Output
from engine.runtime import halts, rework, scheduler, sessions
from engine.runtime.context import Context
from engine.runtime.events import Answer, NodeOutput
from engine.runtime.scope import Scope
from engine.runtime.signals import Cancelled, Halt, Retest, Rework, SendBack


async def run(context: Context, work: Approval) -> NodeOutput:
    message = shown = _message(context, work)
    read = (r.node for r in work.message.references if isinstance(r, Output))
    quoted = [scope.path_of(name) for name in read if (scope := context.scope.holder_of(name))]
    session = sessions.inherited(context)
    for attempt in count(1):
        answer = await context.ask(str(attempt), shown, _choices(work), quoted)
        if answer.verb == halts.REFRESH:
            raise await _refresh(context, answer.text)
        if answer.verb != "reject" or answer.verb in work.decisions:
            break
        reason, on_reject = answer.text or "Rejected", work.on_reject
        if on_reject and on_reject.back_to:
            said = f"{answer.by} reviewed the work and asks for changes:\n\n{reason}"
            raise rework.send_back(context, on_reject.back_to, said, on_reject.max_attempts)
        if not on_reject or not on_reject.reviser or attempt >= on_reject.max_attempts:
            raise Cancelled.by_rejection(answer)
        revision = _revision(context, on_reject.reviser, attempt, reason, session)
        await scheduler.run_scope(context.run, revision)
        scheduler.require_no_failure(context.run, revision)
        text = context.run.blobs.text(scheduler.result_of(context.run, revision).content)
        shown, session = (
            f"{message}\n\n---\n\nRevised after the last rejection:\n\n{text}",
            revision.path,
        )
        sessions.adopt(context, session)
    return await _output(context, work, answer)


async def _refresh(context: Context, head: str) -> Rework:
    """Others have pushed `head`. A run that has published takes it in where it did so."""
    if published := context.run.state.published:
        return SendBack(context.step.path, published[-1].address.path, None)
    try:
        await move_base(context, head)
    except OutOfReach as reason:
        raise Halt(
            "publish_refused",
            f"The run cannot go on with the new commit {head[:7]}, because {reason}. Cancel it and "
            "start another.",
        ) from None
    return Retest()


def _message(context: Context, work: Approval) -> str:
    """One that quotes no node, such as "Answer the questions above", follows the agent's words."""
    message = context.render(work.message)
    if any(isinstance(reference, Output) for reference in work.message.references):
        return message
    before = (context.run.state.step(context.scope.path_of(i)) for i in context.node.depends_on)
    said = [
        f"`{step.path}` said:\n\n{context.run.blobs.excerpt(step.output.content, 8000)}"
        for step in before
        if step.output and step.kind in ("prompt", "command", "loop")
    ]
    return "\n\n---\n\n".join([*said, message])


def _choices(work: Approval) -> dict[str, str]:
    on_reject = work.on_reject
    if on_reject is None:
        rejecting = "cancel the run"
    elif on_reject.back_to:
        rejecting = f"send the work back to `{on_reject.back_to}` with your reason"
    else:
        rejecting = "have the work revised for your reason"
    return {"approve": "go on", "reject": rejecting, **work.decisions}


def _revision(
    context: Context, reviser: Prompt, attempt: int, reason: str, session: str | None
) -> Scope:
    gate = context.node
    node = Node(
        id=gate.id,
        kind="prompt",
        work=reviser,
        inputs=gate.inputs,
        rights=gate.rights,
        session_before=CARRIED,
    )
    variables = {"REJECTION_REASON": reason}
    return context.subscope(str(attempt), Graph.of(node), carried=session, variables=variables)


async def _output(context: Context, work: Approval, answer: Answer) -> NodeOutput:
    if work.decisions:
        return await context.json_output({"decision": answer.verb, "text": answer.text})
    return await context.text_output((answer.text or "Approved") if work.capture_response else "")
