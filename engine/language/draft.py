"""Compiles the text of one node, checking each reference and giving it its final id."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from engine.language import programs
from engine.language.conditions import Condition, MalformedCondition
from engine.language.document import Place
from engine.language.formats import JUDGE_FORMAT
from engine.language.model import Binding, Guard, TriggerRule
from engine.language.outline import Block, Member, Read
from engine.language.problems import did_you_mean, listed
from engine.language.programs import Program, UnsafeReference
from engine.language.references import (
    CONTEXT_VARIABLES,
    Input,
    Item,
    Output,
    Reference,
    Template,
    Variable,
)
from engine.language.report import Report
from engine.language.schema.agent import AgentDefaults
from engine.language.schema.nodes import AI, NodeSpec
from engine.rights import Rights

if TYPE_CHECKING:
    from engine.language.compiler import Compiler


@dataclass(frozen=True, slots=True, kw_only=True)
class Surroundings:
    """What a block's nodes take from the workflow, loop groups and includes around them."""

    rights: Rights
    agent_keys: tuple[tuple[AgentDefaults, Place], ...]  # outermost first
    tool_limits: tuple[tuple[NodeSpec, Place], ...] = ()
    eager: bool = False
    in_rows: bool = False  # inside a `for_each`, where `$ITEM` is a reference
    inputs: Mapping[str, Binding] = field(default_factory=dict)
    included_at: Place | None = None
    guards: tuple[Guard, ...] = ()
    reads: tuple[Read, ...] = ()  # made by `inputs` and `guards`
    # For the nodes that depend on nothing in an included block.
    entry: tuple[tuple[str, ...], TriggerRule] | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Draft:
    """A node that is being compiled."""

    compiler: "Compiler"
    member: Member
    around: Surroundings
    scope: Block  # where ids are looked up
    own_inputs: Mapping[str, Binding] = field(default_factory=dict)  # from `with`
    sees_itself: bool = False  # in a `loop`'s `until_bash`, its id names the current iteration

    @property
    def spec(self) -> NodeSpec:
        return self.member.written.spec

    @property
    def place(self) -> Place:
        return self.member.written.place

    @property
    def report(self) -> Report:
        return self.compiler.report

    @property
    def inputs(self) -> Mapping[str, Binding]:
        return {**self.around.inputs, **self.own_inputs} if self.own_inputs else self.around.inputs

    @property
    def max_asks(self) -> int:
        own = self.spec.max_asks
        return self.scope.file.spec.max_asks if own is None else own

    def lacks_context(self, text: Template) -> bool:
        """Whether a prompt leaves the issue's text out, so that it has to be appended."""
        named = set(text.references)
        for binding in [self.inputs.get(each.name) for each in named if isinstance(each, Input)]:
            if isinstance(binding, Template):
                named.update(binding.references)
        return named.isdisjoint(map(Variable, CONTEXT_VARIABLES))

    def template(self, text: str, place: Place, *, needs_dependency: str = "") -> Template:
        self.report.spend("text", len(text), place)
        parts = Template.parse(text, in_rows=self.around.in_rows).parts
        return Template(
            tuple(p if isinstance(p, str) else self.link(p, place, needs_dependency) for p in parts)
        )

    def prose(self, place: Place) -> Template:
        """A command file. Many workflows may share one, and it may quote examples."""
        if self.around.included_at:
            return self.template(place.value, place)
        self.report.spend("text", len(place.value), self.place)
        parts = Template.parse(place.value, in_rows=self.around.in_rows).parts
        return Template(tuple(p if isinstance(p, str) else self._quoted(p, place) for p in parts))

    def program(
        self, text: str, place: Place, parse: Callable[..., Program] = programs.bash
    ) -> Program:
        self.report.spend("text", len(text), place)
        program = parse_program(
            text, place, self.report, partial(parse, in_rows=self.around.in_rows)
        )
        final = {each: self.link(each, place) for each in dict.fromkeys(program.references)}
        if all(old == new for old, new in final.items()):
            return program
        return program.renamed(lambda reference: final.get(reference, reference))

    def condition(self, text: str | None, place: Place) -> Condition | None:
        if text is None:
            return None
        try:
            condition = Condition.parse(text.strip())
        except MalformedCondition as error:
            self.report.error(place, f"`when` is malformed: {error}", error.fix)
            return None
        for reference in condition.references:
            if isinstance(reference, Output) and not reference.fields:
                self._check_comparable(reference, place)
        return condition.renamed(lambda reference: self.link(reference, place))

    def link(self, reference: Reference, place: Place, needs_dependency: str = "") -> Reference:
        self.report.spend("links", 1, place)
        if isinstance(reference, Input):
            self._check_input(reference, place)
        if not isinstance(reference, Output):
            return reference
        if reference.node == "ITEM" and self.around.in_rows:  # as a condition reads `$ITEM.field`
            return Item("".join(f".{name}" for name in reference.fields))
        found = self._find(reference)
        if found is None:
            self._report_unknown(reference, place)
        if found is None or (producer := found.producer) is None:
            return reference
        self._check_field(reference, producer, place)
        level, own_level = producer.block.level, self.member.block.level
        ready = level.owner is self.member or (producer is self.member and self.sees_itself)
        if not (reference.previous or ready):
            demand = needs_dependency if level is own_level else ""
            self.member.read(Read(producer, reference.node, place, str(reference), demand))
        return Output(producer.id, reference.fields, reference.previous)

    def upstream(self, name: str, place: Place, key: str) -> Member | None:
        """The node that `key` names, which must be a dependency in the same list of nodes."""
        members = self.member.block.members
        if name not in members:
            fix = did_you_mean(name, members, "Name a node of the same `nodes` list.")
            self.report.error(place, f"`{key}` names no node: `{name}`", fix)
        elif members[name].written.kind == "include":
            fix = "Name a node that is written in this file."
            self.report.error(place, f"`{key}` cannot name the include `{name}`", fix)
        else:
            self.member.read(Read(members[name], name, place, name, key))
            return members[name]
        return None

    def _find(self, reference: Output) -> Member | None:
        member = self.scope.find(reference.node)
        if member and reference.previous and member.block.outer is None:
            return None
        return member

    def _quoted(self, reference: Reference, place: Place) -> Reference | str:
        if isinstance(reference, Output):
            member = self._find(reference)
            if member is None or (member is self.member and not reference.previous):
                workflow = self.scope.file.entry.name
                message = f"`{reference}` names no earlier node of `{workflow}`, so it stays text"
                fix = did_you_mean(reference.node, self.scope.names(), "") if not member else ""
                fix = fix or "If it is an example, all is well."
                self.report.warn(place, message, fix, near=str(reference))
                return str(reference)
        return self.link(reference, place)

    def _report_unknown(self, reference: Output, place: Place) -> None:
        if reference.previous:
            message = f"`{reference}` names no node in the body of an enclosing `loop_group`"
            fix = "Name a node of the group. In a `loop`, use `$LOOP_PREV_OUTPUT`."
        else:
            message = f"`{reference}` names no node that can be read from here"
            fix = "Name a node of this file, outside any other loop group."
            if self.around.included_at:
                fix = "An included workflow gets its caller's outputs through `with`."
            fix = did_you_mean(reference.node, self.scope.names(), fix)
        self.report.error(place, message, fix, near=str(reference))

    def _check_input(self, reference: Input, place: Place) -> None:
        file, name = self.scope.file, reference.name
        if name in self.own_inputs or name in self.around.inputs:
            return
        if self.around.included_at:
            message = f"`{file.entry.name}` uses `{reference}`, which this include does not give"
            self.report.error(self.around.included_at, message, f"Add `{name}` under `with`.")
        elif file.inputs is not None and name not in file.inputs:
            fix = did_you_mean(name, file.inputs, f"Declare `{name}` under `inputs`.")
            message = f"`{reference}` is not an input of `{file.entry.name}`"
            self.report.error(place, message, fix, near=str(reference))

    def _check_field(self, reference: Output, producer: Member, place: Place) -> None:
        spec = producer.written.spec
        declared = (JUDGE_FORMAT if spec.judge else spec.output_format or {}).get("properties")
        if (
            reference.fields
            and isinstance(declared, dict)
            and declared
            and reference.fields[0] not in declared
        ):
            name = reference.fields[0]
            self.report.error(
                place,
                f"the `output_format` of `{reference.node}` has no field `{name}`",
                did_you_mean(name, declared, f"Its fields are: {listed(declared)}."),
                near=str(reference),
            )

    def _check_comparable(self, reference: Output, place: Place) -> None:
        member = self._find(reference)
        if not (member and member.producer):
            return
        node = member.producer.written
        shaped = node.spec.output_format is not None or "output_format" in node.bad
        if node.kind == "loop_group" or (node.kind in (*AI, "loop") and not shaped):
            self.report.error(
                place,
                f"`when` compares the whole of `{reference}`, which is free text",
                f"Give the node that writes it an `output_format`; compare `{reference}.<field>`.",
                near=str(reference),
            )


def parse_program(
    text: str, place: Place, report: Report, parse: Callable[[str], Program] = programs.bash
) -> Program:
    """Bash, unless `parse` says otherwise. After an error, an empty program."""
    try:
        return parse(text)
    except UnsafeReference as error:
        line = text.split("\n")[text.count("\n", 0, error.offset)]
        report.error(place, str(error), error.fix, near=line.strip())
        return programs.bash("")
