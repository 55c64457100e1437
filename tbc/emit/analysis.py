"""Facts about resolved code that let the emitter write plainer Python."""

from collections.abc import Iterable, Sequence

from tbc.check import expressions as e
from tbc.check import statements as s
from tbc.check.expressions import Expression, Local
from tbc.check.program import Skill, Strategy
from tbc.check.types import FLOAT, INT, ListOf, OptionalOf, Ref, Type
from tbc.check.walk import evaluated_by, statements_in, within


def live_locals(
    statements: Sequence[s.Statement], afterwards: Iterable[Expression]
) -> set[Local]:
    """The locals still read once each unread value that cannot fail is left out.

    `statements` is a whole body, flattened in source order.
    """
    live = _read_by(afterwards)
    for statement in reversed(statements):
        values = evaluated_by(statement)
        is_unread = (isinstance(statement, s.Bind) and statement.local not in live) or (
            isinstance(statement, s.Give) and statement.dropped
        )
        if not is_unread or any(map(can_fail, values)):
            live |= _read_by(values)
    return live


def _read_by(expressions: Iterable[Expression]) -> set[Local]:
    return {
        each.local for each in within(expressions) if isinstance(each, e.LocalValue)
    }


def can_fail(expression: Expression) -> bool:
    """Whether computing and storing the value might fail. Errs towards yes."""
    for each in within([expression]):
        match each:
            case e.NewRecord() | e.Copy() | e.Widen() | e.BuiltIn(name="date"):
                return True
            case e.Binary() if each.type == FLOAT or each.operator in ("*", "//", "%"):
                return True
            case e.BuiltIn(name="sum") if each.type == FLOAT:
                return True
            case e.BuiltIn(name="text") if each.arguments[0].type == INT:
                return True
    return False


def capabilities(node: Skill | Strategy) -> list[Ref]:
    """What the runtime lets a body start: `uses`, and functions run in `parallel`."""
    fanned = [
        each.target for each in statements_in(node.body) if isinstance(each, s.Parallel)
    ]
    return list(dict.fromkeys([*(use.target for use in node.uses), *fanned]))


def is_path(expression: Expression) -> bool:
    """Whether it is a name or a chain of fields, so that it may be written twice."""
    while isinstance(expression, e.FieldAccess):
        expression = expression.value
    return isinstance(expression, e.LocalValue | e.ConstantValue)


def is_plain(of: Type) -> bool:
    return not isinstance(of, ListOf | OptionalOf)


def item_of(of: Type) -> Type:
    assert isinstance(of, ListOf | OptionalOf)
    return of.item


def holds_list(of: Type) -> bool:
    while isinstance(of, OptionalOf):
        of = of.item
    return isinstance(of, ListOf)


def is_inferable(expression: Expression) -> bool:
    """Whether mypy finds a usable type for the value with no annotation to guide it.

    It does not for `()` or `None`, nor for a tuple whose items differ in shape.
    """
    if is_plain(expression.type) or isinstance(
        expression, e.LocalValue | e.FieldAccess
    ):
        return True
    if isinstance(expression, e.Comprehension):
        return is_inferable(expression.element)
    if not is_plain(item_of(expression.type)):
        return False
    match expression:
        case e.ListLiteral():
            return bool(expression.items)
        case e.BuiltIn(name="sort" | "concat"):
            return True
        case _:
            return False
