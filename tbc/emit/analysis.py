"""Facts about resolved code that let the emitter write plainer Python."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Final

from tbc.check import expressions as e
from tbc.check import statements as s
from tbc.check.expressions import Expression, Local
from tbc.check.program import Program, Skill, Strategy
from tbc.check.types import (
    BOOLEAN,
    INT,
    JSON,
    TEXT,
    CallEntry,
    Container,
    EnumType,
    ListOf,
    MapOf,
    OptionalOf,
    RecordType,
    Ref,
    Scalar,
    Type,
)
from tbc.check.walk import evaluated_by, statements_in, within

_SURE_NODES: Final = (
    *(e.Literal, e.LocalValue, e.ConstantValue, e.EnumMember, e.FieldAccess, e.Absent),
    *(e.Include, e.Unary, e.Interpolation, e.Conditional, e.IsMember, e.Index),
    *(e.ListLiteral, e.MapLiteral, e.Comprehension, e.RunLabel, e.Initiator),
)
_SURE_BUILT_INS: Final = ("some", "size", "concat", "sort", "join")


def live_locals(
    statements: Sequence[s.Statement], afterwards: Iterable[Expression]
) -> set[Local]:
    """The locals still read once each unread value that cannot fail is left out.

    `statements` is a whole body, flattened in source order.
    """
    live = read_by(afterwards)
    for statement in reversed(statements):
        values = evaluated_by(statement)
        is_unread = (isinstance(statement, s.Bind) and statement.local not in live) or (
            isinstance(statement, s.Give) and statement.dropped
        )
        if not is_unread or any(map(can_fail, values)):
            live |= read_by(values)
    return live


def read_by(expressions: Iterable[Expression]) -> set[Local]:
    return {
        each.local for each in within(expressions) if isinstance(each, e.LocalValue)
    }


def given_at_once(statements: Sequence[s.Statement]) -> set[Local]:
    """The results of calls that the very next statement gives as they are."""
    return {
        call.into
        for call, give in pairwise(statements)
        if isinstance(call, s.Call) and call.into and not call.undo
        if isinstance(give, s.Give) and not give.dropped
        if isinstance(give.value, e.LocalValue) and give.value.local is call.into
    }


def can_fail(expression: Expression) -> bool:
    """Whether computing and storing the value might fail. Errs towards yes."""
    return not all(map(_is_sure, within([expression])))


def _is_sure(node: Expression) -> bool:
    if isinstance(node, e.Binary):
        is_sum = node.type == INT and node.operator in ("+", "-")
        return is_sum or node.type in (BOOLEAN, TEXT)
    if isinstance(node, e.BuiltIn):
        return node.name in _SURE_BUILT_INS
    return isinstance(node, _SURE_NODES)


def capabilities(node: Skill | Strategy) -> list[Ref]:
    """What the runtime lets a body start: `uses`, and functions run in `parallel`."""
    steps = statements_in(node.body)
    fanned = [each.target for each in steps if isinstance(each, s.Parallel)]
    return list(dict.fromkeys([*(use.target for use in node.uses), *fanned]))


def path_of(expression: Expression) -> tuple[object, ...]:
    """A name and a chain of its fields. It is empty for any other expression."""
    fields: list[str] = []
    while isinstance(expression, e.FieldAccess):
        fields.append(expression.field)
        expression = expression.value
    if isinstance(expression, e.LocalValue):
        return (expression.local, *fields)
    return (expression.ref, *fields) if isinstance(expression, e.ConstantValue) else ()


def item_of(of: Type) -> Type:
    assert isinstance(of, Container)
    return of.item


def holds_collection(program: Program, of: Type) -> bool:
    """Whether a value may be a List or Map, or an Optional of one."""
    of = _present(of)
    kinds = program.members(of) or [of]
    return any(isinstance(each, ListOf | MapOf) for each in kinds)


def is_flat(program: Program, of: Type) -> bool:
    """Whether Python's `==` is exactly right for the type, and takes bounded time."""
    parts = [of]
    if isinstance(of, RecordType | CallEntry):
        parts = [_present(each.type) for each in program.fields(of)]
    return all(isinstance(each, Scalar | EnumType) and each != JSON for each in parts)


def _present(of: Type) -> Type:
    while isinstance(of, OptionalOf):
        of = of.item
    return of
