"""Finds the runner for a node."""

from engine.language import model
from engine.nodes import agent, approval, cancel, child, for_each, judge, loop, plan, setup, shell
from engine.runtime.context import Context, Runner

_RUNNERS: dict[type, Runner] = {
    model.Prompt: agent.run,
    model.Shell: shell.run,
    model.Loop: loop.run,
    model.Approval: approval.run,
    model.Judge: judge.run,
    model.Plan: plan.run,
    model.PlanStep: plan.run_step,
    model.Cancel: cancel.run,
    model.Child: child.run,
}


def runner_for(context: Context) -> Runner:
    if context.node.for_each:
        return for_each.run
    if runner := context.run.host.runner(context):
        return runner
    return setup.run if context.node.kind == setup.KIND else _RUNNERS[type(context.node.work)]
