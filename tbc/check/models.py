"""What no model can be asked to write: a File, or a hidden field with no default."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from tbc.check import program as p
from tbc.check.report import Report, opening
from tbc.check.types import (
    FILE,
    OptionalOf,
    RecordType,
    Ref,
    Type,
    UnionType,
    innermost,
)
from tbc.diagnostics import Remark, Span
from tbc.diagnostics.check_codes import CheckCode as Code


class _Obstacle(NamedTuple):
    what: str
    span: Span
    remedy: str


def refuse_unwritable(report: Report, program: p.Program) -> None:
    agents = [x for x in program.declarations.values() if isinstance(x, p.Agent)]
    if not agents:
        return
    types = _Types(program)
    for agent in agents:
        name = agent.ref.name
        span = opening(agent, f"agent {name}")
        answer = agent.gives and types.within(agent.gives, span)
        if answer:
            _refuse(report, span, f"The answer of `{name}`", answer, "")
        for use in agent.uses:
            target, pins = program[use.target], [pin.path for pin in use.terms.pins]
            assert isinstance(target, p.Signed)
            if found := types.among(target.takes, pins):
                asked = f"A call of `{use.target.name}` by `{name}`"
                _refuse(
                    report,
                    use.span,
                    asked,
                    found,
                    "Pin the argument, as in `with name as …` under `uses`.\n",
                )


def _refuse(
    report: Report, span: Span, asked: str, found: _Obstacle, first: str
) -> None:
    report.add(
        Code.UNWRITABLE,
        span,
        f"{asked} would have a model write {found.what}",
        Remark(found.span, "declared here") if found.span != span else None,
        hint=first + found.remedy,
    )


class _Types:
    """Finds an obstacle for each record and union that has one at any depth."""

    def __init__(self, program: p.Program) -> None:
        self._program = program
        self._obstacles: dict[Ref, _Obstacle] = {}
        holders: dict[Ref, list[Ref]] = defaultdict(list)
        for ref, owner in program.declarations.items():
            for part in p.parts_of(owner):
                if found := self._at(part):
                    self._obstacles.setdefault(ref, found)
                held = innermost(part.type)
                if isinstance(held, RecordType | UnionType) and not _is_hidden(part):
                    holders[held.ref].append(ref)
        blocked = list(self._obstacles)
        for ref in blocked:
            for holder in holders[ref]:
                if holder not in self._obstacles:
                    self._obstacles[holder] = self._obstacles[ref]
                    blocked.append(holder)

    def within(self, type: Type, span: Span) -> _Obstacle | None:
        held = innermost(type)
        if held is FILE:
            return _Obstacle(
                "a File", span, "A File comes from the host or from a tool."
            )
        if isinstance(held, RecordType | UnionType):
            return self._obstacles.get(held.ref)
        return None

    def among(
        self, fields: Iterable[p.Field], pinned: Collection[p.Path]
    ) -> _Obstacle | None:
        for field in fields:
            inner = [path[1:] for path in pinned if path[0] == field.name]
            if () in inner:
                continue
            if inner and isinstance(field.type, RecordType):
                found = self.among(self._program.fields(field.type), inner)
            else:
                found = self._at(field)
            if found:
                return found
        return None

    def _at(self, part: p.Field | p.Member) -> _Obstacle | None:
        if not (isinstance(part, p.Field) and part.hidden):
            return self.within(part.type, part.span)
        if part.default or isinstance(part.type, OptionalOf):
            return None
        remedy = "Give the hidden field a default, which a model then leaves it at."
        return _Obstacle(f"the hidden field `{part.name}`", part.span, remedy)


def _is_hidden(part: p.Field | p.Member) -> bool:
    return isinstance(part, p.Field) and part.hidden
