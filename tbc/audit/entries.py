"""The audit itself: each entry of a program, with all that it can reach."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from msgspec import Struct

from tbc.audit.deciders import Decided, Deciders
from tbc.audit.guarding import Guarding, Term
from tbc.audit.guards import Guard, in_order
from tbc.audit.reach import routes_to_tools
from tbc.audit.sources import Sources
from tbc.check import program as p
from tbc.check.types import Ref

_Runner = p.Strategy | p.Agent | p.Skill | p.Trigger


class Reached(Struct, frozen=True):
    """`path` goes from entry to tool, and passes no approval if any does not.

    Each of the `terms` on the way comes with whether it is on every path.
    """

    tool: p.Tool
    path: tuple[Ref, ...]
    guard: Guard
    terms: list[tuple[Term, bool]]
    decided: Decided

    @property
    def trail(self) -> str:
        return " > ".join(ref.name for ref in self.path)

    @property
    def verdict(self) -> str:
        """Whether every path passes an approval, and on what terms."""
        if not self.guard.approved:
            is_partly = any(term.kind == "approval" for term, _ in self.terms)
            return "no (only some paths)" if is_partly else "no"
        ways = (" + ".join(map(str, way)) for way in in_order(self.guard.ways))
        return f"yes: {' | '.join(ways)}"


class AuditedEntry(Struct, frozen=True):
    """`limits` holds only those that the source sets. A host may lower any."""

    declaration: _Runner
    tools: Mapping[Ref, Reached]
    limits: Mapping[str, int]


def audit(sources: Sources) -> list[AuditedEntry]:
    program, guarding = sources.program, Guarding(sources)
    runners = entries_in(program)
    routes, deciders = routes_to_tools(guarding, runners), Deciders(program, runners)
    entries = []
    for ref, declaration in runners.items():
        tools = {}
        for name, (guard, path) in sorted(routes[ref].items()):
            tool = program[name]
            assert isinstance(tool, p.Tool)
            # As a call meets them: by the path that is shown, and then by their lines.
            depths = {each: depth for depth, each in enumerate((ref, *path))}
            terms = sorted(
                guarding.terms_in(guard),
                key=lambda each: (
                    depths.get(each[0].owner, len(path) - 0.5),
                    each[0].span,
                ),
            )
            decided = deciders.of(ref, name)
            tools[name] = Reached(tool, (ref, *path), guard, terms, decided)
        limits = {**trigger_limits(declaration), **program.graph.lowest_limits[ref]}
        entries.append(AuditedEntry(declaration, tools, limits))
    return entries


def entries_in(program: p.Program) -> dict[Ref, _Runner]:
    """Each trigger, strategy and agent, and each skill that only Python can start."""
    lone, used = set[Ref](), set[Ref]()
    for component in reversed(program.graph.order):
        is_skills = all(program[ref].kind == "skill" for ref in component)
        if is_skills and used.isdisjoint(component):
            lone.update(component)
        used.update(target for ref in component for target in program.graph.calls[ref])
    return {
        ref: each
        for ref, each in program.declarations.items()
        if isinstance(each, _Runner) and (each.kind != "skill" or ref in lone)
    }


def trigger_limits(own: p.Declaration) -> dict[str, int]:
    if not isinstance(own, p.Trigger):
        return {}
    return {"max_runs_per_day": own.max_runs_per_day, "timeout_ms": own.timeout_ms}


def scopes(memory: Iterable[p.MemoryAccess]) -> list[str]:
    return sorted(f"{scope.memory} {scope.access}" for scope in memory)


def callers(own: p.Agent | p.Skill | p.Tool) -> list[str]:
    """With no `callable_by`, an agent is for Python only, and the others for anyone."""
    named = sorted(f"{each.kind} {each.ref}" for each in own.callable_by)
    return named or ["Python" if isinstance(own, p.Agent) else "anyone"]


def occasion(trigger: p.Trigger) -> str:
    on = trigger.on
    if isinstance(on, p.Schedule):
        return f"schedule {on.text}"
    return f"request {on.method} {on.path}"
