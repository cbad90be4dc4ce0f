"""Compiles a block of nodes, with its includes in place."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from engine.language import bindings
from engine.language.config import with_rights
from engine.language.extensions import extension
from engine.language.formats import check_format
from engine.language.gates import check, gates
from engine.language.inputs import mismatches
from engine.language.kinds import BUILDERS
from engine.language.model import Binding, Cancel, Guard, Node, Retry, TriggerRule, Work
from engine.language.outline import Block
from engine.language.problems import did_you_mean
from engine.language.references import Template
from engine.language.site import Site, Surroundings

if TYPE_CHECKING:
    from engine.language.compiler import Compiler

# Stand-ins that let the checks go on after an error. The workflow is refused in the end.
_NO_WORK = Cancel(reason=Template(()))
_NO_NODE = ""


def compile_block(compiler: "Compiler", block: Block, around: Surroundings) -> Iterator[Node]:
    for member in block.members.values():
        site = Site(compiler, member, around, block)
        if member.written.kind != "include":
            yield _node(site)
        elif member.included:
            yield from compile_block(compiler, member.included, _included(site, member.included))


def _node(site: Site) -> Node:
    spec, place, kind = site.spec, site.place, site.member.written.kind
    depends_on, trigger_rule = _dependencies(site)
    when = site.condition(spec.when, place["when"])
    for read in site.around.reads:
        site.member.read(read)
    if spec.bindings and kind in ("command", "script"):
        site = replace(site, own_inputs=bindings.own_inputs(site))
    if spec.output_format is not None:
        check_format(place["output_format"], site.report)
    return Node(
        id=site.member.id,
        kind=kind or "",
        work=_work(site, kind) or _NO_WORK,
        description=spec.description,
        depends_on=depends_on,
        trigger_rule=trigger_rule,
        when=when,
        guards=site.around.guards,
        inputs=site.inputs,
        always_run=spec.always_run,
        output_type=spec.output_type,
        output_format=spec.output_format,
        retry=_retry(site),
        gates=gates(site),
        max_rounds=spec.max_rounds,
        check=check(site, spec.check, place),
        rights=with_rights(site.around.rights, spec),
    )


def _work(site: Site, kind: str | None) -> Work | None:
    if kind is None:
        if site.member.written.body:
            site.compiler.group_body(site)  # for its errors
        return None
    return BUILDERS[kind](site) if kind in BUILDERS else extension(site, kind)


def _retry(site: Site) -> Retry | None:
    if (spec := site.spec.retry) is None:
        return None
    return Retry(extra_tries=spec.max_attempts, delay=spec.delay_ms / 1000, on_error=spec.on_error)


def _dependencies(site: Site) -> tuple[tuple[str, ...], TriggerRule]:
    spec, around, members = site.spec, site.around, site.scope.members
    ids: list[str] = [_NO_NODE] if "depends_on" in site.member.written.bad else []
    rule: TriggerRule = "all_success"
    for index, name in enumerate(spec.depends_on or ()):
        if name in members:
            ids += members[name].ends
            continue
        ids.append(_NO_NODE)
        fix = did_you_mean(name, members, "Name a node of the same `nodes` list.")
        if site.scope.find(name):
            fix = "Make the loop group depend on it; the body can then read its output."
        message = f"`{spec.id}` depends on an unknown node `{name}`"
        site.report.error(site.place["depends_on"][index], message, fix)
    if around.entry and not ids:
        ids += around.entry[0]
        rule = around.entry[1]
    shared = len(around.reads) + sum(len(guard.depends_on) for guard in around.guards)
    site.report.spend("dependencies and references", len(ids) + shared, site.place)
    return tuple(dict.fromkeys(ids)), spec.trigger_rule or rule


def _included(site: Site, block: Block) -> Surroundings:
    spec, around, file = site.spec, site.around, block.file
    depends_on, rule = _dependencies(site)
    when = site.condition(spec.when, site.place["when"])
    guard = Guard(depends_on=depends_on, trigger_rule=rule, when=when, inputs=around.inputs)
    inputs = _include_inputs(site, block)
    return Surroundings(
        rights=with_rights(with_rights(around.rights, spec), file.spec),
        agent_keys=((file.spec, file.place),),
        tool_limits=(*around.tool_limits, (spec, site.place)),
        eager=around.eager,
        inputs=inputs,
        included_at=site.place["include"],
        guards=(*around.guards, guard) if depends_on or when else around.guards,
        reads=(*around.reads, *site.member.reads),
        entry=(depends_on, rule),
    )


def _include_inputs(site: Site, block: Block) -> dict[str, Binding]:
    declared, given = block.file.inputs, bindings.passed_on(site)
    inputs: dict[str, Binding] = {
        name: spec.default for name, spec in (declared or {}).items() if spec.default
    }
    for name, message, fix in mismatches(block.file.entry.name, declared, given):
        inputs[name] = Template(())  # its uses are no further errors
        if "with" not in site.member.written.bad:
            site.report.error(site.place["with"][name], message, fix)
    return inputs | {name: bindings.spliced(given[name], site.around.inputs) for name in given}
