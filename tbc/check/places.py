"""The names in a `never`: its source, its sink, and what it trusts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from tbc.check import program as p
from tbc.check.conversions import is_unknown
from tbc.check.definitions import Shape, Slot
from tbc.check.headers import GRANTS, Header
from tbc.check.records import find_slot, readable_fields
from tbc.check.scope import Scope
from tbc.check.types import Named, Ref, Scalar, Type, innermost
from tbc.diagnostics import Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

_RUNNERS = ("tool", "skill", "strategy", "agent")
_TRUSTED = ("function", "tool", "skill")


def nevers(scope: Scope, headers: Mapping[Ref, Header]) -> Iterator[p.Never]:
    """Those of the scope's module."""
    for node in scope.namespace.node.nevers:
        source = _source(scope, node.source, headers)
        sink = _sink(scope, node.sink, headers)
        trusted: dict[Ref, Span] = {}
        for name in (name for line in node.exceptions for name in line.names):
            if symbol := scope.find(name, _TRUSTED, "a function, tool or skill"):
                scope.report.is_first(trusted, symbol.ref, name.span, f"`{name.text}`")
        if source and sink:
            yield p.Never(source, sink, tuple(trusted), node.span)


def _source(
    scope: Scope, node: nodes.Path, headers: Mapping[Ref, Header]
) -> p.Source | None:
    first, *rest = node.names
    if not first.text[0].isupper():
        is_model = scope.report.is_one_of(
            first, ("model",), "a source, or a declaration"
        )
        return p.Model(None) if is_model and _ends(scope, rest, "`model`") else None
    symbol = scope.namespace.visible.get(first.text)
    if not (symbol and symbol.kind in _RUNNERS):
        type = scope.named_type(first, "a type, tool, skill, strategy or agent")
        path = _fields(scope, type, rest)
        if isinstance(type, Named | Scalar) and path is not None:
            return p.OfType(type, path)
        return None
    scope.find(first, _RUNNERS, "")
    owner = headers[symbol.ref]
    if owner.kind == "tool":
        hint = "For one field, name its type, as in `Type.field`."
        is_whole = _ends(scope, rest, "A tool's result", hint)
        return p.ResultOf(owner.ref) if is_whole else None
    if rest:
        slot = find_slot(scope, owner.shape, rest[0])
        is_sound = slot and _ends(scope, rest[1:], "A parameter")
        return p.ParameterOf(owner.ref, rest[0].text) if is_sound else None
    if owner.kind == "agent":
        return p.Model(owner.ref)
    message = f"The {owner.title} is no source, though each of its parameters is"
    hint = f"Name one, as in `{first.text}.{next(iter(owner.shape.slots), 'name')}`."
    scope.report.add(Code.WRONG_KIND, first.span, message, hint=hint)
    return None


def _sink(
    scope: Scope, node: nodes.Path, headers: Mapping[Ref, Header]
) -> p.Sink | None:
    first, *rest = node.names
    if not first.text[0].isupper():
        is_known = scope.report.is_one_of(
            first, ("model", *GRANTS), "`model` or a label"
        )
        if not (is_known and _ends(scope, rest, f"`{first.text}`")):
            return None
        return p.Model(None) if first.text == "model" else p.Requiring(first.text)
    symbol = scope.find(first, ("tool", "agent"), "a tool or an agent")
    if symbol is None:
        return None
    if symbol.kind == "agent":
        is_whole = _ends(scope, rest, "What a model is shown")
        return p.Model(symbol.ref) if is_whole else None
    if not rest:
        return p.ArgumentsOf(symbol.ref, ())
    slot = find_slot(scope, headers[symbol.ref].shape, rest[0])
    path = _fields(scope, slot.type, rest[1:]) if slot else None
    return None if path is None else p.ArgumentsOf(symbol.ref, (rest[0].text, *path))


def _fields(scope: Scope, type: Type, names: Sequence[nodes.Name]) -> p.Path | None:
    """A path of fields, through containers and into any member of a union."""
    for name in names:
        if is_unknown(type):
            return None
        held = innermost(type)
        slots: dict[str, Slot] = {}
        for each in scope.definitions.conversions.members(held) or [held]:
            if shape := readable_fields(scope, innermost(each)):
                slots |= shape.slots
        slot = find_slot(scope, Shape(str(held), slots, (), "record"), name)
        if slot is None:
            return None
        type = slot.type
    return tuple(name.text for name in names)


def _ends(
    scope: Scope, rest: Sequence[nodes.Name], what: str, hint: str | None = None
) -> bool:
    if rest:
        message = f"{what} is named as a whole in a `never`"
        scope.report.add(Code.UNKNOWN_MEMBER, rest[0].span, message, hint=hint)
    return not rest
