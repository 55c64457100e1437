"""The order of a module's declarations: the source's, as far as importing allows."""

from collections.abc import Iterator
from typing import assert_never

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import walk
from tbc.check.program import Declaration, Module
from tbc.check.types import Named, Ref, Type, innermost
from tbc.emit.analysis import capabilities


def in_import_order(module: Module) -> Iterator[Declaration]:
    """Each declaration after those it needs at import time, except around a cycle."""
    waiting = {each.ref: each for each in module.declarations}
    for root in module.declarations:
        if waiting.pop(root.ref, None) is None:
            continue
        path = [(root, _needed_at_import(root))]
        while path:
            declaration, needs = path[-1]
            ref = next((ref for ref in needs if ref in waiting), None)
            if ref is None:
                path.pop()
                yield declaration
            else:
                needed = waiting.pop(ref)
                path.append((needed, _needed_at_import(needed)))


def _needed_at_import(node: Declaration) -> Iterator[Ref]:
    values: list[e.Expression | None] = []
    types: list[Type | None] = []
    match node:
        case p.Constant() | p.Record() | p.Enum() | p.Memory():
            values += walk.expressions_of(node)
        case p.Union():
            types += [member.type for member in node.members]
        case p.Function() | p.Tool():
            pass
        case p.Skill() | p.Strategy():
            yield from capabilities(node)
        case p.Agent():
            types.append(node.gives)  # It is part of the base class.
            yield from (use.target for use in node.uses)
        case p.Trigger():
            values += walk.expressions_of(node)
            yield node.runs
        case _:
            assert_never(node)
    if isinstance(node, p.Signed):
        values += [each.default for each in node.takes]
    for terms in walk.terms_of(node):
        values += [
            x for each in terms.gates for x in (each.gate.role, each.gate.person)
        ]
    for value in walk.within(filter(None, values)):
        if isinstance(value, e.ConstantValue):
            yield value.ref
        elif isinstance(value, e.EnumMember):
            yield value.enum
        elif isinstance(value, e.Widen):
            types.append(value.type)
    named = map(innermost, filter(None, types))
    yield from (each.ref for each in named if isinstance(each, Named))
