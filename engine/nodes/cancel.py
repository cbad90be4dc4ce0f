"""`cancel`: ends the workflow."""

from engine.language.model import Cancel
from engine.runtime.context import Context
from engine.runtime.events import NodeOutput
from engine.runtime.signals import Cancelled


async def run(context: Context, work: Cancel) -> NodeOutput:
    raise Cancelled(context.render(work.reason))
