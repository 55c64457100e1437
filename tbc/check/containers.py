"""Expressions that make a List or a Map, or look into one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tbc.check import expressions as e
from tbc.check.types import BOOLEAN, INT, TEXT, UNKNOWN, ListOf, MapOf, OptionalOf, Type
from tbc.diagnostics import Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

if TYPE_CHECKING:
    from tbc.check.values import Values


def list_literal(
    values: Values, node: nodes.ListLiteral, context: Type | None
) -> e.Expression:
    item = values.conversions.inside(ListOf, context)
    if node.items:
        items, item = values.alike(node.items, item)
        return e.ListLiteral(values.nest(ListOf, item, node.span), node.span, items)
    if item:
        return e.ListLiteral(ListOf(item), node.span, ())
    return _refuse_empty(values, node.span, context, "List", "[]")


def map_literal(
    values: Values, node: nodes.MapLiteral, context: Type | None
) -> e.Expression:
    item = values.conversions.inside(MapOf, context)
    if not node.pairs:
        if item:
            return e.MapLiteral(MapOf(item), node.span, ())
        return _refuse_empty(values, node.span, context, "Map", "{}")
    keys = [values.expect(pair.key, TEXT) for pair in node.pairs]
    seen: dict[object, Span] = {}
    for key in keys:
        if isinstance(key, e.Literal):
            values.report.is_first(seen, key.value, key.span, "This key")
    items, item = values.alike([pair.value for pair in node.pairs], item)
    pairs = tuple(map(e.Pair, keys, items))
    return e.MapLiteral(values.nest(MapOf, item, node.span), node.span, pairs)


def comprehension(
    values: Values,
    node: nodes.Comprehension | nodes.MapComprehension,
    context: Type | None,
) -> e.Expression:
    span, inside, mark = node.span, values.conversions.inside, values.scope.enter()
    loops = tuple(_loop(values, loop) for loop in node.loops)
    made: e.Expression
    if isinstance(node, nodes.Comprehension):
        item = values.infer(node.element, inside(ListOf, context))
        made = e.Comprehension(values.nest(ListOf, item.type, span), span, item, loops)
    else:
        key = values.expect(node.pair.key, TEXT)
        item = values.infer(node.pair.value, inside(MapOf, context))
        type = values.nest(MapOf, item.type, span)
        made = e.MapComprehension(type, span, e.Pair(key, item), loops)
    values.scope.leave(mark)
    return made


def index(values: Values, node: nodes.Index) -> e.Expression:
    held = values.infer(node.value)
    if not isinstance(held.type, ListOf | MapOf):
        values.infer(node.index, UNKNOWN)
        hint = "Take Text apart with `split(…)`." if held.type is TEXT else None
        return values.refuse(held, "a List or a Map", hint)
    place = values.expect(node.index, INT if isinstance(held.type, ListOf) else TEXT)
    type = values.nest(OptionalOf, held.type.item, node.span)
    return e.Index(type, node.span, held, place)


def _loop(values: Values, node: nodes.Loop) -> e.Loop:
    source, item = values.items_of(node.source)
    local = values.scope.bind(node.variable, item, may_shadow=True)
    condition = values.expect(node.condition, BOOLEAN) if node.condition else None
    return e.Loop(local, source, condition)


def _refuse_empty(
    values: Values, span: Span, context: Type | None, noun: str, empty: str
) -> e.Invalid:
    if context:
        message = f"Expected {context}, but this is a {noun}"
        is_optional = isinstance(context, OptionalOf)
        hint = f"Write `some({empty})` or `none(…)`." if is_optional else None
        values.report.add(Code.MISMATCH, span, message, hint=hint)
    else:
        values.report.add(
            Code.UNTYPED_EMPTY,
            span,
            f"Nothing here says what this is a {noun} of",
            hint=f"Name it first, as in `bind empty as {noun} of Text = {empty}`.",
        )
    return e.Invalid(UNKNOWN, span)
