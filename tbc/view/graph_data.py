"""The authority graph as the page draws it: laid out, with the audit of each node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import asdict

from tbc.audit import Sources, audit
from tbc.audit.entries import Reached, callers, scopes
from tbc.audit.formats import facts
from tbc.audit.graph import authority_graph, never_id
from tbc.audit.guarding import Guarding, Term
from tbc.check import program as p
from tbc.check.never.graph import Decider
from tbc.diagnostics import Span
from tbc.view.layout import lay_out


def graph_data(sources: Sources, names: Mapping[str, str]) -> dict[str, object]:
    guarding = Guarding(sources)
    graph = authority_graph(guarding)
    layout, details = lay_out(graph), _Details(guarding, names).by_node()
    return {
        "nodes": [
            {
                **asdict(node),
                "at": layout.places[node.id],
                "note": "",
                **details[node.id],
            }
            for node in graph.nodes
        ],
        "edges": [
            {**asdict(edge), "bends": layout.bends.get((edge.source, edge.target), [])}
            for edge in graph.edges
        ],
    }


class _Details:
    def __init__(self, guarding: Guarding, names: Mapping[str, str]) -> None:
        self._guarding = guarding
        self._names = names

    def by_node(self) -> dict[str, dict[str, object]]:
        sources = self._guarding.sources
        details: dict[str, dict[str, object]] = defaultdict(dict)
        for ref, own in sources.program.declarations.items():
            details[str(ref)] = self._about(own)
        everyone: dict[str, dict[str, set[Decider]]] = defaultdict(dict)
        for entry in audit(sources):
            about = details[str(entry.declaration.ref)]
            about["facts"] = facts(entry)
            about["tools"] = [self._route(each) for each in entry.tools.values()]
            for ref, reached in entry.tools.items():
                for name, deciders in reached.decided.items():
                    everyone[str(ref)].setdefault(name, set()).update(deciders)
        for tool, decided in everyone.items():
            kinds = ((n, sorted({d.kind for d in each})) for n, each in decided.items())
            details[tool]["note"] = " · ".join(f"{n}: {'/'.join(k)}" for n, k in kinds)
            details[tool]["decided"] = _decided(decided)
        for never in sources.nevers:
            details[never_id(never)] = {
                "source": self._place(never.span),
                "note": f"reaches {never.sink}",
                "description": never.promise,
            }
        return details

    def _about(self, own: p.Declaration) -> dict[str, object]:
        about: dict[str, object] = {"source": self._place(own.span)}
        guarding, lists = self._guarding, {}
        if isinstance(own, p.Signed):
            purpose = own.responsibility if isinstance(own, p.Agent) else None
            about["description"] = own.description or purpose
        if isinstance(own, p.Agent):
            about["written"] = [
                self._term(term, f"on {target.name}")
                for target, guard in guarding.calls[own.ref].items()
                for term, _ in guarding.terms_in(guard)
            ]
        if isinstance(own, p.Tool):
            lists["requires"], lists["secrets"] = [*own.requires], [*own.secrets]
            lists["memories"] = scopes(own.memory)
            lists["changes"] = ["nothing (read_only)"] * own.read_only
        if isinstance(own, p.Tool | p.Skill):
            terms = guarding.terms_in(guarding.own[own.ref])
            about["written"] = [self._term(term, "") for term, _ in terms]
            lists["callers"] = callers(own) if own.callable_by else []
            about["facts"] = [(name, ", ".join(v)) for name, v in lists.items() if v]
        return about

    def _route(self, reached: Reached) -> object:
        return {
            "id": str(reached.tool.ref),
            "approved": reached.guard.approved,
            "verdict": reached.verdict,
            "path": [ref.name for ref in reached.path],
            "decided": _decided(reached.decided),
            "terms": [
                self._term(
                    term, f"in {term.owner.name}{', on some paths' * (not always)}"
                )
                for term, always in reached.terms
            ],
        }

    def _term(self, term: Term, where: str) -> object:
        source = self._place(term.span)
        return {"kind": term.kind, "text": term.text, "source": source, "where": where}

    def _place(self, span: Span) -> str:
        return f"{self._names[span.path]}:{span.line}"


def _decided(decided: Mapping[str, Iterable[Decider]]) -> object:
    return [
        [name, [[each.kind, str(each)] for each in sorted(deciders)]]
        for name, deciders in decided.items()
    ]
