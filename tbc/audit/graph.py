"""The authority graph: who may run what, what tools touch, and where data may not go.

Functions have no authority, and are left out.
"""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from tbc.audit.guarding import Guarding
from tbc.audit.guards import OPEN
from tbc.check import program as p
from tbc.check.never.proof import receivers

_Drawn = p.Trigger | p.Strategy | p.Agent | p.Skill | p.Tool | p.Memory


class Node(Struct, frozen=True):
    """`id` is the qualified name, a secret's own, or a `never` and its line.

    `terms` has the kinds of a tool's or skill's own terms.
    """

    id: str
    name: str
    kind: str
    terms: str = ""


class Edge(Struct, frozen=True):
    """`label` is a memory's access, or the kinds of the terms under a `uses`."""

    source: str
    target: str
    kind: Literal["runs", "approved", "touches", "forbids"]
    label: str = ""


class Graph(Struct, frozen=True):
    nodes: list[Node]
    edges: list[Edge]


def authority_graph(guarding: Guarding) -> Graph:
    program = guarding.program
    nodes: dict[str, Node] = {}
    edges: list[Edge] = []
    for ref, each in program.declarations.items():
        if not isinstance(each, _Drawn):
            continue
        name = str(ref)
        own = _kinds(each.terms) if isinstance(each, p.Tool | p.Skill) else ""
        nodes[name] = Node(name, ref.name, each.kind, own)
        uses = each.uses if isinstance(each, p.Agent) else ()
        labels = {use.target: _kinds(use.terms) for use in uses}
        for target, guard in guarding.calls.get(ref, {}).items():
            if isinstance(program[target], _Drawn):
                is_approved = guard.then(guarding.own.get(target, OPEN)).approved
                label = labels.get(target, "")
                edges.append(
                    Edge(
                        name, str(target), "approved" if is_approved else "runs", label
                    )
                )
        if isinstance(each, p.Tool):
            for memory in dict.fromkeys(scope.memory for scope in each.memory):
                ways = sorted(s.access for s in each.memory if s.memory == memory)
                edges.append(Edge(name, str(memory), "touches", ", ".join(ways)))
            for secret in each.secrets:
                nodes[secret] = Node(secret, secret, "secret")
                edges.append(Edge(name, secret, "touches"))
    for never in guarding.sources.nevers:
        name = never_id(never)
        nodes[name] = Node(name, str(never.source), "never")
        edges += [Edge(name, str(r), "forbids") for r in receivers(program, never.sink)]
    return Graph(list(nodes.values()), edges)


def never_id(never: p.Never) -> str:
    return f"{never} ({never.span.path}:{never.span.line})"


def _kinds(terms: p.Terms) -> str:
    kinds = {"pin": terms.pins, "check": terms.checks, "gate": terms.gates}
    return ", ".join(kind for kind, written in kinds.items() if written)
