"""The one argument that every node runner takes."""

import errno
import posixpath
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from engine.language.model import Binding, Constant, Fallback, Graph, Node
from engine.language.references import (
    CONTEXT_VARIABLES,
    ITEM_KEY,
    Input,
    Item,
    Output,
    Reference,
    Template,
    input_variable,
)
from engine.language.values import BadValue, Json, LargeText, Value, render, text_of
from engine.runtime import events as ev
from engine.runtime import items, outputs
from engine.runtime.scope import Footing, Scope, segment
from engine.runtime.signals import Waiting
from engine.runtime.site import Site
from engine.runtime.state import Step, Wait
from engine.workspace.contract import Sandbox

if TYPE_CHECKING:
    from engine.runtime.run import Run

_FILE_LIMIT = 32 << 20

Runner: TypeAlias = Callable[["Context", Any], Awaitable[ev.NodeOutput]]


@dataclass(frozen=True, slots=True)
class Context:
    run: "Run"
    scope: Scope
    node: Node
    step: Step

    @classmethod
    def of(cls, run: "Run", scope: Scope, node: Node) -> "Context":
        return cls(run, scope, node, run.state.step(scope.path_of(node.id)))

    @property
    def site(self) -> Site:
        return self.scope.frame.site

    async def sandbox(self) -> Sandbox:
        return await self.site.workspace.sandbox(self.node.rights)

    def subscope(self, key: str, graph: Graph, **fields: Any) -> Scope:
        """An iteration or row of this node. A node in it with this one's id shares its path."""
        rejected = self.rejected_step
        variables = {**self.scope.variables, **fields.pop("variables", {})}
        return Scope(
            frame=self.scope.frame,
            graph=graph,
            path=f"{self.step.path}[{segment(key)}]",
            own_id=self.node.id,
            outer=self.scope,
            sent_back=rejected.path if rejected else None,
            footings=self.footings_inside,
            variables=variables,
            **fields,
        )

    @property
    def footings_above(self) -> tuple[Footing, ...]:
        """The evidence of the upstream nodes in this scope."""
        nodes = self.scope.graph.nodes
        return tuple(Footing(self.scope.path_of(i), nodes[i].evidence) for i in self.node.rests_on)

    @property
    def footings_inside(self) -> tuple[Footing, ...]:
        """All the evidence that what is nested in this node rests on."""
        own = (Footing(self.step.path, self.node.evidence),) if self.node.evidence else ()
        return (*self.scope.footings, *self.footings_above, *own)

    # The journal

    def record(self, event: type[ev.NodeEvent], /, **fields: Any) -> None:
        self.run.journal.record(event(address=self.step.address, **fields))

    async def flush(self) -> None:
        await self.run.journal.flush()

    def note(self, key: str, value: Json, *, lasting: bool = False) -> None:
        self.record(ev.Noted, key=key, value=value, lasting=lasting)

    def notice(self, text: str) -> None:
        notice = ev.Noticed(path=self.step.path, text=text)
        if notice not in self.run.state.notices:
            self.run.journal.record(notice)

    async def text_output(self, text: str) -> ev.NodeOutput:
        return ev.NodeOutput(content=await self.run.blobs.put(text))

    async def json_output(self, value: Json) -> ev.NodeOutput:
        return await outputs.structured(value, self.run.blobs, self.node.output_format)

    async def ask(
        self, key: str, message: str, choices: Mapping[str, str], quoted: Sequence[str] = ()
    ) -> ev.Answer:
        """The decision stored under `key`. If there is none yet, the run waits for it."""
        stored = await self.run.blobs.put(message)
        decided: Wait | None = self.step.now.decisions.get(key)
        # A yes holds only for the words that the person saw.
        answer = decided.answer if decided else None
        if decided and answer and (answer.verb == "reject" or decided.opened.message == stored):
            return answer
        if answer:
            self.notice("It asks again, because what it shows has changed since the answer.")
        self.record(ev.WaitOpened, key=key, message=stored, choices=dict(choices), quoted=quoted)
        raise Waiting

    @property
    def rejected_step(self) -> Step | None:
        """This node, or the nearest one around it, whose work is being done again."""
        if self.step.now.rejection:
            return self.step
        return self.run.state.step(self.scope.sent_back) if self.scope.sent_back else None

    # Values

    def resolve(self, reference: Reference, inputs: Mapping[str, Binding] | None = None) -> Value:
        if isinstance(reference, Output):
            step = self._producer(reference)
            return outputs.read(step, reference, self.run.blobs) if step else ""
        if isinstance(reference, Input):
            bound = self.node.inputs if inputs is None else inputs
            if reference.name in bound:
                return self.bind(bound[reference.name], {})
            if reference.name in self.scope.frame.inputs:
                return self.scope.frame.inputs[reference.name]
            raise BadValue(f"{reference} is not set. Pass it, or give it a default under `inputs`.")
        if isinstance(reference, Item):
            if reference.rest == ITEM_KEY:
                return self.scope.variables["ITEM_KEY"]
            return items.field_of(self.scope.variables["ITEM"], reference)
        variables = self.variables()
        if reference.name not in variables:
            raise BadValue(f"{reference} is unknown here. Set `worktree.baseBranch` in the config.")
        return variables[reference.name]

    def bind(self, binding: Binding, inputs: Mapping[str, Binding] | None = None) -> Value:
        if isinstance(binding, Constant):
            return binding.value
        if isinstance(binding, Fallback):
            step = self._producer(binding.source)
            if step and step.status in ("completed", "failed"):
                return self.resolve(binding.source)
            if binding.if_skipped is None:
                raise BadValue(f"`{binding.source.node}` was skipped. Add `if_skipped` to `with`.")
            return binding.if_skipped.value
        if len(binding.parts) == 1 and binding.references:
            return self.resolve(binding.references[0], inputs)
        return render(binding, lambda reference: self.resolve(reference, inputs))

    def bind_json(self, binding: Binding) -> Json:
        value = self.bind(binding)
        return text_of(value) if isinstance(value, LargeText) else value

    async def read_file(self, path: str) -> bytes:
        """A file of the sandbox, by its path there or in the worktree. Raises `OSError`."""
        sandbox = await self.sandbox()
        full = posixpath.join(sandbox.places.worktree, path)
        content = await sandbox.read(full, limit=_FILE_LIMIT + 1)
        if len(content) > _FILE_LIMIT:
            raise OSError(errno.EFBIG, f"it is larger than {_FILE_LIMIT >> 20} MiB")
        return content

    def render(self, template: Template) -> str:
        return render(template, self.resolve)

    def render_all(self, value: Any) -> Any:
        """Plain JSON from JSON that has templates among its strings."""
        if isinstance(value, Template):
            return self.render(value)
        if isinstance(value, Mapping):
            return {key: self.render_all(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.render_all(item) for item in value]
        return value

    def variables(self) -> dict[str, Value]:
        frame, rejected = self.scope.frame, self.rejected_step
        rejection = rejected.now.rejection if rejected else None
        variables: dict[str, Value] = {
            "WORKFLOW_ID": frame.id,
            "ARTIFACTS_DIR": frame.artifacts,
            "STATE_DIR": frame.site.workspace.places.state,
            "DOCS_DIR": self.run.config.docs_path,
            "ARGUMENTS": frame.arguments,
            "USER_MESSAGE": frame.arguments,
            **dict.fromkeys(CONTEXT_VARIABLES, frame.context),
            "LOOP_USER_INPUT": "",
            "LOOP_PREV_OUTPUT": "",
            "REJECTION_REASON": self.run.blobs.text(rejection) if rejection else "",
        }
        if base_branch := self.run.state.created.base_branch:
            variables["BASE_BRANCH"] = base_branch
        return variables | dict(self.scope.variables)

    def environment(self) -> dict[str, Value]:
        """What a bash or script program sees, weakest first."""
        places, config = self.site.workspace.places, self.run.config
        inputs: dict[str, Value] = dict(self.scope.frame.inputs)
        inputs |= {name: self.bind(binding, {}) for name, binding in self.node.inputs.items()}
        return {
            **config.env,
            **{input_variable(name): value for name, value in inputs.items()},
            **self.variables(),
            "LOG_DIR": places.logs,
            "ARCHON_SOURCES": places.sources,
            **({} if config.test is None else {"TEST_COMMAND": config.test}),
        }

    def _producer(self, reference: Output) -> Step | None:
        scope = self.scope.holder_of(reference.node)
        if scope and reference.previous:
            scope = scope.previous
        return self.run.state.step(scope.path_of(reference.node)) if scope else None
