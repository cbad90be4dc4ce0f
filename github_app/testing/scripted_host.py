"""Plays a test case on the real engine. No model is called, and nothing leaves the machine."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from engine.dispatch.in_process import drive_one
from engine.language.model import Approval, Loop, Plan, PlanStep, Prompt
from engine.language.values import json_of, text_of
from engine.runtime import events as ev
from engine.runtime import outputs
from engine.runtime.context import Context, Runner
from engine.runtime.run import Run
from engine.runtime.signals import NodeFailed
from engine.runtime.state import RunState
from engine.service import Engine
from engine.store.runs import ACTIVE
from github_app.cli.local_host import LocalHost
from github_app.cli.local_runs import request_for
from github_app.cli.project import Project
from github_app.testing.cases import Case


class ScriptedHost(LocalHost):
    def __init__(self, case: Case) -> None:
        super().__init__(live=False)
        self.case = case
        self.faults: list[str] = []
        self.prompts: dict[str, list[str]] = defaultdict(list)
        self.uses: dict[str, int] = defaultdict(int)

    def runner(self, context: Context) -> Runner | None:
        work = context.node.work
        # A loop or a gate runs for real; a script for it goes to the agent inside.
        scripted = self._key(context) and not isinstance(work, Loop | Approval | Plan | PlanStep)
        return (
            self._follow_script if scripted or isinstance(work, Prompt) else super().runner(context)
        )

    def forge(self, state: RunState) -> None:
        return None

    async def stopping(self, run: Run) -> None:
        """A test leaves no branch behind."""

    def tell(self, text: str) -> None:
        """A test prints only its verdict."""

    def _key(self, context: Context) -> str | None:
        return next((k for k in (context.step.path, context.node.id) if k in self.case.nodes), None)

    async def _follow_script(self, context: Context, work: Any) -> ev.NodeOutput:
        key = self._key(context)
        if key is None:
            raise self._fault(f"`{context.step.path}` needs an agent. Script it under `nodes`.")
        script, use = self.case.nodes[key], self.uses[key]
        self.uses[key] += 1
        if isinstance(work, Prompt):
            self.prompts[key].append(context.render(work.text))
        if "fails" in script.model_fields_set:
            raise NodeFailed(script.fails, fatal=True)
        if script.outputs and use >= len(script.outputs):
            raise self._fault(f"`{key}` ran more than the {use} times that its `outputs` cover.")
        value = script.outputs[use] if script.outputs else script.output
        if not (isinstance(work, Prompt) and (schema := context.node.output_format)):
            return await context.text_output(text_of(value))
        if problems := outputs.schema_problems(schema, text_of(value)):
            raise self._fault(f"The output scripted for `{key}` breaks its schema:\n{problems}")
        return await context.json_output(outputs.find_json(text_of(value)))

    def _fault(self, message: str) -> NodeFailed:
        self.faults.append(message)
        return NodeFailed(message, fatal=True)


async def play(project: Project, host: ScriptedHost, engine: Engine) -> list[str]:
    """What differs from the case's expectations."""
    case = host.case
    request = await request_for(
        engine, project, case.workflow, case.message, case.inputs, in_place=False, throwaway=True
    )
    state = await drive_one(engine, await engine.create(request), asyncio.Event())
    for typed in case.answers:
        verb, _, text = typed.strip().partition(" ")
        state = await engine.answer(
            state.id, ev.Answer(verb=verb.lower(), by="the test", text=text)
        )
        if state.status in ACTIVE:
            state = await drive_one(engine, state.id, asyncio.Event())
    faults = [*host.faults, *_differences(engine, host, state)]
    await engine.remove_folder(state.id)
    return faults


def _differences(engine: Engine, host: ScriptedHost, state: RunState) -> Iterator[str]:
    case, expect = host.case, host.case.expect
    if state.status != expect.status:
        message = engine.blobs.text(state.wait.opened.message) if state.wait else ""
        cause = state.ended.summary if state.ended else message
        yield f"The run is {state.status}, not {expect.status}. {cause}".strip()
    known = {*state.steps, *dict(state.created.outline)}
    for path, status in expect.nodes.items():
        found = state.step(path).status if path in known else "unknown"
        if found != status:
            yield f"`{path}` is {found}, not {status}."
    for path, wanted in expect.outputs.items():
        output = state.step(path).output
        text = engine.blobs.text(output.content) if output else None
        if text is None or not _same(text, wanted):
            yield f"The output of `{path}` is {json_of(text)[:300]}, not {json_of(wanted)}."
    for key, wanted in expect.prompts.items():
        if not any(wanted in prompt for prompt in host.prompts[key]):
            yield f"No prompt of `{key}` contains {json_of(wanted)}."
    for key in case.nodes.keys() - host.uses.keys() - known:
        yield f"`{key}` is scripted, but the run has no such node."


def _same(text: str, wanted: Any) -> bool:
    try:
        return text == wanted if isinstance(wanted, str) else outputs.find_json(text) == wanted
    except ValueError:
        return False
