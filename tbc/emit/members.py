"""Telling the members of a union apart by their Python classes.

A union has at most one member for each kind of JSON value, so the classes differ. Only
two pairs overlap: a bool is an int, and a str is a Sequence.
"""

from collections.abc import Container, Sequence
from functools import reduce

import libcst as cst

from tbc.check.types import BOOLEAN, FLOAT, INT, TEXT, EnumType, ListOf, MapOf, Type
from tbc.emit import python as py
from tbc.emit.python import Code
from tbc.emit.scope import ModuleScope


def member_test(scope: ModuleScope, value: Code, union: Type, member: Type) -> Code:
    """`value is Member`."""
    test = _is_instance(scope, value, member)
    if other := member_guard(scope, value, union, member, taken=()):
        return py.binary(test, "and", other)
    return test


def member_pattern(scope: ModuleScope, member: Type) -> cst.MatchPattern:
    patterns = [cst.MatchClass(each) for each in _classes(scope, member)]
    if len(patterns) == 1:
        return patterns[0]
    return cst.MatchOr([cst.MatchOrElement(each) for each in patterns])


def member_guard(
    scope: ModuleScope, value: Code, union: Type, member: Type, taken: Container[Type]
) -> Code | None:
    """Rules out another member that the class admits, unless that one is `taken`."""
    for other in scope.program.members(union):
        if other not in taken and _admits(member, other):
            return py.unary("not", _is_instance(scope, value, other))
    return None


def admits_others(member: Type) -> bool:
    return _admits(member, BOOLEAN) or _admits(member, TEXT)


def _admits(member: Type, other: Type) -> bool:
    if isinstance(member, ListOf):
        return other == TEXT or isinstance(other, EnumType)
    return member in (INT, FLOAT) and other == BOOLEAN


def _is_instance(scope: ModuleScope, value: Code, member: Type) -> Code:
    return scope.call("isinstance", value, reduce(py.either, _classes(scope, member)))


def _classes(scope: ModuleScope, member: Type) -> Sequence[Code]:
    if isinstance(member, ListOf | MapOf):
        return [scope.ours("Sequence" if isinstance(member, ListOf) else "Mapping")]
    # To Python's callers and to mypy, an int will do for a float.
    return [
        scope.annotation(x) for x in ([FLOAT, INT] if member == FLOAT else [member])
    ]
