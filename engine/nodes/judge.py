"""`judge`: a read-only agent answers yes or no, and the engine acts on a no."""

from dataclasses import replace

from engine.checks.fingerprints import files_now, fingerprint
from engine.language.model import Judge
from engine.language.references import Template
from engine.nodes import agent
from engine.runtime import outputs, rework
from engine.runtime.context import Context
from engine.runtime.events import NodeOutput

_INSTRUCTION = """

You are a judge, and can only read. Look at the evidence yourself, and take no earlier claim on \
trust. Reply with a JSON object: `answer` is "yes" or "no", and `reason` gives the evidence in one \
to three sentences. After a "no", that reason is all that whoever redoes the work will be told."""

_UNCHANGED = "Nothing has changed since the last rejection, so it stands:\n\n"


async def run(context: Context, work: Judge) -> NodeOutput:
    step, question = context.step, work.question
    guidance = step.now.guidance  # it is for the maker, even if the judge hears it first
    seen = fingerprint((await files_now(context)).digest, agent.task_of(context, question))
    earlier = step.notes.get("verdict", {})
    unchanged = earlier.get("fingerprint") == seen and earlier["answer"] == "no"
    if unchanged:
        verdict = {"answer": "no", "reason": earlier["reason"]}
    else:
        asked = replace(question, text=Template((*question.text.parts, _INSTRUCTION)))
        given = outputs.whole(await agent.run(context, asked), context.run.blobs)
        assert isinstance(given, dict)
        verdict = {"answer": given["answer"], "reason": given["reason"]}
        noted = {**verdict, "fingerprint": seen, "generation": step.now.number}
        context.note("verdict", noted, lasting=True)
    if verdict["answer"] == "no" and work.back_to:
        redone = unchanged and earlier["generation"] != step.now.number
        reason = (_UNCHANGED if redone else "") + verdict["reason"]
        again = rework.send_back(context, work.back_to, reason, work.max_returns + 1)
        again.guidance = guidance
        raise again
    return await context.json_output(verdict)
