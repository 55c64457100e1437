"""The audit itself: each entry of a program, with all that it can reach."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct

from tbc.audit.guarding import Guarding
from tbc.audit.guards import Guard, in_order
from tbc.audit.reach import routes_to_tools
from tbc.check import program as p
from tbc.check.types import Ref

_Runner = p.Strategy | p.Agent | p.Skill | p.Trigger


class Reached(Struct, frozen=True):
    """`path` goes from entry to tool, and passes no approval if any does not."""

    tool: p.Tool
    path: tuple[Ref, ...]
    guard: Guard

    @property
    def trail(self) -> str:
        return " > ".join(ref.name for ref in self.path)

    @property
    def verdict(self) -> str:
        """Whether every path passes an approval, and on what terms."""
        if not self.guard.approved:
            return "no (only some paths)" if self.guard.some else "no"
        ways = (" + ".join(map(str, way)) for way in in_order(self.guard.ways))
        return f"yes: {' | '.join(ways)}"


class AuditedEntry(Struct, frozen=True):
    """`limits` holds only those that the source sets. A host may lower any."""

    declaration: _Runner
    tools: Mapping[Ref, Reached]
    limits: Mapping[str, int]


def audit(program: p.Program) -> list[AuditedEntry]:
    """Each trigger, strategy and agent, and each skill that only Python can start."""
    guarding = Guarding(program)
    return entries_of(guarding, lone_skills(guarding))


def entries_of(guarding: Guarding, skills: Collection[Ref]) -> list[AuditedEntry]:
    program = guarding.program
    runners = {
        ref: each
        for ref, each in program.declarations.items()
        if isinstance(each, _Runner) and (each.kind != "skill" or ref in skills)
    }
    routes = routes_to_tools(guarding, runners)
    entries = []
    for ref, declaration in runners.items():
        tools = {}
        for name, (guard, path) in sorted(routes[ref].items()):
            tool = program[name]
            assert isinstance(tool, p.Tool)
            tools[name] = Reached(tool, (ref, *path), guard)
        own = {}
        if isinstance(declaration, p.Trigger):
            own["max_runs_per_day"] = declaration.max_runs_per_day
            own["timeout_ms"] = declaration.timeout_ms
        entries.append(
            AuditedEntry(
                declaration, tools, {**own, **program.graph.lowest_limits[ref]}
            )
        )
    return entries


def lone_skills(guarding: Guarding) -> set[Ref]:
    """The skills that nothing uses, or only skills that they use in turn."""
    lone, used = set[Ref](), set[Ref]()
    for component in reversed(guarding.program.graph.order):
        is_skills = all(guarding.program[ref].kind == "skill" for ref in component)
        if is_skills and used.isdisjoint(component):
            lone.update(component)
        used.update(target for ref in component for target in guarding.calls[ref])
    return lone


def scopes(memory: Iterable[p.Scope]) -> list[str]:
    return sorted(f"{scope.memory} {scope.access}" for scope in memory)


def callers(agent: p.Agent) -> list[str]:
    """An agent that names no caller is open to Python."""
    return sorted(f"{c.kind} {c.ref}" for c in agent.callable_by) or ["Python"]


def occasion(trigger: p.Trigger) -> str:
    on = trigger.on
    if isinstance(on, p.Schedule):
        return f"schedule {on.text}"
    return f"request {on.method} {on.path}"
