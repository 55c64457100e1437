"""How authority differs between two programs. A change of unknown effect widens."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple, TypeAlias

from tbc.audit.entries import (
    AuditedEntry,
    Reached,
    callers,
    entries_of,
    lone_skills,
    occasion,
    scopes,
)
from tbc.audit.guarding import Guarding
from tbc.audit.weakening import Approvals
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check.budgets import DEFAULT_PROVIDER_CALLS
from tbc.check.walk import statements_in

Effect: TypeAlias = Literal["widened", "narrowed", "changed"]
_Finding: TypeAlias = tuple[Effect, str, str]


class Change(NamedTuple):
    """`what` is one word: entry, tool, approval, label, secret, memory, scope..."""

    subject: p.Declaration
    effect: Effect
    what: str
    message: str


def compare(before: p.Program, after: p.Program) -> list[Change]:
    """The changes, those that widen first."""
    old_guarding, new_guarding = Guarding(before), Guarding(after)
    # Both sides list the same skills, or one that fell out of use would seem new.
    skills = lone_skills(old_guarding) | lone_skills(new_guarding)
    old = {e.declaration.ref: e for e in entries_of(old_guarding, skills)}
    new = {e.declaration.ref: e for e in entries_of(new_guarding, skills)}
    approvals = Approvals(old_guarding, new_guarding)
    changes = []
    for ref, now in after.declarations.items():
        findings: list[_Finding] = []
        was = before.declarations.get(ref)
        if was is not None and was.kind == now.kind:
            findings += _own(was, now)
            if ref in new:
                findings += _reach(old[ref], new[ref], approvals)
        elif ref in new:
            findings.append(("widened", "entry", f"is a new {now.kind}"))
            findings += map(_new_tool, new[ref].tools.values())
        changes += [Change(now, *finding) for finding in findings]
    for ref, entry in old.items():
        if ref not in after.declarations or after[ref].kind != entry.declaration.kind:
            changes.append(Change(entry.declaration, "narrowed", "entry", "is gone"))
    return sorted(changes, key=lambda change: change.effect != "widened")


def _own(was: p.Declaration, now: p.Declaration) -> Iterator[_Finding]:
    """Changes to what a declaration says of itself."""
    old_rights = _rights(was)
    for what, rights in _rights(now).items():
        yield from _sets(what, old_rights[what], rights)
    old_bounds, new_bounds = _bounds(was), _bounds(now)
    kept = {name: old_bounds[name] for name in new_bounds if name in old_bounds}
    yield from _limits(kept, {name: new_bounds[name] for name in kept})
    if isinstance(was, p.Trigger) and isinstance(now, p.Trigger):
        if was.on != now.on:
            # How often a schedule starts a run is bounded by `max_runs_per_day`.
            effect: Effect = "widened" if isinstance(now.on, p.Route) else "changed"
            yield effect, "trigger", f"runs on {occasion(now)}, was {occasion(was)}"
        if was.runs != now.runs:
            yield "widened", "trigger", f"runs {now.runs}, was {was.runs}"
        elif isinstance(now.on, p.Route):
            for name in sorted(_fixed(was) - _fixed(now)):
                yield "widened", "trigger", f"no longer fixes the argument {name}"


def _rights(declaration: p.Declaration) -> dict[str, Collection[str]]:
    rights: dict[str, Collection[str]] = {}
    if isinstance(declaration, p.Tool):
        rights["label"] = declaration.requires
        rights["secret"] = declaration.secrets
        rights["memory"] = scopes(declaration.memory)
    elif isinstance(declaration, p.Skill | p.Strategy | p.Agent):
        rights["scope"] = scopes(declaration.memory)
        rights["agent"] = [str(u.target) for u in declaration.uses if u.kind == "agent"]
    if isinstance(declaration, p.Agent):
        rights["caller"] = callers(declaration)
    return rights


def _sets(what: str, old: Collection[str], new: Collection[str]) -> Iterator[_Finding]:
    for name in sorted(set(new) - set(old)):
        yield "widened", what, f"has the new {what} {name}"
    for name in sorted(set(old) - set(new)):
        yield "narrowed", what, f"no longer has the {what} {name}"


def _fixed(trigger: p.Trigger) -> set[str]:
    return {each.name for each in trigger.arguments if not isinstance(each, p.Payload)}


def _bounds(declaration: p.Declaration) -> dict[str, int]:
    """The bounds of a body's `parallel` groups, added up for each target."""
    bounds: dict[str, int] = {}
    if isinstance(declaration, p.Skill | p.Strategy):
        for node in statements_in(declaration.body):
            if isinstance(node, s.Parallel):
                for bound in ("max_items", "max_concurrency"):
                    name = f"{bound} of parallel {node.target}"
                    bounds[name] = bounds.get(name, 0) + getattr(node, bound)
    return bounds


def _limits(old: Mapping[str, int], new: Mapping[str, int]) -> Iterator[_Finding]:
    for name in {**old, **new}:
        default = DEFAULT_PROVIDER_CALLS if name == "max_provider_calls" else None
        was, now = old.get(name, default), new.get(name)
        if now is None:
            yield "widened", "limit", f"no longer has {name}, which was {was}"
        elif was is None:
            yield "narrowed", "limit", f"now has {name} {now}"
        elif now > was:
            yield "widened", "limit", f"has {name} raised from {was} to {now}"
        elif now < was:
            yield "narrowed", "limit", f"has {name} lowered from {was} to {now}"


def _reach(
    old: AuditedEntry, new: AuditedEntry, approvals: Approvals
) -> Iterator[_Finding]:
    for ref, now in new.tools.items():
        if ref in old.tools:
            if weaker := approvals.weakening(old.tools[ref], now):
                yield "widened", "approval", weaker
            elif stricter := approvals.tightening(old.tools[ref], now):
                yield "narrowed", "approval", stricter
        else:
            yield _new_tool(now)
    for ref in old.tools:
        if ref not in new.tools:
            yield "narrowed", "tool", f"no longer reaches {ref}"
    yield from _limits(old.limits, new.limits)


def _new_tool(reached: Reached) -> _Finding:
    tool = reached.tool
    needs = ", ".join([*tool.requires, *tool.secrets, *scopes(tool.memory)])
    verdict = "yes" if reached.guard.approved else "no"
    message = f"now reaches {tool.ref}{f' ({needs})' if needs else ''}"
    return (
        "widened",
        "tool",
        f"{message}: {reached.trail}; approved: {verdict}",
    )
