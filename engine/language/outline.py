"""Which nodes there are once includes are expanded, and what each id stands for where."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from engine.language import limits
from engine.language.document import Place
from engine.language.problems import did_you_mean
from engine.language.report import Report
from engine.language.written import WrittenNode, WrittenWorkflow

_RESERVED = ("INPUTS", "LOOP_PREV")


@dataclass(eq=False, slots=True)
class Level:
    """What becomes one graph: a workflow's nodes, or the body of a loop group."""

    owner: "Member | None" = None  # the loop group
    members: "dict[str, Member]" = field(default_factory=dict)  # by final id, without includes

    def outward(self) -> Iterator["Level"]:
        level: Level | None = self
        while level:
            yield level
            level = level.owner.block.level if level.owner else None


@dataclass(eq=False, slots=True)
class Block:
    """One list of nodes as it was written, at one place where it is used."""

    file: WrittenWorkflow
    level: Level
    prefix: str = ""
    outer: "Block | None" = None  # for a group's body, the block that holds the group
    includers: tuple[WrittenWorkflow, ...] = ()
    members: "dict[str, Member]" = field(default_factory=dict)  # by the id as written
    sinks: tuple[str, ...] = ()  # final ids
    result: "Member | None" = None  # what an include of this block gives as its output

    def outward(self) -> Iterator["Block"]:
        """The blocks whose nodes can be read from this one, nearest first."""
        block: Block | None = self
        while block:
            yield block
            block = block.outer

    def find(self, name: str) -> "Member | None":
        return next((b.members[name] for b in self.outward() if name in b.members), None)

    def names(self) -> Iterator[str]:
        return (name for block in self.outward() for name in block.members)


@dataclass(eq=False, slots=True)
class Member:
    written: WrittenNode
    block: Block
    id: str  # final
    included: Block | None = None
    reads: "list[Read]" = field(default_factory=list)  # of nodes on its own level

    @property
    def producer(self) -> "Member | None":
        """The node that gives this one's output. None for an include that is in error."""
        if self.written.kind != "include":
            return self
        return self.included.result if self.included else None

    @property
    def ends(self) -> tuple[str, ...]:
        """What depending on this one means."""
        return self.included.sinks if self.included else (self.id,)

    def read(self, read: "Read") -> None:
        """A node in a group reads an outer node through the group."""
        reader = self
        while reader.block.level is not read.producer.block.level and reader.block.level.owner:
            reader = reader.block.level.owner
        reader.reads.append(read)


@dataclass(frozen=True, slots=True)
class Read:
    producer: Member
    name: str  # the producer's id as the reader wrote it
    place: Place
    near: str
    needs_dependency: str = ""  # the key, if it demands more than an earlier layer


class Outliner:
    def __init__(self, report: Report, open_: Callable[[Place], WrittenWorkflow | None]) -> None:
        self._report = report
        self._open = open_

    def fill(self, block: Block, nodes: list[WrittenNode]) -> Block:
        for node in nodes:
            self._report.spend("nodes", 1, node.place)
            member = Member(node, block, block.prefix + node.spec.id)
            if not self._id_is_free(member):
                continue
            block.members[node.spec.id] = member
            if node.kind == "include":
                member.included = self._included(member)
            else:
                block.level.members[member.id] = member
        needed = {name for node in nodes for name in node.spec.depends_on or ()}
        sinks = [member for name, member in block.members.items() if name not in needed]
        block.sinks = tuple(end for member in sinks for end in member.ends)
        if block.outer is None:
            block.result = self._result(block)
        return block

    def _result(self, block: Block) -> Member | None:
        name = block.file.spec.returns
        if name is None:
            return block.level.members.get(block.sinks[0]) if block.sinks else None
        if name in block.members:
            return block.members[name].producer
        fix = did_you_mean(name, block.members, "Name a node at the top level of this file.")
        self._report.error(block.file.place["returns"], f"`returns` names no node: `{name}`", fix)
        return None

    def _id_is_free(self, member: Member) -> bool:
        name, block = member.written.spec.id, member.block
        others = (level.members.get(member.id) for level in block.level.outward())
        other = block.find(name) or next(filter(None, others), None)
        if other:
            line = other.written.place["id"].span.line + 1
            where = f"{other.block.file.entry.path}:{line}"
            message = f"the id `{member.id}` is already taken by the node at {where}"
        elif name in _RESERVED:
            message = f"the id `{name}` is reserved"
        else:
            return True
        self._report.error(member.written.place["id"], message, "Give this node another id.")
        return False

    def _included(self, member: Member) -> Block | None:
        place, block = member.written.place["include"], member.block
        file = self._open(place)
        if file is None:
            return None
        chain = (*block.includers, block.file)
        path = " → ".join(each.entry.name for each in (*chain, file))
        if file in chain:
            self._report.error(place, f"a workflow includes itself: {path}", "Remove one include.")
        elif len(chain) > limits.INCLUDE_DEPTH:
            message = f"includes go more than {limits.INCLUDE_DEPTH} deep: {path}"
            self._report.error(place, message, "Include the inner workflows directly.")
        else:
            self._report.spend("text", len(file.entry.document.raw), place)
            inner = Block(file, block.level, f"{member.id}__", includers=chain)
            return self.fill(inner, file.nodes)
        return None
