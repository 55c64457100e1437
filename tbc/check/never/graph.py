"""The graph of a program's values: an edge says that one is made from another.

Each declaration has its own nodes, and is joined to its callers only at its
`Interface`. One graph serves every `never`, and the audit too.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from tbc.check import program as p
from tbc.check import types as t
from tbc.check.conversions import Conversions
from tbc.check.never.paths import ITEM, Key, Move, Read, Store, nested_types
from tbc.diagnostics import Span

DeciderKind: TypeAlias = Literal["source", "host", "tool", "person", "model"]

# What a call passes besides its arguments. No parameter can have such a name.
INPUTS: Final = "(inputs)"  # of an agent with no signature: its caller's parameters
LENT: Final = "(lent)"  # and its caller's locals
SEEN: Final = "(seen)"  # what `show` has shown the user so far
REFUSAL: Final = "(refusal)"  # the messages of a call's checks, which an editor sees


class Decider(Struct, frozen=True, order=True):
    """Who is free to choose a value. `ref` is the tool, or the model's agent."""

    kind: DeciderKind
    ref: t.Ref | None = None

    def __str__(self) -> str:
        if self.ref is None:
            return "a person" if self.kind == "person" else f"the {self.kind}"
        return f"{'the model of' if self.kind == 'model' else 'tool'} {self.ref.name}"


SOURCE: Final = Decider("source")
HOST: Final = Decider("host")
PERSON: Final = Decider("person")


class Step(Struct, frozen=True, gc=False):
    """One sentence of a path's story, and how the path could be cut there."""

    span: Span
    text: str
    fix: str = ""


class Node(Struct, eq=False):
    """A value. A shared one outlives a call: a memory, a model, or past calls.

    `callers` is set on a node by which something leaves its declaration.
    """

    owner: t.Ref
    edges: list[Edge] = []
    callers: list[Call] | None = None
    is_shared: bool = False

    def feed(
        self, target: Node, move: Move = Read.SAME, step: Step | None = None
    ) -> None:
        self.edges.append(Edge(target, move, step))


class Edge(Struct, frozen=True):
    """With a `call`, the target is a parameter of what is called."""

    target: Node
    move: Move
    step: Step | None = None
    call: Call | None = None


class Call(Struct, eq=False):
    """One place that calls `callee`, and where each thing that it returns goes."""

    caller: t.Ref
    callee: p.Executable
    returns: dict[Node, list[Edge]] = {}

    def give(self, name: str, value: Node, into: Interface, step: Step | None) -> None:
        value.edges.append(Edge(into.arguments[name], Read.SAME, step, self))

    def take(
        self, exit: Node, target: Node, move: Move = Read.SAME, step: Step | None = None
    ) -> None:
        if exit not in self.returns:
            assert exit.callers is not None
            exit.callers.append(self)
        self.returns.setdefault(exit, []).append(Edge(target, move, step))


class Interface:
    """The nodes by which values enter and leave a declaration.

    `arguments` is what the program passes, and `parameters` also what Python may. They
    differ only for a tool. `failure` has a field for each family, and `remarks` is what
    a model that chose the call is told of its approvers' comments and edits.
    """

    def __init__(self, own: p.Executable) -> None:
        ref = own.ref
        self.parameters = {each.name: Node(ref) for each in own.parameters}
        self.arguments = defaultdict(lambda: Node(ref), self.parameters)
        if isinstance(own, p.Tool):
            for name, parameter in self.parameters.items():
                self.arguments[name] = Node(ref, [Edge(parameter, Read.SAME)])
        self.result = Node(ref, callers=[])
        self.failure = Node(ref, callers=[])
        self.remarks = Node(ref, callers=[])
        self.seen = Node(ref, callers=[])
        self.refusal = self.arguments[REFUSAL] = Node(ref, callers=[])


class Creation(Struct, frozen=True):
    """A value of `type` comes to be: with all its parts, or out of known ones."""

    node: Node
    type: t.Type
    step: Step
    with_parts: bool = True


class Model(Struct, frozen=True):
    shown: Node
    written: Node


class Graph:
    """`outcomes` is what each tool's handler gives or raises.

    `run_inputs` are where the host's inputs, which may be of any type, arrive whole.
    `judged` has a parameter's values as the terms under each `uses` read them.
    """

    def __init__(self, program: p.Program) -> None:
        self.program = program
        unions = (u for u in program.declarations.values() if isinstance(u, p.Union))
        members = {union.ref: [m.type for m in union.members] for union in unions}
        self._conversions = Conversions(members)
        sources = (n.source for each in program.modules.values() for n in each.nevers)
        # Values of a built-in type are made everywhere, so only these are followed.
        self.scalars = {each.type for each in sources if isinstance(each, p.OfType)}
        self.scalars.intersection_update(t.Scalar)
        self.creations: list[Creation] = []
        self.deciders: dict[Node, Decider] = {}
        self.models: dict[t.Ref, Model] = {}
        self.outcomes: dict[t.Ref, Node] = {}
        self.run_inputs: list[tuple[Node, Step]] = []
        self.judged = defaultdict[tuple[t.Ref, str], list[Node]](list)
        self._approvers: Node | None = None
        self._logs: dict[t.CallEntry, Node] = {}
        self._interfaces: dict[t.Ref, Interface] = {}
        self._memories: dict[t.Ref, Node] = {}

    def fits(self, actual: t.Type, wanted: t.Type) -> bool:
        """Whether an agent with no model may hand such a value on, hidden parts too.

        Unlike the source, it also takes one union for another that has its members.
        """
        if self._conversions.fits(actual, wanted):
            return True
        held, room = (nested_types(self.program, each) for each in (actual, wanted))
        records = {each for each in held if isinstance(each, t.RecordType)}
        are_unions = (isinstance(t.innermost(x), t.UnionType) for x in (actual, wanted))
        return all(are_unions) and records.issubset(room)

    def executable(self, ref: t.Ref) -> p.Executable:
        found = self.program[ref]
        assert isinstance(found, p.Executable)
        return found

    def interface(self, ref: t.Ref) -> Interface:
        if ref not in self._interfaces:
            self._interfaces[ref] = Interface(self.executable(ref))
        return self._interfaces[ref]

    def decided(self, owner: t.Ref, by: Decider) -> Node:
        node = Node(owner)
        self.deciders[node] = by
        return node

    def memory(self, ref: t.Ref) -> Node:
        if ref not in self._memories:
            self._memories[ref] = Node(ref, is_shared=True)
        return self._memories[ref]

    def approvers(self, asker: t.Ref) -> Node:
        """Who has approved so far, whom a request with `distinct_from` may name."""
        self._approvers = self._approvers or Node(asker, is_shared=True)
        return self._approvers

    def past_calls(self, entry: t.CallEntry) -> Node:
        if entry not in self._logs:
            log = self._logs[entry] = Node(entry.ref, is_shared=True)
            callee, interface = self.executable(entry.ref), self.interface(entry.ref)
            kept = {each.name: each.span for each in callee.parameters}
            values = dict(interface.parameters)
            if entry.completed:
                kept["result"], values["result"] = callee.span, interface.result
            for name, value in values.items():
                step = Step(kept[name], f"`{name}` is kept with the {entry}")
                value.feed(log, Store((ITEM, Key(name))), step)
        return self._logs[entry]
