"""Compiles the work of each kind of node. A builder gives None after reporting an error."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from engine.language import bindings, files, opinions, plans, programs
from engine.language.agents import agent_for
from engine.language.config import with_rights
from engine.language.document import Place
from engine.language.draft import Draft
from engine.language.formats import check_flag
from engine.language.gates import LONG_TIMEOUT_MS
from engine.language.inputs import mismatches
from engine.language.model import (
    CARRIED,
    Approval,
    Cancel,
    Child,
    FanOut,
    Graph,
    Loop,
    Node,
    OnReject,
    Prompt,
    Shell,
    Work,
)
from engine.language.programs import Program
from engine.language.references import Template, input_variable
from engine.language.schema.nodes import AI, ApprovalSpec, RejectSpec, RepeatKeys, ResumeSpec

_SHELL_TIMEOUT_MS = 120_000
_INLINE_CODE = re.compile(r"""[\n ;(){}&|<>$`"']""")


def _prompt(draft: Draft) -> Prompt:
    spec = draft.spec
    text = _prompt_text(draft, spec.prompt, spec.command, draft.place)
    opens_block = draft.around.entry is not None and not spec.depends_on
    persist = spec.persist_session
    if persist is None:
        persist = draft.scope.file.spec.persist_sessions
    prompt = Prompt(
        text=text,
        agent=agent_for(draft),
        inherits=spec.context == "shared" or (spec.context is None and not opens_block),
        persist=persist
        and spec.context != "fresh"
        and not (draft.scope.level.owner or spec.for_each),
        append_context=draft.lacks_context(text),
        reply=spec.reply,
        max_asks=draft.max_asks,
    )
    if isinstance(spec.context, ResumeSpec):
        return replace(prompt, resume=_resumed(draft, spec.context.resume, prompt.agent.provider))
    return prompt


def _prompt_text(draft: Draft, prompt: str, command: str, place: Place) -> Template:
    if command:
        return files.command_text(draft, command, place["command"])
    return draft.template(prompt, place["prompt"])


def _resumed(draft: Draft, name: str, provider: str) -> str | None:
    place = draft.place["context"]
    capabilities = draft.compiler.dialect.providers.get(provider)
    if draft.scope.level.owner:
        fix = "Use `fresh` or `shared`."
        draft.report.error(place, "`context.resume` is not allowed in a loop group", fix)
    elif capabilities and not capabilities.forks_sessions:
        message = f"the provider `{provider}` cannot fork a session"
        draft.report.error(place, message, "Use `context: shared`, or another provider.")
    elif source := draft.upstream(name, place, "context.resume"):
        if source.written.kind in (*AI, "loop", None) and not source.written.spec.for_each:
            return source.id
        fix = "Name a `prompt`, `command` or `loop` node."
        draft.report.error(place, f"`{name}` has no agent session to resume", fix)
    return None


def _shell(draft: Draft, program: Program) -> Shell:
    default = LONG_TIMEOUT_MS if draft.spec.check else _SHELL_TIMEOUT_MS
    return Shell(program=program, timeout=(draft.spec.timeout or default) / 1000)


def _bash(draft: Draft) -> Shell:
    return _shell(draft, draft.program(draft.spec.bash, draft.place["bash"]))


def _script(draft: Draft) -> Shell | None:
    text, runtime, place = draft.spec.script, draft.spec.runtime, draft.place["script"]
    if runtime is None:
        if "runtime" not in draft.member.written.bad:
            fix = "Add `runtime: bun` or `runtime: uv`."
            draft.report.error(place, "a script needs a `runtime`", fix)
        return None
    key = None
    if not _INLINE_CODE.search(text) and not (key := files.script_key(draft, text, place)):
        return None
    deps = draft.spec.deps or []
    if deps and not (key.lower().endswith(".py") if key else runtime == "uv"):
        draft.report.warn(draft.place["deps"], "`deps` has no effect with bun", "Remove it.")
        deps = []
    if key:
        return _shell(draft, programs.named_script(key, deps))
    program = draft.program(
        text, place, partial(programs.inline_script, runtime=runtime, deps=deps)
    )
    return _shell(draft, program)


def _loop(draft: Draft) -> Loop | None:
    spec, place, node_id = draft.spec.loop, draft.place["loop"], draft.member.id
    assert spec
    if bool(spec.prompt) == bool(spec.command):
        draft.report.error(place, "a loop needs either `prompt` or `command`", "Give it just one.")
        return None
    if spec.until_field and "output_format" not in draft.member.written.bad:
        check_flag(draft.spec.output_format, "until_field", place, draft.report)
    text = _prompt_text(draft, spec.prompt, spec.command, place)
    node = Node(
        id=node_id,
        kind="command" if spec.command else "prompt",
        work=Prompt(
            text=text, agent=agent_for(draft), append_context=False, max_asks=draft.max_asks
        ),
        inputs=draft.inputs,
        session_before=CARRIED,
        output_format=draft.spec.output_format,
        rights=with_rights(draft.around.rights, draft.spec),
    )
    body = replace(Graph.of(node), last_session=node_id)
    return _repeated(
        draft, replace(draft, sees_itself=True), spec, body, until_field=spec.until_field
    )


def _loop_group(draft: Draft) -> Loop | None:
    assert draft.spec.loop_group
    compiled = draft.compiler.group_body(draft)
    if compiled is None:
        return None
    block, body = compiled
    return _repeated(draft, replace(draft, scope=block), draft.spec.loop_group, body)


def _repeated(
    draft: Draft, inside: Draft, spec: RepeatKeys, body: Graph, until_field: str | None = None
) -> Loop:
    group = draft.member.written.kind == "loop_group"
    place = draft.place["loop_group" if group else "loop"]
    if not (spec.until or spec.until_bash or until_field):
        ways = "`until` or `until_bash`" if group else "`until`, `until_bash` or `until_field`"
        draft.report.error(place, "the loop has no way to end", f"Add {ways}.")
    until_bash = inside.program(spec.until_bash, place["until_bash"]) if spec.until_bash else None
    gate_message = None
    if spec.interactive:
        gate_message = draft.template(spec.gate_message, place["gate_message"])
        if not spec.gate_message:
            message = "an interactive loop needs a `gate_message`"
            draft.report.error(place["interactive"], message, "Add the question to ask.")
    return Loop(
        body=body,
        group=group,
        max_iterations=spec.max_iterations,
        until=spec.until,
        until_field=until_field,
        until_bash=until_bash,
        fresh_context=spec.fresh_context,
        gate_message=gate_message,
        signal_completes=spec.signal_completes,
    )


def _approval(draft: Draft) -> Approval:
    spec, place = draft.spec.approval, draft.place["approval"]
    assert spec
    return Approval(
        message=draft.template(spec.message, place["message"]),
        capture_response=spec.capture_response,
        on_reject=_on_reject(draft, spec.on_reject, place["on_reject"]) if spec.on_reject else None,
        decisions=_decisions(draft, spec, place["decisions"]),
    )


def _on_reject(draft: Draft, spec: RejectSpec, place: Place) -> OnReject | None:
    if spec.prompt and not spec.back_to:
        text = draft.template(spec.prompt, place["prompt"])
        reviser = Prompt(
            text=text, agent=agent_for(draft), append_context=draft.lacks_context(text)
        )
        return OnReject(max_attempts=spec.max_attempts, reviser=reviser)
    if spec.prompt or not spec.back_to:
        draft.report.error(
            place, "`on_reject` needs either `back_to` or `prompt`", "Give just one."
        )
    elif target := draft.upstream(spec.back_to, place["back_to"], "back_to"):
        return OnReject(max_attempts=spec.max_attempts, back_to=target.id)
    return None


def _decisions(draft: Draft, spec: ApprovalSpec, place: Place) -> dict[str, str]:
    labels: dict[str, str] = {}
    for index, decision in enumerate(spec.decisions or ()):
        if decision.id in labels:
            message = f"the decision `{decision.id}` is listed twice"
            draft.report.error(place[index], message, "Remove one.")
        labels[decision.id] = decision.label or decision.id
    if labels and "approve" not in labels:
        draft.report.error(place, "`decisions` lacks `approve`", "Add `- id: approve`.")
    if labels and spec.on_reject:
        fix = "Remove `on_reject`, and branch on the node's `output.decision`."
        draft.report.error(place, "`decisions` cannot be combined with `on_reject`", fix)
    return labels


def _cancel(draft: Draft) -> Cancel:
    return Cancel(reason=draft.template(draft.spec.cancel, draft.place["cancel"]))


def _child(draft: Draft) -> Child | None:
    spec, place = draft.spec, draft.place
    if draft.scope.level.owner:
        message = "a `workflow` node is not allowed in a loop group"
        draft.report.error(place["workflow"], message, "Use `include` instead.")
    if spec.input is not None and spec.bindings is not None:
        message = "`input` and `with` cannot be combined"
        draft.report.error(place["input"], message, "Pass the text as a value under `with`.")
    arguments = None if spec.input is None else draft.template(spec.input, place["input"])
    inputs, fan_out = bindings.passed_on(draft), _fan_out(draft)
    workflow = draft.compiler.child(place["workflow"])
    if workflow is None:
        return None
    given = [*inputs, *([fan_out.as_input] if fan_out and fan_out.as_input else [])]
    if draft.member.written.bad.isdisjoint(("with", "fan_out")):
        for name, message, fix in mismatches(workflow.name, workflow.inputs, given):
            draft.report.error(place["with"][name], message, fix)
    if fan_out and workflow.interactive:
        message = f"`{workflow.name}` can pause for a person, so it cannot be fanned out"
        draft.report.error(place["fan_out"], message, "Ask for approval in this workflow instead.")
    return Child(
        workflow=workflow,
        arguments=arguments,
        inputs=inputs,
        own_worktree=spec.isolation == "worktree",
        fan_out=fan_out,
    )


def _fan_out(draft: Draft) -> FanOut | None:
    spec, place = draft.spec.fan_out, draft.place["fan_out"]
    if spec is None:
        return None
    taken = map(input_variable, draft.spec.bindings or ())
    if spec.as_input and input_variable(spec.as_input) in taken:
        message = f"`{spec.as_input}` is given both by `as` and by `with`"
        draft.report.error(place["as"], message, "Remove it from `with`.")
    return FanOut(
        items=draft.template(spec.items, place["items"], needs_dependency="fan_out.items"),
        as_input=spec.as_input,
        max_parallel=spec.max_parallel,
        join=spec.join,
    )


BUILDERS: Mapping[str, Callable[[Draft], Work | None]] = {
    "prompt": _prompt,
    "command": _prompt,
    "bash": _bash,
    "script": _script,
    "loop": _loop,
    "loop_group": _loop_group,
    "approval": _approval,
    "judge": opinions.judge,
    "plan": plans.plan,
    "cancel": _cancel,
    "workflow": _child,
}
