"""The whole body of a function, skill or strategy, with its undos and `on failure`."""

from typing import Final

import libcst as cst

from tbc.check import statements as s
from tbc.check.program import Function, Recovery, Signed, Skill, Strategy
from tbc.check.types import innermost
from tbc.emit import python as py
from tbc.emit import steps
from tbc.emit.analysis import holds_collection
from tbc.emit.expressions import Expressions
from tbc.emit.locals import LocalScope
from tbc.emit.python import RT, Line
from tbc.emit.scope import ModuleScope
from tbc.emit.statements import Statements

_FAMILIES: Final = {
    "business": "tb.BusinessError",
    "authority": "tb.AuthorityError",
    "provider": "tb.ProviderError",
    "handler": "tb.HandlerError",
}


def body_of(scope: ModuleScope, owner: Function | Skill | Strategy) -> list[Line]:
    program, line, body = scope.program, owner.span.line, owner.body
    if body and isinstance(body[-1], s.Give) and body[-1].value is None:
        body = body[:-1]
    recoveries = owner.on_failure if isinstance(owner, Skill) else ()
    fallbacks = [each.fallback for each in recoveries if each.fallback]
    names = LocalScope(
        scope, scope.linker.inner_names(owner.ref), program.graph.calls[owner.ref]
    )
    is_pure = isinstance(owner, Function)
    # Nothing checks a function's arguments.
    takes_lists = any(holds_collection(program, each.type) for each in owner.takes)
    statements = Statements(
        names,
        body,
        [given.value for each in fallbacks for given in each.arguments],
        is_pure=is_pure,
        may_hold_lists=is_pure and takes_lists,
    )

    start = owner.opening if isinstance(owner, Skill) and recoveries else 0
    opening, lines = statements.block(body[:start]), statements.block(body[start:])
    if statements.undos:
        undoing = scope.call("tb.undoing", RT)
        item = cst.WithItem(undoing, cst.AsName(py.identifier(statements.undos)))
        lines = [cst.With([item], py.block(line, lines), cst.Asynchronous())]
    if recoveries:
        variables = names.temporary("error"), names.temporary("failure")
        handlers = [_handler(statements.code, owner, r, *variables) for r in recoveries]
        lines = [cst.Try(py.block(line, lines), handlers)]
    return [*opening, *lines]


def _handler(
    code: Expressions, owner: Signed, node: Recovery, error: str, failure: str
) -> cst.ExceptHandler:
    scope, line, fallback = code.scope, node.span.line, node.fallback
    caught = scope.call("tb.caught", RT, py.name(error))
    is_passed = fallback and fallback.failure_parameters
    lines = [py.assign(line, failure if is_passed else None, caught)]
    if fallback is None:
        stop = cst.Raise(scope.call("tb.Stopped"), cst.From(py.name(error)))
        lines.append(py.simple(line, stop))
    else:
        given = code.arguments(fallback.target, fallback.arguments)
        for name in fallback.failure_parameters:
            given[scope.linker.inner_name(fallback.target, name)] = py.name(failure)
        call = steps.invoked(code, fallback.target, given)
        target = scope.program[fallback.target]
        assert isinstance(target, Signed)
        if owner.gives and target.gives and target.gives != owner.gives:
            wanted, actual = innermost(owner.gives), innermost(target.gives)
            if actual not in scope.program.members(wanted):
                call = code.widened(call, owner.gives)
        last = cst.Return(call) if owner.gives else cst.Expr(call)
        lines.append(py.simple(fallback.span.line, last))
    family = scope.ours(_FAMILIES[node.family])
    as_error = cst.AsName(py.identifier(error))
    return cst.ExceptHandler(py.block(line, lines), family, as_error)
