"""The order in which a build is checked.

Names come first, then what code can refer to (data, then headers), then the code, and
then the rules that span declarations. Each phase goes on after an error, but the last,
which proves each `never`, needs a whole program.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from tbc.check import data, places, unions
from tbc.check import program as p
from tbc.check.authority import check_authority
from tbc.check.budgets import RUN_LIMITS, Limits, read_limits, warn_of_oversized_groups
from tbc.check.call_graph import call_graph, recursive
from tbc.check.caps import warn_of_negative_amounts
from tbc.check.definitions import Definitions
from tbc.check.executables import executable
from tbc.check.headers import Header
from tbc.check.index import Occurrence
from tbc.check.models import refuse_unwritable
from tbc.check.modules import Modules, Namespace
from tbc.check.races import warn_of_races
from tbc.check.report import Report
from tbc.check.scope import Scope
from tbc.check.terms import refuse_editable_pins
from tbc.check.triggers import Triggers, refuse_labels_on_schedules
from tbc.check.types import Ref
from tbc.diagnostics import Diagnostic
from tbc.syntax import nodes

Kind = TypeVar("Kind", bound=nodes.Declaration)


class Checked(Struct, frozen=True):
    """Diagnostics and the index are in order of place."""

    program: p.Program
    diagnostics: tuple[Diagnostic, ...]
    index: tuple[Occurrence, ...]


def check(parsed: Iterable[nodes.Module], *, index: bool = False) -> Checked:
    """Check the modules of one build. The result does not depend on their order.

    The program is whole only if neither this nor the parser reported an error.
    """
    report = Report(index=index)
    modules = Modules(parsed, report)
    definitions = Definitions(modules)
    resolved: dict[Ref, p.Declaration] = {}

    def each(kind: type[Kind]) -> Iterator[tuple[Scope, Ref, Kind]]:
        for name, namespace in modules.by_name.items():
            for node in namespace.node.declarations:
                if isinstance(node, kind):
                    yield Scope(namespace, definitions), Ref(name, node.name.text), node

    def keep(declarations: Iterable[p.Declaration | None]) -> None:
        for declaration in filter(None, declarations):
            resolved.setdefault(declaration.ref, declaration)

    keep(data.enum(*found) for found in each(nodes.Enum))
    keep(data.memory(*found) for found in each(nodes.Memory))
    all_unions = [(found[0], unions.union(*found)) for found in each(nodes.Union)]
    keep(union for _, union in all_unions)
    keep(data.constant(*found) for found in each(nodes.Define))
    records = [data.record(*found) for found in each(nodes.Record)]
    keep(records)
    data.refuse_endless_records(report, records, [union for _, union in all_unions])
    for scope, union in all_unions:
        unions.refuse_taken_key(scope, union)

    all_headers = [Header(*found) for found in each(nodes.Runnable)]
    headers: dict[Ref, Header] = {}
    for header in all_headers:
        headers.setdefault(header.ref, header)
    keep(executable(header, headers) for header in all_headers)
    triggers = Triggers(report, headers)
    keep(triggers.check(*found) for found in each(nodes.Trigger))

    limits = {
        name: read_limits(
            Scope(namespace, definitions), namespace.node.limits, RUN_LIMITS
        )
        for name, namespace in modules.by_name.items()
    }
    nevers = {
        name: tuple(places.nevers(Scope(namespace, definitions), headers))
        for name, namespace in modules.by_name.items()
    }
    program = _program(modules, resolved, headers, limits, nevers)
    check_authority(report, headers)
    refuse_editable_pins(report, program)
    refuse_unwritable(report, program)
    refuse_labels_on_schedules(report, program, headers)
    warn_of_oversized_groups(report, program, limits)
    warn_of_negative_amounts(report, program)
    warn_of_races(report, program)
    modules.warn_of_unused_imports()
    if any(nevers.values()) and modules.are_whole and not report.errors:
        from tbc.check.never import prove  # Most builds have nothing to prove.

        prove(report, program)
    # Terms under `uses A, B` are read once for each, and may find the same fault.
    diagnostics = dict.fromkeys(report.diagnostics)
    return Checked(
        program,
        tuple(sorted(diagnostics, key=lambda each: each.span)),
        tuple(sorted(report.occurrences, key=lambda each: each.span)),
    )


def _program(
    modules: Modules,
    resolved: dict[Ref, p.Declaration],
    headers: dict[Ref, Header],
    limits: dict[str, Limits],
    nevers: dict[str, tuple[p.Never, ...]],
) -> p.Program:
    calls = {ref: header.runs for ref, header in headers.items()}
    graph = call_graph(calls, resolved, limits)
    for ref in recursive(graph):
        if isinstance(function := resolved[ref], p.Function):
            resolved[ref] = replace(function, recursive=True)
    by_name = {
        name: _module(namespace, resolved, limits[name], nevers[name])
        for name, namespace in modules.by_name.items()
    }
    ordered = (each for module in by_name.values() for each in module.declarations)
    return p.Program(by_name, {each.ref: each for each in ordered}, graph)


def _module(
    namespace: Namespace,
    resolved: dict[Ref, p.Declaration],
    limits: Limits,
    nevers: tuple[p.Never, ...],
) -> p.Module:
    imported = (namespace.visible[each.name.text] for each in namespace.imported)
    refs = (Ref(namespace.name, name) for name in namespace.declared)
    return p.Module(
        name=namespace.name,
        span=namespace.span,
        imports=tuple(symbol.ref for symbol in imported if symbol),
        limits={name: entry.value for name, entry in limits.items()},
        declarations=tuple(resolved[ref] for ref in refs if ref in resolved),
        nevers=nevers,
    )
