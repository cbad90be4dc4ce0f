"""Compiles a block of nodes, with its includes in place."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from engine.language import bindings
from engine.language.config import with_rights
from engine.language.draft import Draft, Surroundings
from engine.language.evidence import source_name
from engine.language.extensions import extension
from engine.language.formats import JUDGE_FORMAT, check_format
from engine.language.gates import check, gates
from engine.language.inputs import mismatches
from engine.language.kinds import BUILDERS
from engine.language.model import Binding, Cancel, ForEach, Guard, Node, Retry, TriggerRule, Work
from engine.language.opinions import review
from engine.language.outline import Block
from engine.language.problems import did_you_mean
from engine.language.references import Template
from engine.language.values import json_of

if TYPE_CHECKING:
    from engine.language.compiler import Compiler

# Stand-ins that let the checks go on after an error. The workflow is refused in the end.
_NO_WORK = Cancel(reason=Template(()))
_NO_NODE = ""


def compile_block(compiler: "Compiler", block: Block, around: Surroundings) -> Iterator[Node]:
    for member in block.members.values():
        draft = Draft(compiler, member, around, block)
        if member.written.kind != "include":
            yield _node(draft)
        elif member.included:
            yield from compile_block(compiler, member.included, _included(draft, member.included))


def _node(draft: Draft) -> Node:
    spec, place, kind = draft.spec, draft.place, draft.member.written.kind
    depends_on, trigger_rule = _dependencies(draft)
    when = draft.condition(spec.when, place["when"])
    for read in draft.around.reads:
        draft.member.read(read)
    rows = _for_each(draft)
    if spec.for_each:
        draft = replace(draft, around=replace(draft.around, in_rows=True))
    if spec.bindings and kind in ("command", "script"):
        draft = replace(draft, own_inputs=bindings.own_inputs(draft))
    if spec.output_format is not None:
        check_format(place["output_format"], draft.report)
    return Node(
        id=draft.member.id,
        kind=kind or "",
        work=_work(draft, kind) or _NO_WORK,
        description=spec.description,
        depends_on=depends_on,
        trigger_rule=trigger_rule,
        when=when,
        guards=draft.around.guards,
        inputs=draft.inputs,
        always_run=spec.always_run,
        output_type=spec.output_type,
        output_format=JUDGE_FORMAT if kind == "judge" else spec.output_format,
        retry=_retry(draft),
        gates=gates(draft),
        review=review(draft),
        max_rounds=spec.max_rounds,
        for_each=rows,
        evidence=_evidence(draft),
        check=check(draft, spec.check, place),
        rights=with_rights(draft.around.rights, spec),
    )


def _work(draft: Draft, kind: str | None) -> Work | None:
    if kind is None:
        if draft.member.written.body:
            draft.compiler.group_body(draft)  # for its errors
        return None
    return BUILDERS[kind](draft) if kind in BUILDERS else extension(draft, kind)


def _for_each(draft: Draft) -> ForEach | None:
    spec, place = draft.spec.for_each, draft.place["for_each"]
    if spec is None:
        return None
    if (spec.items is None) == (spec.table is None):
        draft.report.error(place, "`for_each` needs either `items` or `table`", "Give just one.")
    if draft.spec.fan_out:
        draft.report.error(place, "`for_each` and `fan_out` cannot be combined", "Keep one.")
    items = None
    if isinstance(spec.items, list):
        items = Template((json_of(spec.items),))
    elif spec.items:
        items = draft.template(spec.items, place["items"])
    return ForEach(
        items=items,
        table=draft.template(spec.table, place["table"]) if spec.table else None,
        key=(spec.key,) if isinstance(spec.key, str) else tuple(spec.key or ()),
        max_parallel=spec.max_parallel,
    )


def _evidence(draft: Draft) -> tuple[str, ...]:
    names = []
    for index, written in enumerate(draft.spec.evidence or ()):
        try:
            names.append(source_name(written, draft.compiler.dialect.sources))
        except ValueError as error:
            draft.report.error(draft.place["evidence"][index], str(error), "Correct the name.")
    return tuple(dict.fromkeys(names))


def _retry(draft: Draft) -> Retry | None:
    if (spec := draft.spec.retry) is None:
        return None
    return Retry(extra_tries=spec.max_attempts, delay=spec.delay_ms / 1000, on_error=spec.on_error)


def _dependencies(draft: Draft) -> tuple[tuple[str, ...], TriggerRule]:
    spec, around, members = draft.spec, draft.around, draft.scope.members
    ids: list[str] = [_NO_NODE] if "depends_on" in draft.member.written.bad else []
    rule: TriggerRule = "all_success"
    for index, name in enumerate(spec.depends_on or ()):
        if name in members:
            ids += members[name].ends
            continue
        ids.append(_NO_NODE)
        fix = did_you_mean(name, members, "Name a node of the same `nodes` list.")
        if draft.scope.find(name):
            fix = "Make the loop group depend on it; the body can then read its output."
        message = f"`{spec.id}` depends on an unknown node `{name}`"
        draft.report.error(draft.place["depends_on"][index], message, fix)
    if around.entry and not ids:
        ids += around.entry[0]
        rule = around.entry[1]
    shared = len(around.inputs) + len(around.reads) + sum(len(g.depends_on) for g in around.guards)
    draft.report.spend("links", len(ids) + shared, draft.place)
    return tuple(dict.fromkeys(ids)), spec.trigger_rule or rule


def _included(draft: Draft, block: Block) -> Surroundings:
    spec, around, file = draft.spec, draft.around, block.file
    depends_on, rule = _dependencies(draft)
    when = draft.condition(spec.when, draft.place["when"])
    guard = Guard(depends_on=depends_on, trigger_rule=rule, when=when, inputs=around.inputs)
    inputs = _include_inputs(draft, block)
    return Surroundings(
        rights=with_rights(with_rights(around.rights, spec), file.spec),
        agent_keys=((file.spec, file.place),),
        tool_limits=(*around.tool_limits, (spec, draft.place)),
        eager=around.eager,
        inputs=inputs,
        included_at=draft.place["include"],
        guards=(*around.guards, guard) if depends_on or when else around.guards,
        reads=(*around.reads, *draft.member.reads),
        entry=(depends_on, rule),
    )


def _include_inputs(draft: Draft, block: Block) -> dict[str, Binding]:
    declared, given = block.file.inputs, bindings.passed_on(draft)
    inputs: dict[str, Binding] = {
        name: spec.default for name, spec in (declared or {}).items() if spec.default
    }
    for name, message, fix in mismatches(block.file.entry.name, declared, given):
        inputs[name] = Template(())  # its uses are no further errors
        if "with" not in draft.member.written.bad:
            draft.report.error(draft.place["with"][name], message, fix)
    return inputs | {name: bindings.spliced(given[name], draft.around.inputs) for name in given}
