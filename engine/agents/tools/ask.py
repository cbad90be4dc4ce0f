"""Ask: a question for the person who started the run."""

from pydantic import Field

from engine.agents.contract import Question
from engine.agents.tools.tool import Bench, Input, Output, define


class AskInput(Input, frozen=True):
    question: str = Field(
        pattern=r"\S",
        max_length=10_000,
        description="What you need to know, why, and the options that you see.",
    )


async def _ask(given: AskInput, bench: Bench) -> Output:
    await bench.emit(Question(given.question))
    return Output("The question is sent. The answer comes in the next message.")


ASK = define(
    "Ask",
    "Ask the maintainer a question, and wait for the answer. The whole run stops until they reply, "
    "which may take days, and you have few questions. Ask only when the task can be read in ways "
    "that lead to very different work and the repository does not settle it. Put all your "
    "questions in one call.",
    AskInput,
    _ask,
    subject="question",
    writes=False,
)
