"""The one walk over a resolved program: what each node holds, at any depth.

No match here has a catch-all, so mypy names this file when a kind of node is added.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import assert_never

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check.expressions import Expression, Local
from tbc.check.types import Ref
from tbc.diagnostics import Span


def operands(node: Expression) -> Sequence[Expression]:
    """The expressions directly inside one, in the order in which they are computed."""
    match node:
        case e.LocalValue() | e.Literal() | e.ConstantValue() | e.EnumMember():
            return ()
        case e.FieldAccess() | e.Widen() | e.Include() | e.IsMember():
            return (node.value,)
        case e.Binary():
            return (node.left, node.right)
        case e.Unary():
            return (node.operand,)
        case e.BuiltIn():
            return node.arguments
        case e.Interpolation():
            return [part for part in node.parts if not isinstance(part, str)]
        case e.NewRecord():
            return _values(node.fields)
        case e.Copy():
            return [node.value, *_values(node.fields)]
        case e.FunctionCall():
            return _values(node.arguments)
        case e.ListLiteral():
            return node.items
        case e.MapLiteral():
            return [part for pair in node.pairs for part in (pair.key, pair.value)]
        case e.Comprehension():
            return [*_looped(node.loops), node.element]
        case e.MapComprehension():
            return [*_looped(node.loops), node.pair.key, node.pair.value]
        case e.Index():
            return (node.value, node.index)
        case e.Conditional():
            return (node.condition, node.then, node.otherwise)
        case e.RunLabel() | e.Initiator() | e.Now() | e.PastCalls():
            return ()
        case e.Absent() | e.Invalid():
            return ()
        case _:
            assert_never(node)


def within(expressions: Iterable[Expression]) -> Iterator[Expression]:
    """The expressions and all their parts, in no particular order."""
    pending = list(expressions)
    while pending:
        expression = pending.pop()
        yield expression
        pending += operands(expression)


def evaluated_by(node: s.Statement) -> Sequence[Expression]:
    """A statement's own expressions, without those of its blocks."""
    match node:
        case s.Call():
            undone = node.undo.arguments if node.undo else ()
            return _values((*node.arguments, *node.lent, *undone))
        case s.Bind() | s.Give():
            return _present(node.value)
        case s.Fail() | s.Show():
            return (node.message,)
        case s.Check():
            return (node.condition, node.message)
        case s.If():
            return [branch.condition for branch in node.branches]
        case s.Match() | s.MatchUnion():
            return (node.subject,)
        case s.For():
            return (node.source,)
        case s.While():
            return (node.condition,)
        case s.Parallel():
            return [node.source, *_values(node.arguments)]
        case s.Ask():
            return _present(node.prompt, node.role, node.person)
        case s.Human():
            return _present(node.context, node.gate.role, node.gate.person)
        case s.Stop():
            return ()
        case _:
            assert_never(node)


def blocks_of(node: s.Statement) -> tuple[s.Block, ...]:
    """The blocks directly inside a statement. A `match` may have no `else` here."""
    match node:
        case s.Call() | s.Bind() | s.Give() | s.Stop() | s.Fail() | s.Check():
            return ()
        case s.If():
            return (*(each.body for each in node.branches), node.otherwise)
        case s.Match() | s.MatchUnion():
            cases = tuple(case.body for case in node.cases)
            return (*cases, node.otherwise) if node.otherwise else cases
        case s.For() | s.While():
            return (node.body,)
        case s.Human():
            return (node.on_rejected or (), node.on_expired or ())
        case s.Parallel() | s.Show() | s.Ask():
            return ()
        case _:
            assert_never(node)


def bound_by(node: s.Statement) -> Sequence[Local]:
    """The locals that a statement names, for its own blocks or for what follows it."""
    match node:
        case s.Call() | s.Ask() | s.Human():
            return [node.into] if node.into else []
        case s.Bind() | s.For():
            return [node.local]
        case s.Parallel():
            return [node.local, node.into]
        case s.Check():
            return [node.present] if node.present else []
        case s.If():
            return [each.present for each in node.branches if each.present]
        case s.MatchUnion():
            return [case.local for case in node.cases if case.local]
        case s.Give() | s.Stop() | s.Fail() | s.Match() | s.While() | s.Show():
            return []
        case _:
            assert_never(node)


