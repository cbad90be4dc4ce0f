"""Where a node runs: in which workflow, and in which iteration, row or child of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote

from engine.language.model import Graph, Workflow
from engine.language.values import Json
from engine.runtime.site import Site


@dataclass(frozen=True, slots=True, kw_only=True)
class Frame:
    """One use of a workflow: the run itself, or a child run."""

    id: str
    workflow: Workflow
    site: Site
    artifacts: str
    arguments: str
    inputs: Mapping[str, Json]
    context: str = ""


class Footing(NamedTuple):
    """Evidence that the node at `reader` has read, and that later work rests on."""

    reader: str
    names: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Scope:
    frame: Frame
    graph: Graph
    path: str = ""  # "" at the top, `node[key]` for an iteration or row, `node` for a child run
    own_id: str | None = None  # a node with this id takes the scope's path as its own
    outer: "Scope | None" = None  # whose nodes can be read from here
    previous: "Scope | None" = None  # what `$LOOP_PREV` reads
    carried: str | None = None  # the path of the node whose session the first agent continues
    sent_back: str | None = None  # the path of an enclosing node whose work was rejected
    footings: tuple[Footing, ...] = ()  # of the nodes around this scope
    row_key: str | None = None  # set if this very scope is a row of a `for_each`
    variables: Mapping[str, Json] = field(default_factory=dict)

    def path_of(self, node_id: str) -> str:
        if node_id == self.own_id:
            return self.path
        return f"{self.path}/{segment(node_id)}" if self.path else segment(node_id)

    def holder_of(self, node_id: str) -> "Scope | None":
        """The nearest scope, from this one outwards, that has such a node."""
        scope: Scope | None = self
        while scope and node_id not in scope.graph.nodes:
            scope = scope.outer
        return scope

    def node_containing(self, path: str) -> str | None:
        """The id of this scope's node that is at `path`, or that `path` is nested in."""
        for node_id in self.graph.nodes:
            own = self.path_of(node_id)
            if path == own or path.startswith((own + "/", own + "[")):
                return node_id
        return None


def segment(name: str) -> str:
    """A node id or a key as part of a path."""
    return re.sub(r"[/\[\]%:]", lambda match: quote(match[0], safe=""), name)
