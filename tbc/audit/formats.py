"""An audit or a list of changes as a table, as JSON or as a Mermaid flowchart."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from tbc.audit.changes import Change
from tbc.audit.entries import AuditedEntry, Reached, callers, occasion, scopes
from tbc.audit.graph import Graph
from tbc.audit.guards import Approval, in_order
from tbc.check import program as p
from tbc.check.budgets import DEFAULT_PROVIDER_CALLS
from tbc.diagnostics import Span, printable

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
    "never": "[/{}/]",
}
_ARROWS = {"runs": "-->", "approved": "==>", "touches": "-->", "forbids": "-.-x"}


def table(entries: Sequence[AuditedEntry], nevers: Sequence[p.Never]) -> Iterator[str]:
    for number, entry in enumerate(entries):
        own = entry.declaration
        if number:
            yield ""
        yield printable(f"{own.kind} {own.ref}  ({_place(own.span)})")
        yield from _columns([[f"{name}:", text] for name, text in facts(entry)])
        rows = [_row(own.ref.module, reached) for reached in entry.tools.values()]
        heading, *lines = _columns([_HEADINGS, *rows])
        yield heading if rows else "  reaches no tool"
        for line, reached in zip(lines, entry.tools.values(), strict=True):
            yield line
            yield from _columns(_details(reached), indent=" " * 6)
    if nevers:
        yield "\nproved"
        for never in nevers:
            yield printable(f"  {never.promise}  ({_place(never.span)})")


def _details(reached: Reached) -> list[list[str]]:
    rows = [
        [name, f"decided by {' or '.join(map(str, deciders))}"]
        for name, deciders in reached.decided.items()
    ]
    for term, is_on_every_path in reached.terms:
        where = f"{term.owner.name}, {_place(term.span)}"
        where += "" if is_on_every_path else ", on some paths"
        rows.append([f"[{term.kind}]", f"{term.text}  ({where})"])
    return rows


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


def _place(span: Span) -> str:
    return f"{span.path}:{span.line}"


def changes_table(changes: Sequence[Change]) -> Iterator[str]:
    rows = [
        [c.effect, c.what, _place(c.span), f"{c.kind} {c.name} {c.message}"]
        for c in changes
    ]
    return _columns(rows, indent="")


def entries_json(entries: Sequence[AuditedEntry], nevers: Sequence[p.Never]) -> object:
    return {
        "entries": [_entry_json(entry) for entry in entries],
        "nevers": [
            {
                "source": str(never.source),
                "sink": str(never.sink),
                "except_through": list(map(str, never.trusted)),
                **_place_json(never.span),
            }
            for never in nevers
        ],
    }


def _entry_json(entry: AuditedEntry) -> object:
    own, tools = entry.declaration, [each.tool for each in entry.tools.values()]
    return {
        "name": str(own.ref),
        "kind": own.kind,
        **_place_json(own.span),
        "on": occasion(own) if isinstance(own, p.Trigger) else None,
        "callers": callers(own) if isinstance(own, p.Agent) else None,
        "scopes": [] if isinstance(own, p.Trigger) else scopes(own.memory),
        "limits": {"max_provider_calls": DEFAULT_PROVIDER_CALLS, **entry.limits},
        **_needs_json(tools),
        "tools": [_reached_json(reached) for reached in entry.tools.values()],
    }


def _reached_json(reached: Reached) -> object:
    ways = in_order(filter(None, reached.guard.ways))
    return {
        "name": str(reached.tool.ref),
        "path": list(map(str, reached.path)),
        "approved": reached.guard.approved,
        "approvals": [list(map(_approval_json, way)) for way in ways],
        "terms": [
            {
                "kind": term.kind,
                "text": term.text,
                "in": str(term.owner),
                **_place_json(term.span),
                "on_every_path": is_on_every_path,
            }
            for term, is_on_every_path in reached.terms
        ],
        "parameters": [
            {
                "name": name,
                "decided_by": sorted({each.kind for each in deciders}),
                "through": [str(each.ref) for each in deciders if each.ref],
            }
            for name, deciders in reached.decided.items()
        ],
        **_needs_json([reached.tool]),
    }


def _place_json(span: Span) -> dict[str, object]:
    return {"file": span.path, "line": span.line}


def _needs_json(tools: Sequence[p.Tool]) -> dict[str, object]:
    return {
        "requires": sorted({label for tool in tools for label in tool.requires}),
        "secrets": sorted({name for tool in tools for name in tool.secrets}),
        "memories": sorted({name for tool in tools for name in scopes(tool.memory)}),
    }


def _approval_json(approval: Approval) -> object:
    return {
        "role": approval.role,
        "role_is_computed": bool(approval.computed_role),
        "person": approval.person or None,
        "approvers": approval.approvers,
        "distinct_from": approval.distinct_from,
        "timeout_ms": approval.timeout_ms or None,
        "each_call": approval.each_call,
    }


def changes_json(changes: Sequence[Change]) -> object:
    return {
        "widened": any(change.effect == "widened" for change in changes),
        "changes": [
            {
                "effect": change.effect,
                "what": change.what,
                "name": change.name,
                "kind": change.kind,
                **_place_json(change.span),
                "message": change.message,
            }
            for change in changes
        ],
    }


def mermaid(graph: Graph, widened: Collection[str] = ()) -> Iterator[str]:
    """Only names reach the chart, and the parser allows no punctuation in those."""
    ids = {node.id: f"n{number}" for number, node in enumerate(graph.nodes)}
    yield "flowchart LR"
    for node in graph.nodes:
        # A `never`'s id ends in its file's name, which may hold anything.
        title = (
            node.id.partition(" (")[0]
            if node.kind == "never"
            else f"{node.kind} {node.id}"
        )
        label = f'"{title}{f" ({node.terms})" * bool(node.terms)}"'
        mark = ":::widened" * (node.id in widened)
        yield f"    {ids[node.id]}{_SHAPES[node.kind].format(label)}{mark}"
    for edge in graph.edges:
        words = ", ".join(
            filter(None, ["approved" * (edge.kind == "approved"), edge.label])
        )
        arrow, label = _ARROWS[edge.kind], f'|"{words}"|' * bool(words)
        yield f"    {ids[edge.source]} {arrow}{label} {ids[edge.target]}"
    if widened:
        yield "    classDef widened stroke:#d1242f,stroke-width:3px"
