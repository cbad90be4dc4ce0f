"""`setup`: installs what the tests need, once per worktree, before the first node."""

from engine.language.model import Graph, Node, Retry, Shell
from engine.rights import Rights
from engine.runtime import events as ev
from engine.runtime import programs, scheduler
from engine.runtime.context import Context
from engine.runtime.run import Run
from engine.runtime.scope import Frame, Scope
from engine.runtime.signals import Halt
from engine.runtime.state import SETUP_PATH

KIND = "setup"
_TIMEOUT = 1800


async def prepare(run: Run, frame: Frame, path: str = "") -> None:
    """Run the workflow's `setup` in the frame's worktree, unless the journal shows it done."""
    if program := frame.workflow.setup:
        work = Shell(program=program, timeout=_TIMEOUT)
        # Having `retry` is what lets a command start again by itself after a crash.
        node = Node(id=KIND, kind=KIND, work=work, retry=Retry(extra_tries=0))
        own_path = f"{path}/{SETUP_PATH}" if path else SETUP_PATH
        scope = Scope(frame=frame, graph=Graph.of(node), path=own_path, own_id=KIND)
        await scheduler.run_scope(run, scope)
        scheduler.require_no_failure(run, scope)


async def run(context: Context, work: Shell) -> ev.NodeOutput:
    workspace = context.site.workspace
    async with context.site.checking():
        sandbox = await workspace.sandbox(Rights(network="public"), setup=True)
        try:
            ran = await programs.run(
                context, work.program, work.timeout, one_log=True, sandbox=sandbox
            )
        finally:
            await workspace.end_setup()
    context.record(ev.Logged, log=ran.log)
    if not ran.ok:
        subject = "No agent has run, because the repository's setup"
        raise Halt("unavailable", ran.explain(subject, context.run.blobs, 6000))
    return ev.NodeOutput()
