"""`setup`: installs what the tests need, once per worktree, before the first node."""

from engine.language import programs as language
from engine.language.model import Child, Graph, Node, Retry, Shell, Workflow
from engine.language.programs import Program
from engine.rights import Rights
from engine.runtime import events as ev
from engine.runtime import programs, scheduler
from engine.runtime.context import Context
from engine.runtime.run import Run
from engine.runtime.scope import Frame, Scope
from engine.runtime.signals import Halt
from engine.runtime.state import SETUP_PATH

KIND = "setup"
_SUBMODULES = "submodules"
_TIMEOUT = 1800


async def prepare(run: Run, frame: Frame, path: str = "") -> None:
    """Set the frame's worktree up, for its child runs too, unless the journal shows it done."""
    steps = dict(enumerate(_programs(frame.workflow).values()))
    base = f"{path}/{SETUP_PATH}" if path else SETUP_PATH
    has_submodules = "repo/.gitmodules" in run.sources.files and not run.state.created.checkout
    if has_submodules and run.config.init_submodules:
        fetch = language.bash("git submodule update --init --recursive")
        await _step(run, frame, _SUBMODULES, f"{base}[{_SUBMODULES}]", fetch)
    for number, program in steps.items():
        await _step(run, frame, KIND, f"{base}[{number}]" if number else base, program)


async def run(context: Context, work: Shell) -> ev.NodeOutput:
    site, state = context.site, context.run.state
    async with site.checking():
        # A child's worktree may start from files that an agent has written.
        trusted = not site.name or site.tree == state.created.base_tree
        sandbox = await site.workspace.sandbox(
            Rights(network="public" if trusted else "none"), setup=True
        )
        try:
            ran = await programs.run(
                context, work.program, work.timeout, one_log=True, sandbox=sandbox
            )
        finally:
            await site.workspace.end_setup()
    context.record(ev.Logged, log=ran.log)
    if context.node.id == _SUBMODULES:
        if not ran.ok:  # many repositories' tests do not need them
            context.notice(ran.explain("Fetching the submodules", context.run.blobs, 300))
    elif not ran.ok:
        cause = ran.explain("The repository's setup", context.run.blobs, 6000)
        why = "" if trusted else "\n\nIt had no network, because the run had changed files before."
        raise Halt("unavailable", cause + why)
    else:
        graph = context.scope.frame.workflow.graph
        await site.workspace.share_setup({node.rights for node in graph.walk()})
    return ev.NodeOutput()


def _programs(workflow: Workflow) -> dict[str, Program]:
    """The `setup` of the workflow, and of each child that shares its worktree, by its text."""
    found = {workflow.setup.text: workflow.setup} if workflow.setup else {}
    for node in workflow.graph.nodes.values():
        if not (isinstance(node.work, Child) and node.work.own_worktree):
            for child in node.workflows:
                found |= _programs(child)
    return found


async def _step(run: Run, frame: Frame, node_id: str, path: str, program: Program) -> None:
    work = Shell(program=program, timeout=_TIMEOUT)
    # Having `retry` is what lets a command start again by itself after a crash.
    node = Node(id=node_id, kind=KIND, work=work, retry=Retry(extra_tries=0))
    scope = Scope(frame=frame, graph=Graph.of(node), path=path, own_id=node_id)
    await scheduler.run_scope(run, scope)
    scheduler.require_no_failure(run, scope)
