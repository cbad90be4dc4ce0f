"""Compiles one workflow, with those that it includes and starts."""

from dataclasses import dataclass, field, replace

from engine.language import limits
from engine.language.agents import check_provider
from engine.language.config import Config, with_budget, with_rights
from engine.language.dialect import Dialect
from engine.language.discovery import Entry, Library
from engine.language.document import Place
from engine.language.draft import Draft, Surroundings, parse_program
from engine.language.formats import check_flag
from engine.language.graphs import assemble
from engine.language.model import CARRIED, Approval, Child, Graph, Loop, Plan, Work, Workflow
from engine.language.nodes import compile_block
from engine.language.outline import Block, Level, Outliner
from engine.language.problems import UnknownWorkflow
from engine.language.programs import Program
from engine.language.references import Output
from engine.language.report import Report
from engine.language.written import WrittenNode, WrittenWorkflow, read_workflow


@dataclass(slots=True)
class _Run:
    """A workflow that is being compiled, as one link in a chain of child runs."""

    entry: Entry
    check_names: dict[str, str] = field(default_factory=dict)  # to the node's id
    below: tuple[str, ...] = ()  # the longest chain of runs that it starts


class Compiler:
    """Goes on after an error, so its result counts only if the report has none."""

    def __init__(self, library: Library, dialect: Dialect, config: Config, report: Report) -> None:
        self.library = library
        self.dialect = dialect
        self.report = report
        self.config = config
        self._outliner = Outliner(report, self._included)
        self._files: dict[str, WrittenWorkflow | None] = {}
        self._compiled: dict[str, tuple[Workflow | None, _Run]] = {}
        self._runs: list[_Run] = []

    @property
    def check_names(self) -> dict[str, str]:
        return self._runs[-1].check_names

    def workflow(self, entry: Entry) -> Workflow | None:
        if entry.path not in self._compiled:
            file = self._file(entry)
            self._runs.append(_Run(entry))
            workflow = self._workflow(file) if file else None
            self._compiled[entry.path] = workflow, self._runs.pop()
        return self._compiled[entry.path][0]

    def child(self, place: Place) -> Workflow | None:
        entry = self._find(place, exact=False)
        if entry is None:
            return None
        chain = [*(run.entry.name for run in self._runs), entry.name]
        if any(run.entry is entry for run in self._runs):
            message = f"a workflow starts itself: {' → '.join(chain)}"
            self.report.error(place, message, "To repeat work, use a `loop_group`.")
            return None
        if len(chain) <= limits.RUN_DEPTH:
            workflow = self.workflow(entry)
            below = self._compiled[entry.path][1].below
            chain += below
            if len(chain) <= limits.RUN_DEPTH:
                self._runs[-1].below = max(self._runs[-1].below, (entry.name, *below), key=len)
                return workflow
        message = f"a chain of more than {limits.RUN_DEPTH} runs: {' → '.join(chain)}"
        self.report.error(place, message, "Use `include` for some of them.")
        return None

    def group_body(self, draft: Draft) -> tuple[Block, Graph] | None:
        outer, around, keys = draft.scope, draft.around, (draft.spec, draft.place)
        if len(list(outer.level.outward())) > limits.GROUP_DEPTH:
            message = f"loop groups are nested more than {limits.GROUP_DEPTH} deep"
            self.report.error(draft.place["loop_group"], message, "Flatten them.")
            return None
        block = Block(outer.file, Level(draft.member), outer.prefix, outer, outer.includers)
        inside = replace(
            around,
            rights=with_rights(around.rights, draft.spec),
            agent_keys=(*around.agent_keys, keys),
            tool_limits=(*around.tool_limits, keys),
            guards=(),
            reads=(),
            entry=None,
        )
        return block, self._graph(block, draft.member.written.body, inside, CARRIED)

    def _graph(
        self, block: Block, written: list[WrittenNode], around: Surroundings, session: str | None
    ) -> Graph:
        self._outliner.fill(block, written)
        nodes = {node.id: node for node in compile_block(self, block, around)}
        return assemble(nodes, block.level, self.report, eager=around.eager, session=session)

    def _workflow(self, file: WrittenWorkflow) -> Workflow:
        spec, block = file.spec, Block(file, Level())
        around = Surroundings(
            rights=with_rights(self.config.rights, spec),
            agent_keys=((spec, file.place),),
            eager=spec.order == "eager",
        )
        graph = self._graph(block, file.nodes, around, None)
        if spec.provider:
            check_provider(spec.provider, file.place["provider"], self.dialect, self.report)
        if spec.outcome_field:
            self._check_outcome(block)
        return Workflow(
            name=file.entry.name,
            description=file.entry.description,
            path=file.entry.path,
            graph=graph,
            inputs=file.inputs,
            risk=spec.risk,
            tags=tuple(spec.tags or ()),
            returns=block.result.id if spec.returns and block.result else None,
            outcome_field=spec.outcome_field,
            evidence_required=bool(spec.evidence_policy and spec.evidence_policy.required),
            mutates_checkout=spec.mutates_checkout,
            interactive=spec.interactive or any(_pauses(n.work) for n in graph.nodes.values()),
            worktree=spec.worktree.enabled if spec.worktree else None,
            budget=with_budget(self.config.budget, spec.budget),
            setup=self._setup(file),
        )

    def _check_outcome(self, block: Block) -> None:
        root = block.file.place
        if not block.file.spec.returns:
            fix = "Name the node that gives the field under `returns`."
            self.report.error(root["outcome_field"], "`outcome_field` needs `returns`", fix)
        elif block.result:
            node = block.result.written.spec
            if node.fan_out or (node.output_format or {}).get("type") != "object":
                message = "`outcome_field` needs a `returns` node that gives one object"
                fix = "Return a node whose `output_format` has `type: object`."
                self.report.error(root["outcome_field"], message, fix)
            else:
                check_flag(node.output_format, "outcome_field", root, self.report)

    def _setup(self, file: WrittenWorkflow) -> Program | None:
        text, place = file.spec.setup.strip(), file.place["setup"]
        if self.config.setup is not None:
            text, place = self.config.setup, self.config.places["setup"]
        if not text:
            return None
        program = parse_program(text, place, self.report)
        for reference in program.references:
            if isinstance(reference, Output):
                message = f"`setup` runs before any node, so it cannot read `{reference}`"
                self.report.error(place, message, "Use a `bash` node.", near=str(reference))
        return program

    def _included(self, place: Place) -> WrittenWorkflow | None:
        entry = self._find(place, exact=True)
        return self._file(entry) if entry else None

    def _find(self, place: Place, *, exact: bool) -> Entry | None:
        try:
            return self.library.find(place.value, exact=exact)
        except UnknownWorkflow as unknown:
            for problem in unknown.problems:
                self.report.error(place, problem.message, problem.fix)
            return None

    def _file(self, entry: Entry) -> WrittenWorkflow | None:
        if entry.path not in self._files:
            self._files[entry.path] = read_workflow(entry, self.dialect, self.report)
        return self._files[entry.path]


def _pauses(work: Work) -> bool:
    if isinstance(work, Loop):
        body = work.body.nodes.values()
        return work.gate_message is not None or any(_pauses(node.work) for node in body)
    return isinstance(work, Approval | Plan) or (
        isinstance(work, Child) and work.workflow.interactive
    )
