"""The order of a module's declarations: the source's, as far as importing allows."""

from collections.abc import Iterator

from tbc.check import expressions as e
from tbc.check.program import (
    Agent,
    Constant,
    Declaration,
    Module,
    Record,
    Skill,
    Strategy,
    Tool,
    Trigger,
)
from tbc.check.types import EnumType, ListOf, OptionalOf, RecordType, Ref
from tbc.check.walk import within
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
    values: list[e.Expression] = []
    match node:
        case Constant():
            values = [node.value]
        case Record():
            values = [each.default for each in node.fields if each.default]
        case Tool() if node.approval and node.approval.role:
            values = [node.approval.role]
        case Skill() | Strategy():
            yield from capabilities(node)
        case Agent():
            result = node.gives  # It is part of the base class.
            while isinstance(result, ListOf | OptionalOf):
                result = result.item
            if isinstance(result, RecordType | EnumType):
                yield result.ref
            yield from (use.target for use in node.uses)
        case Trigger():
            yield node.runs
            values = [a.value for a in node.arguments if isinstance(a, e.Argument)]
    for value in within(values):
        if isinstance(value, e.ConstantValue):
            yield value.ref
        elif isinstance(value, e.EnumMember):
            yield value.enum
