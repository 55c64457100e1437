"""The built-in functions: what each takes and gives."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

from tbc.check import expressions as e
from tbc.check import run_values
from tbc.check.conversions import has_text_form, unmixed
from tbc.check.literals import CONVERTERS, UNIT_SECONDS, BadLiteral, spelling
from tbc.check.operators import SIGNED
from tbc.check.types import (
    BOOLEAN,
    DATE,
    DECIMAL,
    DURATION,
    FILE,
    FLOAT,
    INT,
    NUMBERS,
    TEXT,
    TIMESTAMP,
    UNKNOWN,
    ListOf,
    MapOf,
    OptionalOf,
    Scalar,
    Type,
)
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

if TYPE_CHECKING:
    from tbc.check.values import Values

PASS_CONTEXT = ("some", "sum", "sort", "concat", "unique")
MAX_PLACES = 100

_ORDERED = tuple(scalar for scalar in Scalar if scalar.is_ordered)
_FAMILIAR = {
    **dict.fromkeys(("len", "length", "count"), "size"),
    "str": "text",
    "sorted": "sort",
    "set": "unique",
    "strip": "trim",
    "startswith": "starts_with",
    "endswith": "ends_with",
}
_INSTEAD = {
    "today": "Write `date(now())`.",
    **dict.fromkeys(("contains", "includes", "has"), "Write `part in whole`."),
    **dict.fromkeys(("is_empty", "empty"), "Write `size(…) == 0`."),
    **dict.fromkeys(("first", "last"), "Write `items[0]` or `items[-1]`."),
    **dict.fromkeys(("filter", "map"), "Write `[… for item in items if …]`."),
    "get": "Write `or_else(map[key], …)`.",
    "append": "Write `concat(items, [item])`.",
    "weeks": "Write it in `days(…)`.",
}
_COUNTS = ("no argument", "one argument", "two arguments")

_Rule: TypeAlias = "Callable[[Values, nodes.BuiltinCall, Type | None], e.Expression]"


class Signature(NamedTuple):
    """`rule` gets a call with as many arguments as there are `parameters`."""

    rule: _Rule
    parameters: tuple[str, ...]


def call(values: Values, node: nodes.BuiltinCall, context: Type | None) -> e.Expression:
    name = node.function.text
    if name not in BUILT_INS:
        _refuse_unknown(values, node.function)
    else:
        rule, parameters = BUILT_INS[name]
        if len(node.arguments) == len(parameters):
            return rule(values, node, context)
        hint = f"Write `{name}({', '.join(parameters)})`."
        if name in ("min", "max") and len(node.arguments) == 1:
            hint += f" For a list, write `sort(items)[{-(name == 'max')}]`."
        values.report.add(
            Code.ARGUMENT_COUNT,
            node.span,
            f"`{name}` takes {_COUNTS[len(parameters)]}, but has {len(node.arguments)}",
            hint=hint,
        )
    for argument in node.arguments:
        if not isinstance(argument, nodes.Constant):  # It may be that of `calls`.
            values.infer(argument, UNKNOWN)
    return e.Invalid(UNKNOWN, node.span)


def _refuse_unknown(values: Values, name: nodes.Name) -> None:
    word, report = name.text, values.report
    own = "".join(part.capitalize() for part in word.split("_"))
    meant = own if own in values.scope.namespace.visible else _FAMILIAR.get(word)
    if not meant and word not in _INSTEAD:
        meant = report.closest(word, BUILT_INS)
    everything = textwrap.fill(f"The built-ins are {', '.join(sorted(BUILT_INS))}.", 76)
    message, otherwise = f"`{word}` is not a built-in function", _INSTEAD.get(word)
    report.misspelt(
        Code.UNKNOWN_WORD, name, message, meant, otherwise=otherwise or everything
    )


def _made(node: nodes.BuiltinCall, type: Type, *arguments: e.Expression) -> e.BuiltIn:
    return e.BuiltIn(
        type, node.span, cast(e.BuiltInName, node.function.text), arguments
    )


def _among(
    values: Values, value: e.Expression, types: Collection[Type], expected: str
) -> e.Expression:
    return value if value.type in types else values.refuse(value, expected)


def _as_list(values: Values, context: Type | None) -> Type | None:
    """Where a union or Json is wanted, an operand is still a List."""
    item = values.conversions.inside(ListOf, context)
    return ListOf(item) if item else unmixed(context)


def _plain(gives: Type, **takes: Type) -> Signature:
    """One whose types are always the same."""

    def rule(values: Values, node: nodes.BuiltinCall, _: Type | None) -> e.Expression:
        return _made(node, gives, *map(values.expect, node.arguments, takes.values()))

    return Signature(rule, tuple(takes))


def _converter(gives: Type, takes: Collection[Type], expected: str) -> Signature:
    """One that makes a scalar from another, and from a literal when compiling."""

    def rule(values: Values, node: nodes.BuiltinCall, _: Type | None) -> e.Expression:
        value = _among(values, values.infer(node.arguments[0]), takes, expected)
        if not isinstance(value, e.Literal):
            return _made(node, gives, value)
        try:
            converted = CONVERTERS[node.function.text](spelling(value))
        except BadLiteral as problem:
            values.report.add(Code.BAD_LITERAL, value.span, str(problem))
            return e.Invalid(gives, node.span)
        return e.Literal(gives, node.span, converted)

    return Signature(rule, ("value",))


def _text(values: Values, node: nodes.BuiltinCall, _: Type | None) -> e.Expression:
    value = values.infer(node.arguments[0])
    if not has_text_form(value.type):
        value = values.refuse(
            value, "Text, a number, a Boolean, a time, Json or an enum"
        )
    return _made(node, TEXT, value)


def _round(values: Values, node: nodes.BuiltinCall, _: Type | None) -> e.Expression:
    number = _among(values, values.infer(node.arguments[0]), NUMBERS, "a number")
    number = values.conversions.convert(number, DECIMAL) or number
    places = values.expect(node.arguments[1], INT)
    if isinstance(places, e.Literal) and places.value not in range(MAX_PLACES + 1):
        message = f"A number is rounded to between 0 and {MAX_PLACES} places"
        values.report.add(Code.OUT_OF_RANGE, places.span, message)
    return _made(node, DECIMAL, number, places)


def _abs(values: Values, node: nodes.BuiltinCall, _: Type | None) -> e.Expression:
    value = values.infer(node.arguments[0])
    value = _among(values, value, SIGNED, "a number or a Duration")
    return _made(node, value.type, value)


def _extreme(values: Values, node: nodes.BuiltinCall, _: Type | None) -> e.Expression:
    expected = "a number, a Date, a Timestamp or a Duration"
    given = [
        _among(values, values.infer(n), _ORDERED, expected) for n in node.arguments
    ]
    both, type = values.unite(given, None)
    return _made(node, type, *both)


def _some(
    values: Values, node: nodes.BuiltinCall, context: Type | None
) -> e.Expression:
    held = values.conversions.inside(OptionalOf, context)
    value = values.infer(node.arguments[0], held)
    return _made(node, values.nest(OptionalOf, value.type, node.span), value)


def _or_else(values: Values, node: nodes.BuiltinCall, _: Type | None) -> e.Expression:
    optional, held = values.opened(node.arguments[0])
    other = values.infer(node.arguments[1], held)
    convert = values.conversions.convert
    if not convert(other, held) and (
        wider := convert(optional, OptionalOf(other.type))
    ):
        return _made(node, other.type, wider, other)
    return _made(node, held, optional, values.convert(other, held, optional.span))


def _concat(
    values: Values, node: nodes.BuiltinCall, context: Type | None
) -> e.Expression:
    context = _as_list(values, context)
    given = [
        each if isinstance(each.type, ListOf) else values.refuse(each, "a List")
        for each in values.side_by_side(node.arguments, context)
    ]
    lists, type = values.unite(given, context)
    return _made(node, type, *lists)


def _sum(values: Values, node: nodes.BuiltinCall, context: Type | None) -> e.Expression:
    item = context if context in (*NUMBERS, UNKNOWN, None) else INT
    numbers = values.infer(node.arguments[0], item and ListOf(item))
    if isinstance(numbers.type, ListOf) and numbers.type.item in NUMBERS:
        return _made(node, numbers.type.item, numbers)
    return values.refuse(numbers, "a List of numbers")


def _sort(
    values: Values, node: nodes.BuiltinCall, context: Type | None
) -> e.Expression:
    items = values.infer(node.arguments[0], unmixed(context))
    if isinstance(items.type, ListOf) and items.type.item in (*_ORDERED, TEXT):
        return _made(node, items.type, items)
    return values.refuse(items, "a List of numbers, times or Text")


def _unique(
    values: Values, node: nodes.BuiltinCall, context: Type | None
) -> e.Expression:
    items = values.infer(node.arguments[0], _as_list(values, context))
    if isinstance(items.type, ListOf):
        return _made(node, items.type, items)
    return values.refuse(items, "a List")


def _part_of_map(
    values: Values, node: nodes.BuiltinCall, _: Type | None
) -> e.Expression:
    map = values.infer(node.arguments[0])
    if not isinstance(map.type, MapOf):
        return values.refuse(map, "a Map")
    return _made(
        node, ListOf(TEXT if node.function.text == "keys" else map.type.item), map
    )


def _size(values: Values, node: nodes.BuiltinCall, _: Type | None) -> e.Expression:
    value = values.infer(node.arguments[0])
    if not isinstance(value.type, ListOf | MapOf):
        value = _among(values, value, (TEXT, FILE), "a List, a Map, Text or a File")
    return _made(node, INT, value)


_TEXT_OR_NUMBER = (TEXT, *NUMBERS), "Text or a number"

BUILT_INS: dict[str, Signature] = {
    "text": Signature(_text, ("value",)),
    "int": _converter(INT, *_TEXT_OR_NUMBER),
    "float": _converter(FLOAT, *_TEXT_OR_NUMBER),
    "decimal": _converter(DECIMAL, *_TEXT_OR_NUMBER),
    "date": _converter(DATE, (TEXT, TIMESTAMP), "Text or a Timestamp"),
    "timestamp": _converter(TIMESTAMP, (TEXT,), "Text"),
    **{unit: _converter(DURATION, NUMBERS, "a number") for unit in UNIT_SECONDS},
    "round": Signature(_round, ("number", "places")),
    "abs": Signature(_abs, ("number",)),
    "min": Signature(_extreme, ("first", "second")),
    "max": Signature(_extreme, ("first", "second")),
    "some": Signature(_some, ("value",)),
    "or_else": Signature(_or_else, ("optional", "otherwise")),
    "size": Signature(_size, ("items",)),
    "concat": Signature(_concat, ("first", "second")),
    "sum": Signature(_sum, ("numbers",)),
    "sort": Signature(_sort, ("items",)),
    "unique": Signature(_unique, ("items",)),
    "any": _plain(BOOLEAN, tests=ListOf(BOOLEAN)),
    "all": _plain(BOOLEAN, tests=ListOf(BOOLEAN)),
    "keys": Signature(_part_of_map, ("map",)),
    "values": Signature(_part_of_map, ("map",)),
    "join": _plain(TEXT, texts=ListOf(TEXT), separator=TEXT),
    "split": _plain(ListOf(TEXT), text=TEXT, separator=TEXT),
    "lower": _plain(TEXT, text=TEXT),
    "upper": _plain(TEXT, text=TEXT),
    "trim": _plain(TEXT, text=TEXT),
    "starts_with": _plain(BOOLEAN, text=TEXT, start=TEXT),
    "ends_with": _plain(BOOLEAN, text=TEXT, end=TEXT),
    "now": Signature(run_values.now, ()),
    "initiator": Signature(run_values.initiator, ()),
    "label": Signature(run_values.label, ('"name"',)),
    "calls": Signature(run_values.past_calls, ("Name",)),
    "completed": Signature(run_values.past_calls, ("Name",)),
}
