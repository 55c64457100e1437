"""An audit or a list of changes as a table, as JSON or as a Mermaid flowchart."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from tbc.audit.changes import Change
from tbc.audit.entries import AuditedEntry, Reached, callers, occasion, scopes
from tbc.audit.graph import Graph
from tbc.audit.guards import Approval, in_order
from tbc.check import program as p
from tbc.check.budgets import DEFAULT_PROVIDER_CALLS
from tbc.diagnostics import printable

_HEADINGS = ("TOOL", "APPROVED", "REQUIRES", "SECRETS", "MEMORIES", "PATH")
_WIDEST_COLUMN = 60  # One long cell must not pad every other row.
_SHAPES = {
    "trigger": ">{}]",
    "strategy": "[{}]",
    "skill": "({})",
    "agent": "([{}])",
    "tool": "[[{}]]",
    "memory": "[({})]",
    "secret": "{{{{{}}}}}",
}


def table(entries: Sequence[AuditedEntry]) -> Iterator[str]:
    for number, entry in enumerate(entries):
        own = entry.declaration
        if number:
            yield ""
        yield printable(f"{own.kind} {own.ref}  ({_place(own)})")
        yield from _columns([[f"{name}:", text] for name, text in facts(entry)])
        rows = [_row(own.ref.module, reached) for reached in entry.tools.values()]
        yield from _columns([_HEADINGS, *rows]) if rows else ["  reaches no tool"]


def facts(entry: AuditedEntry) -> list[tuple[str, str]]:
    """What there is to say of an entry besides its tools."""
    own, found = entry.declaration, []
    if isinstance(own, p.Trigger):
        found.append(("on", occasion(own)))
    elif own.memory:
        found.append(("scopes", ", ".join(scopes(own.memory))))
    if isinstance(own, p.Agent):
        found.append(("callers", ", ".join(callers(own))))
    limits = [f"{name} {value}" for name, value in entry.limits.items()]
    if "max_provider_calls" not in entry.limits:
        limits.append(f"max_provider_calls {DEFAULT_PROVIDER_CALLS} (default)")
    return [*found, ("limits", ", ".join(limits))]


def _row(module: str, reached: Reached) -> list[str]:
    def short(name: object) -> str:
        text = str(name)
        return text.rpartition(".")[2] if text.rpartition(".")[0] == module else text

    tool = reached.tool
    lists = (tool.requires, tool.secrets, map(short, scopes(tool.memory)))
    cells = (", ".join(names) or "-" for names in lists)
    return [short(tool.ref), reached.verdict, *cells, reached.trail]


def _columns(rows: Sequence[Sequence[str]], indent: str = "  ") -> Iterator[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    columns = zip(*cells, strict=True)
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in columns]
    for row in cells:
        yield indent + "  ".join(map(str.ljust, row, widths)).rstrip()


def _place(declaration: p.Declaration) -> str:
    return f"{declaration.span.path}:{declaration.span.line}"


def changes_table(changes: Sequence[Change]) -> Iterator[str]:
    rows = [
        [c.effect, c.what, f"{c.subject.kind} {c.subject.ref} {c.message}"]
        for c in changes
    ]
    return _columns(rows, indent="")


def entries_json(entries: Sequence[AuditedEntry]) -> object:
    return {"entries": [_entry_json(entry) for entry in entries]}


def _entry_json(entry: AuditedEntry) -> object:
    own, tools = entry.declaration, [each.tool for each in entry.tools.values()]
    return {
        **_subject_json(own),
        "on": occasion(own) if isinstance(own, p.Trigger) else None,
        "callers": callers(own) if isinstance(own, p.Agent) else None,
        "scopes": [] if isinstance(own, p.Trigger) else scopes(own.memory),
        "limits": {"max_provider_calls": DEFAULT_PROVIDER_CALLS, **entry.limits},
        **_needs_json(tools),
        "tools": [
            {
                "name": str(ref),
                "path": list(map(str, reached.path)),
                "approved": reached.guard.approved,
                "approvals": [
                    list(map(_terms_json, way))
                    for way in in_order(filter(None, reached.guard.ways))
                ],
                **_needs_json([reached.tool]),
            }
            for ref, reached in entry.tools.items()
        ],
    }


def _subject_json(own: p.Declaration) -> dict[str, object]:
    place = {"file": own.span.path, "line": own.span.line}
    return {"name": str(own.ref), "kind": own.kind, **place}


def _needs_json(tools: Sequence[p.Tool]) -> dict[str, object]:
    return {
        "requires": sorted({label for tool in tools for label in tool.requires}),
        "secrets": sorted({name for tool in tools for name in tool.secrets}),
        "memories": sorted({name for tool in tools for name in scopes(tool.memory)}),
    }


def _terms_json(terms: Approval) -> object:
    return {
        "role": terms.role,
        "role_is_computed": bool(terms.computed_role),
        "distinct_from": terms.distinct_from,
        "timeout_ms": terms.timeout_ms or None,
        "each_call": terms.each_call,
    }


def changes_json(changes: Sequence[Change]) -> object:
    return {
        "widened": any(change.effect == "widened" for change in changes),
        "changes": [
            {"effect": effect, "what": what, **_subject_json(own), "message": message}
            for own, effect, what, message in changes
        ],
    }


def mermaid(graph: Graph, widened: Collection[str] = ()) -> Iterator[str]:
    """Only names reach the chart, and the parser allows no punctuation in those."""
    ids = {node.id: f"n{number}" for number, node in enumerate(graph.nodes)}
    yield "flowchart LR"
    for node in graph.nodes:
        label = f'"{node.kind} {node.id}{" (gated)" * node.gated}"'
        mark = ":::widened" * (node.id in widened)
        yield f"    {ids[node.id]}{_SHAPES[node.kind].format(label)}{mark}"
    for edge in graph.edges:
        arrow = "==>" if edge.label == "approved" else "-->"
        label = f'|"{edge.label}"|' if edge.label else ""
        yield f"    {ids[edge.source]} {arrow}{label} {ids[edge.target]}"
    if widened:
        yield "    classDef widened stroke:#d1242f,stroke-width:3px"
