"""Facts about resolved code that let the emitter write plainer Python."""

from collections.abc import Iterable, Iterator, Sequence

from tbc.check import expressions as e
from tbc.check import statements as s
from tbc.check.expressions import Expression, Local
from tbc.check.program import Skill, Strategy
from tbc.check.types import FLOAT, INT, ListOf, OptionalOf, Ref, Type


def operands(expression: Expression) -> Sequence[Expression]:
    match expression:
        case e.LocalValue() | e.Literal():
            return ()
        case e.FieldAccess() | e.Widen():
            return (expression.value,)
        case e.Binary():
            return (expression.left, expression.right)
        case e.Unary():
            return (expression.operand,)
        case e.BuiltIn():
            return expression.arguments
        case e.Interpolation():
            return [part for part in expression.parts if not isinstance(part, str)]
        case e.NewRecord():
            return [each.value for each in expression.fields]
        case e.Copy():
            return [expression.value, *(each.value for each in expression.fields)]
        case e.ListLiteral():
            return expression.items
        case e.Comprehension():
            tests = (expression.condition,) if expression.condition else ()
            return (expression.source, *tests, expression.element)
        case _:
            return ()


def within(expressions: Iterable[Expression]) -> Iterator[Expression]:
    """The expressions and all their parts, in no particular order."""
    pending = list(expressions)
    while pending:
        expression = pending.pop()
        yield expression
        pending += operands(expression)


def evaluated_by(statement: s.Statement) -> Sequence[Expression]:
    """A statement's own expressions, without those of its blocks."""
    match statement:
        case s.Call():
            return [each.value for each in (*statement.arguments, *statement.lent)]
        case s.Bind() | s.Give():
            return (statement.value,) if statement.value else ()
        case s.If():
            return [branch.condition for branch in statement.branches]
        case s.Match():
            return (statement.subject,)
        case s.For():
            return (statement.source,)
        case s.While():
            return (statement.condition,)
        case s.Parallel():
            return [statement.source, *(each.value for each in statement.arguments)]
        case s.Show():
            return (statement.message,)
        case s.Ask():
            return (statement.prompt,)
        case s.Human():
            return [each for each in (statement.context, statement.gate.role) if each]
        case s.Stop():
            return ()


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
    fanned = [each.target for each in s.walk(node.body) if isinstance(each, s.Parallel)]
    return list(dict.fromkeys([*(use.target for use in node.uses), *fanned]))


def is_path(expression: Expression) -> bool:
    """Whether it is a name or a chain of fields, so that it may be written twice."""
    return isinstance(root_of(expression), e.LocalValue | e.ConstantValue)


def root_of(expression: Expression) -> Expression:
    """`order` for `order.customer.name`."""
    while isinstance(expression, e.FieldAccess):
        expression = expression.value
    return expression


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