def statements_in(block: Sequence[s.Statement]) -> Iterator[s.Statement]:
    """Every statement in a block, at any depth, in source order."""
    pending = list(reversed(block))
    while pending:
        statement = pending.pop()
        yield statement
        for inner in reversed(blocks_of(statement)):
            pending.extend(reversed(inner))


def expressions_in(terms: p.Terms) -> Iterator[Expression]:
    """The outermost expressions of some terms."""
    yield from (pin.value for pin in terms.pins)
    for term in terms.gates:
        yield from _present(term.when, term.context, term.gate.role, term.gate.person)
    for statement in _statements_in_terms(terms):
        yield from evaluated_by(statement)


def terms_of(node: p.Declaration) -> Sequence[p.Terms]:
    """The terms that are written in a declaration."""
    if isinstance(node, p.Agent):
        return [use.terms for use in node.uses]
    return [node.terms] if isinstance(node, p.Tool | p.Skill) else []


def statements_of(node: p.Declaration) -> Iterator[s.Statement]:
    """Every statement of a declaration: in its terms, and in its body or checks."""
    for terms in terms_of(node):
        yield from _statements_in_terms(terms)
    yield from statements_in(_code(node)[0])


def expressions_of(node: p.Declaration) -> Iterator[Expression]:
    """The outermost expressions of a declaration, wherever they stand."""
    block, others = _code(node)
    yield from others
    for terms in terms_of(node):
        yield from expressions_in(terms)
    for statement in statements_in(block):
        yield from evaluated_by(statement)


def calls_in(node: p.Declaration) -> Iterator[tuple[Ref, Span]]:
    """Each place that runs something. `Program.graph` has the first for each callee."""
    if isinstance(node, p.Trigger):
        yield node.runs, node.span
    elif isinstance(node, p.Agent):
        yield from ((use.target, use.span) for use in node.uses)
    elif isinstance(node, p.Skill):
        yield from ((each.target, each.span) for each in _fallbacks(node))
    for statement in statements_of(node):
        if isinstance(statement, s.Call | s.Parallel):
            yield statement.target, statement.span
        if isinstance(statement, s.Call) and statement.undo:
            yield statement.undo.target, statement.undo.span
    for each in within(expressions_of(node)):
        if isinstance(each, e.FunctionCall):
            yield each.target, each.span


def _code(node: p.Declaration) -> tuple[Sequence[s.Statement], Sequence[Expression]]:
    """Its statements, and its expressions that are in no statement or term."""
    match node:
        case p.Constant():
            return (), [node.value]
        case p.Record():
            return (), _defaults(node.fields)
        case p.Enum() | p.Union() | p.Memory():
            return (), ()
        case p.Function() | p.Strategy():
            return node.body, _defaults(node.takes)
        case p.Tool():
            return (), _defaults(node.takes)
        case p.Skill():
            passed = _values(a for each in _fallbacks(node) for a in each.arguments)
            return node.body, [*_defaults(node.takes), *passed]
        case p.Agent():
            return node.checks, _defaults(node.takes)
        case p.Trigger():
            return (), _values(a for a in node.arguments if isinstance(a, e.Argument))
        case _:
            assert_never(node)


def _statements_in_terms(terms: p.Terms) -> Iterator[s.Check | s.Fail]:
    yield from terms.checks
    for term in terms.gates:
        yield from filter(None, (term.on_rejected, term.on_expired))


def _fallbacks(skill: p.Skill) -> list[p.Fallback]:
    return [each.fallback for each in skill.on_failure if each.fallback]


def _looped(loops: Iterable[e.Loop]) -> list[Expression]:
    return [part for loop in loops for part in _present(loop.source, loop.condition)]


def _defaults(fields: Iterable[p.Field]) -> list[Expression]:
    return _present(*(field.default for field in fields))


def _values(arguments: Iterable[e.Argument]) -> list[Expression]:
    return [each.value for each in arguments]


def _present(*expressions: Expression | None) -> list[Expression]:
    return [each for each in expressions if each is not None]
