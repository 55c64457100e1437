"""The built-in functions: `text`, `date`, `some`, and those on lists."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeAlias

from tbc.check import expressions as e
from tbc.check.conversions import has_text_form, inside
from tbc.check.types import (
    DATE,
    INT,
    NUMBERS,
    TEXT,
    UNKNOWN,
    ListOf,
    OptionalOf,
    Type,
)
from tbc.diagnostics import Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

if TYPE_CHECKING:
    from tbc.check.values import Values

PASS_CONTEXT = ("some", "sum", "sort", "concat")
_FAMILIAR = {"len": "size", "length": "size", "count": "size", "str": "text"}

_Arguments: TypeAlias = Sequence[nodes.Expression]
_Rule: TypeAlias = "Callable[[Values, _Arguments, Type | None, Span], e.Expression]"


def call(values: Values, node: nodes.BuiltinCall, context: Type | None) -> e.Expression:
    name = node.function.text
    meant = _FAMILIAR.get(name)
    if values.report.is_one_of(node.function, BUILT_INS, "a built-in function", meant):
        rule, parameters = BUILT_INS[name]
        if len(node.arguments) == len(parameters):
            return rule(values, node.arguments, context, node.span)
        count = "one argument" if len(parameters) == 1 else "two arguments"
        values.report.add(
            Code.ARGUMENT_COUNT,
            node.span,
            f"`{name}` takes {count}, but has {len(node.arguments)}",
            hint=f"Write `{name}({', '.join(parameters)})`.",
        )
    for argument in node.arguments:
        values.infer(argument, UNKNOWN)
    return e.Invalid(UNKNOWN, node.span)


def _text(
    values: Values, given: _Arguments, _: Type | None, span: Span
) -> e.Expression:
    value = values.infer(given[0])
    if not has_text_form(value.type):
        value = values.refuse(value, "Text, a number, a Boolean, a Date or an enum")
    return e.BuiltIn(TEXT, span, "text", (value,))


def _date(
    values: Values, given: _Arguments, _: Type | None, span: Span
) -> e.Expression:
    text = given[0]
    if not isinstance(text, nodes.TextLiteral):
        return e.BuiltIn(DATE, span, "date", (values.expect(text, TEXT),))
    message = "A date is written as `YYYY-MM-DD`"
    # `fromisoformat` alone also takes `20240131` and `2024-W05-3`.
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text.value, re.ASCII):
        message = f"The calendar has no day {text.value}"
        with suppress(ValueError):
            return e.Literal(DATE, span, datetime.date.fromisoformat(text.value))
    values.report.add(Code.DATE, text.span, message)
    return e.Invalid(DATE, span)


def _some(
    values: Values, given: _Arguments, context: Type | None, span: Span
) -> e.Expression:
    value = values.infer(given[0], inside(OptionalOf, context))
    return e.BuiltIn(values.nest(OptionalOf, value.type, span), span, "some", (value,))


def _concat(
    values: Values, given: _Arguments, context: Type | None, span: Span
) -> e.Expression:
    lists, type = values.alike(
        [
            each if isinstance(each.type, ListOf) else values.refuse(each, "a List")
            for each in values.side_by_side(given, context)
        ]
    )
    return e.BuiltIn(type, span, "concat", lists)


def _join(
    values: Values, given: _Arguments, _: Type | None, span: Span
) -> e.Expression:
    arguments = values.expect(given[0], ListOf(TEXT)), values.expect(given[1], TEXT)
    return e.BuiltIn(TEXT, span, "join", arguments)


def _sum(
    values: Values, given: _Arguments, context: Type | None, span: Span
) -> e.Expression:
    numbers = values.infer(given[0], context and ListOf(context))
    if isinstance(numbers.type, ListOf) and numbers.type.item in NUMBERS:
        return e.BuiltIn(numbers.type.item, span, "sum", (numbers,))
    return values.refuse(numbers, "a List of Int or of Float")


def _sort(
    values: Values, given: _Arguments, context: Type | None, span: Span
) -> e.Expression:
    items = values.infer(given[0], context)
    if isinstance(items.type, ListOf) and items.type.item in (*NUMBERS, DATE, TEXT):
        return e.BuiltIn(items.type, span, "sort", (items,))
    return values.refuse(items, "a List of numbers, Dates or Text")


def _size(
    values: Values, given: _Arguments, _: Type | None, span: Span
) -> e.Expression:
    value = values.infer(given[0])
    if value.type is not TEXT and not isinstance(value.type, ListOf):
        value = values.refuse(value, "a List or Text")
    return e.BuiltIn(INT, span, "size", (value,))


BUILT_INS: dict[str, tuple[_Rule, tuple[str, ...]]] = {
    "text": (_text, ("value",)),
    "date": (_date, ("text",)),
    "some": (_some, ("value",)),
    "concat": (_concat, ("first", "second")),
    "join": (_join, ("texts", "separator")),
    "sum": (_sum, ("numbers",)),
    "sort": (_sort, ("items",)),
    "size": (_size, ("items",)),
}
