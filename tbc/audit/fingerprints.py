"""A fingerprint of an expression and of all the code that feeds it.

A computed role, or a condition that picks an approval, cannot be evaluated here. Its
fingerprint tells whether it could have changed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check.graphs import components
from tbc.check.meaning import Form, Meaning, digest
from tbc.check.types import RecordType, Ref
from tbc.check.walk import bound_by, evaluated_by, statements_in, within

_Source: TypeAlias = e.Local | Ref


class Fingerprints:
    def __init__(self, program: p.Program) -> None:
        self._program = program
        self._prints: dict[_Source, str] = {}

    def of(self, expression: e.Expression) -> str:
        roots = _sources(expression)
        facts: dict[_Source, list[str]] = {}
        graph: dict[_Source, list[_Source]] = {}
        pending = list(roots)
        while pending:
            source = pending.pop()
            if source not in graph and source not in self._prints:
                facts[source], graph[source] = self._describe(source)
                pending += graph[source]
        for component in components(graph):
            own = {fact for source in component for fact in facts[source]}
            below = {self._prints.get(t, "") for each in component for t in graph[each]}
            self._prints |= dict.fromkeys(component, digest(sorted(own | below)))
        return digest(
            [Form().value(expression), *(self._prints[root] for root in roots)]
        )

    def _describe(self, source: _Source) -> tuple[list[str], list[_Source]]:
        """What is written about `source`, and what that draws on."""
        if isinstance(source, Ref):
            meaning = Meaning(self._program[source], {})
            return [meaning.digest], [self._refs[name] for name in meaning.needs]
        facts = [source.name] if source.is_parameter else []
        sources: list[_Source] = []
        for origin in self._origins.get(source, ()):
            if isinstance(origin, Ref):
                sources.append(origin)
            else:
                facts.append(digest(Form().value(origin)))
                sources += _sources(origin)
        return facts, sources

    @cached_property
    def _refs(self) -> dict[str, Ref]:
        return {str(ref): ref for ref in self._program.declarations}

    @cached_property
    def _origins(self) -> dict[e.Local, list[e.Expression | Ref]]:
        """The values that each local can be given, and the callee that gives it."""
        origins: dict[e.Local, list[e.Expression | Ref]] = defaultdict(list)
        for owner in self._program.declarations.values():
            for target, arguments in _passes(owner):
                callee = self._program[target]
                assert isinstance(callee, p.Signed)
                parameters = {each.name: each for each in callee.parameters}
                for argument in arguments:
                    origins[parameters[argument.name]].append(argument.value)
            if isinstance(owner, p.Skill | p.Strategy):
                for statement in statements_in(owner.body):
                    for local in bound_by(statement):
                        origins[local] += evaluated_by(statement)
                        if isinstance(statement, s.Call | s.Parallel):
                            origins[local].append(statement.target)
        return origins


def _passes(owner: p.Declaration) -> Iterator[tuple[Ref, list[e.Argument]]]:
    if isinstance(owner, p.Trigger):
        yield owner.runs, [a for a in owner.arguments if isinstance(a, e.Argument)]
    if isinstance(owner, p.Skill):
        for fallback in filter(None, (each.fallback for each in owner.on_failure)):
            yield fallback.target, list(fallback.arguments)
    if isinstance(owner, p.Skill | p.Strategy):
        for statement in statements_in(owner.body):
            if isinstance(statement, s.Call | s.Parallel):
                yield statement.target, list(statement.arguments)


def _sources(expression: e.Expression) -> list[_Source]:
    found: list[_Source] = []
    for part in within([expression]):
        if isinstance(part, e.LocalValue):
            found.append(part.local)
        elif isinstance(part, e.ConstantValue):
            found.append(part.ref)
        elif isinstance(part.type, RecordType) and isinstance(part, e.NewRecord):
            found += [part.type.ref] if part.type.ref.module else []  # for its defaults
    return found
