"""Compiles the work of each kind of node. A builder gives None after reporting an error."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from engine.language import bindings, files, programs
from engine.language.agents import agent_for
from engine.language.config import with_rights
from engine.language.document import Place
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
from engine.language.references import CONTEXT_VARIABLES, Input, Template, Variable, input_variable
from engine.language.schema.nodes import AI, ApprovalSpec, RejectSpec, RepeatKeys, ResumeSpec
from engine.language.site import Site

_SHELL_TIMEOUT_MS = 120_000
_INLINE_CODE = re.compile(r"""[\n ;(){}&|<>$`"']""")
_CONTEXT = frozenset(map(Variable, CONTEXT_VARIABLES))


def _prompt(site: Site) -> Prompt:
    spec = site.spec
    text = _prompt_text(site, spec.prompt, spec.command, site.place)
    opens_block = site.around.entry is not None and not spec.depends_on
    persist = spec.persist_session
    if persist is None:
        persist = site.scope.file.spec.persist_sessions
    prompt = Prompt(
        text=text,
        agent=agent_for(site),
        inherits=spec.context == "shared" or (spec.context is None and not opens_block),
        persist=persist and spec.context != "fresh" and site.scope.level.owner is None,
        append_context=_lacks_context(text, site),
        reply=spec.reply,
    )
    if isinstance(spec.context, ResumeSpec):
        return replace(prompt, resume=_resumed(site, spec.context.resume, prompt.agent.provider))
    return prompt


def _prompt_text(site: Site, prompt: str, command: str, place: Place) -> Template:
    if command:
        return files.command_text(site, command, place["command"])
    return site.template(prompt, place["prompt"])


def _lacks_context(text: Template, site: Site) -> bool:
    named = set(text.references)
    for name, binding in site.inputs.items():
        if isinstance(binding, Template) and Input(name) in named:
            named.update(binding.references)
    return named.isdisjoint(_CONTEXT)


def _resumed(site: Site, name: str, provider: str) -> str | None:
    place = site.place["context"]
    capabilities = site.compiler.dialect.providers.get(provider)
    if site.scope.level.owner:
        fix = "Use `fresh` or `shared`."
        site.report.error(place, "`context.resume` is not allowed in a loop group", fix)
    elif capabilities and not capabilities.forks_sessions:
        message = f"the provider `{provider}` cannot fork a session"
        site.report.error(place, message, "Use `context: shared`, or another provider.")
    elif source := site.upstream(name, place, "context.resume"):
        if source.written.kind in (*AI, "loop", None):
            return source.id
        fix = "Name a `prompt`, `command` or `loop` node."
        site.report.error(place, f"`{name}` has no agent session to resume", fix)
    return None


def _shell(site: Site, program: Program) -> Shell:
    default = LONG_TIMEOUT_MS if site.spec.check else _SHELL_TIMEOUT_MS
    return Shell(program=program, timeout=(site.spec.timeout or default) / 1000)


def _bash(site: Site) -> Shell:
    return _shell(site, site.program(site.spec.bash, site.place["bash"]))


def _script(site: Site) -> Shell | None:
    text, runtime, place = site.spec.script, site.spec.runtime, site.place["script"]
    if runtime is None:
        if "runtime" not in site.member.written.bad:
            fix = "Add `runtime: bun` or `runtime: uv`."
            site.report.error(place, "a script needs a `runtime`", fix)
        return None
    key = None
    if not _INLINE_CODE.search(text) and not (key := files.script_key(site, text, place)):
        return None
    deps = site.spec.deps or []
    if deps and not (key.lower().endswith(".py") if key else runtime == "uv"):
        site.report.warn(site.place["deps"], "`deps` has no effect with bun", "Remove it.")
        deps = []
    if key:
        return _shell(site, programs.named_script(key, deps))
    program = site.program(text, place, lambda code: programs.inline_script(code, runtime, deps))
    return _shell(site, program)


def _loop(site: Site) -> Loop | None:
    spec, place, node_id = site.spec.loop, site.place["loop"], site.member.id
    assert spec
    if bool(spec.prompt) == bool(spec.command):
        site.report.error(place, "a loop needs either `prompt` or `command`", "Give it just one.")
        return None
    if spec.until_field and "output_format" not in site.member.written.bad:
        check_flag(site.spec.output_format, "until_field", place, site.report)
    text = _prompt_text(site, spec.prompt, spec.command, place)
    node = Node(
        id=node_id,
        kind="command" if spec.command else "prompt",
        work=Prompt(text=text, agent=agent_for(site), append_context=False),
        inputs=site.inputs,
        session_before=CARRIED,
        output_format=site.spec.output_format,
        rights=with_rights(site.around.rights, site.spec),
    )
    body = Graph(
        nodes={node_id: node}, layers=((node_id,),), sinks=(node_id,), last_session=node_id
    )
    return _repeated(site.afterwards(), spec, place, body, until_field=spec.until_field)


def _loop_group(site: Site) -> Loop | None:
    assert site.spec.loop_group
    compiled = site.compiler.group_body(site)
    if compiled is None:
        return None
    block, body = compiled
    return _repeated(site.afterwards(block), site.spec.loop_group, site.place["loop_group"], body)


def _repeated(
    site: Site, spec: RepeatKeys, place: Place, body: Graph, until_field: str | None = None
) -> Loop:
    group = site.member.written.kind == "loop_group"
    if not (spec.until or spec.until_bash or until_field):
        ways = "`until` or `until_bash`" if group else "`until`, `until_bash` or `until_field`"
        site.report.error(place, "the loop has no way to end", f"Add {ways}.")
    gate_message = None
    if spec.interactive:
        gate_message = site.template(spec.gate_message, place["gate_message"])
        if not spec.gate_message:
            message = "an interactive loop needs a `gate_message`"
            site.report.error(place["interactive"], message, "Add the question to ask.")
    return Loop(
        body=body,
        group=group,
        max_iterations=spec.max_iterations,
        until=spec.until,
        until_field=until_field,
        until_bash=site.program(spec.until_bash, place["until_bash"]) if spec.until_bash else None,
        fresh_context=spec.fresh_context,
        gate_message=gate_message,
        signal_completes=spec.signal_completes,
    )


def _approval(site: Site) -> Approval:
    spec, place = site.spec.approval, site.place["approval"]
    assert spec
    return Approval(
        message=site.template(spec.message, place["message"]),
        capture_response=spec.capture_response,
        on_reject=_on_reject(site, spec.on_reject, place["on_reject"]) if spec.on_reject else None,
        decisions=_decisions(site, spec, place["decisions"]),
    )


def _on_reject(site: Site, spec: RejectSpec, place: Place) -> OnReject | None:
    if spec.prompt and not spec.back_to:
        text = site.template(spec.prompt, place["prompt"])
        reviser = Prompt(
            text=text, agent=agent_for(site), append_context=_lacks_context(text, site)
        )
        return OnReject(max_attempts=spec.max_attempts, reviser=reviser)
    if spec.prompt or not spec.back_to:
        site.report.error(place, "`on_reject` needs either `back_to` or `prompt`", "Give just one.")
    elif target := site.upstream(spec.back_to, place["back_to"], "back_to"):
        return OnReject(max_attempts=spec.max_attempts, back_to=target.id)
    return None


def _decisions(site: Site, spec: ApprovalSpec, place: Place) -> dict[str, str]:
    labels: dict[str, str] = {}
    for index, decision in enumerate(spec.decisions or ()):
        if decision.id in labels:
            message = f"the decision `{decision.id}` is listed twice"
            site.report.error(place[index], message, "Remove one.")
        labels[decision.id] = decision.label or decision.id
    if labels and "approve" not in labels:
        site.report.error(place, "`decisions` lacks `approve`", "Add `- id: approve`.")
    if labels and spec.on_reject:
        fix = "Remove `on_reject`, and branch on the node's `output.decision`."
        site.report.error(place, "`decisions` cannot be combined with `on_reject`", fix)
    return labels


def _cancel(site: Site) -> Cancel:
    return Cancel(reason=site.template(site.spec.cancel, site.place["cancel"]))


def _child(site: Site) -> Child | None:
    spec, place = site.spec, site.place
    if site.scope.level.owner:
        message = "a `workflow` node is not allowed in a loop group"
        site.report.error(place["workflow"], message, "Use `include` instead.")
    if spec.input is not None and spec.bindings is not None:
        message = "`input` and `with` cannot be combined"
        site.report.error(place["input"], message, "Pass the text as a value under `with`.")
    arguments = None if spec.input is None else site.template(spec.input, place["input"])
    inputs, fan_out = bindings.passed_on(site), _fan_out(site)
    workflow = site.compiler.child(place["workflow"])
    if workflow is None:
        return None
    given = [*inputs, *([fan_out.as_input] if fan_out and fan_out.as_input else [])]
    if site.member.written.bad.isdisjoint(("with", "fan_out")):
        for name, message, fix in mismatches(workflow.name, workflow.inputs, given):
            site.report.error(place["with"][name], message, fix)
    if fan_out and workflow.interactive:
        message = f"`{workflow.name}` can pause for a person, so it cannot be fanned out"
        site.report.error(place["fan_out"], message, "Ask for approval in this workflow instead.")
    return Child(
        workflow=workflow,
        arguments=arguments,
        inputs=inputs,
        own_worktree=spec.isolation == "worktree",
        fan_out=fan_out,
    )


def _fan_out(site: Site) -> FanOut | None:
    spec, place = site.spec.fan_out, site.place["fan_out"]
    if spec is None:
        return None
    taken = map(input_variable, site.spec.bindings or ())
    if spec.as_input and input_variable(spec.as_input) in taken:
        message = f"`{spec.as_input}` is given both by `as` and by `with`"
        site.report.error(place["as"], message, "Remove it from `with`.")
    return FanOut(
        items=site.template(spec.items, place["items"], needs_dependency="fan_out.items"),
        as_input=spec.as_input,
        max_parallel=spec.max_parallel,
        join=spec.join,
    )


BUILDERS: Mapping[str, Callable[[Site], Work | None]] = {
    "prompt": _prompt,
    "command": _prompt,
    "bash": _bash,
    "script": _script,
    "loop": _loop,
    "loop_group": _loop_group,
    "approval": _approval,
    "cancel": _cancel,
    "workflow": _child,
}
