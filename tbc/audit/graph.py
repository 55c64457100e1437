"""The authority graph: who may run what, and which memories and secrets tools touch.

Functions have no authority, and are left out.
"""

from __future__ import annotations

from msgspec import Struct

from tbc.audit.guarding import Guarding
from tbc.check import program as p


class Node(Struct, frozen=True):
    """`id` is the qualified name, or a secret's own. `gated`: a tool with a gate."""

    id: str
    name: str
    kind: str
    gated: bool = False


class Edge(Struct, frozen=True):
    """`label` is "approved", "read", "write", "read, write" or empty."""

    source: str
    target: str
    label: str = ""


class Graph(Struct, frozen=True):
    nodes: list[Node]
    edges: list[Edge]


def authority_graph(guarding: Guarding) -> Graph:
    program = guarding.program
    nodes: dict[str, Node] = {}
    edges: list[Edge] = []
    for ref, each in program.declarations.items():
        if isinstance(each, p.Function | p.Constant | p.Record | p.Enum | p.Union):
            continue
        name = str(ref)
        nodes[name] = Node(name, ref.name, each.kind, ref in guarding.gates)
        for target, guard in guarding.calls.get(ref, {}).items():
            if not isinstance(program[target], p.Function):
                is_approved = guard.approved or target in guarding.gates
                edges.append(Edge(name, str(target), "approved" * is_approved))
        if isinstance(each, p.Tool):
            for memory in dict.fromkeys(scope.memory for scope in each.memory):
                ways = sorted(s.access for s in each.memory if s.memory == memory)
                edges.append(Edge(name, str(memory), ", ".join(ways)))
            for secret in each.secrets:
                nodes[secret] = Node(secret, secret, "secret")
                edges.append(Edge(name, secret))
    return Graph(list(nodes.values()), edges)
