"""A field's constraints: whether they suit it, and whether a literal meets them."""

from __future__ import annotations

import re
import warnings
from decimal import Decimal
from fractions import Fraction
from typing import assert_never

from tbc.check import expressions as e
from tbc.check.clauses import Clauses, keyword
from tbc.check.conversions import MAX_DECIMAL_DIGITS, is_unknown
from tbc.check.program import Field
from tbc.check.report import Report
from tbc.check.support_library import support_module
from tbc.check.types import DECIMAL, INT, NUMBERS, TEXT, ListOf, MapOf, OptionalOf, Type
from tbc.diagnostics import Remark
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

APPLIES_TO = {
    "format": "Text",
    "pattern": "Text",
    "length": "Text, a List or a Map",
    "min": "a number",
    "max": "a number",
    "places": "a Decimal",
    "description": "any type",
    "hidden": "any type",
}


def constrained_field(
    report: Report, node: nodes.Field, type: Type, noun: str
) -> Field:
    """The field or parameter with its sound constraints, and no default yet."""
    name = node.name.text
    if not node.constraints:
        return Field(name=name, type=type, span=node.span)
    # On an Optional, a constraint is about the value when it is present.
    held = type.item if isinstance(type, OptionalOf) else type
    suited = (
        each for each in node.constraints if _suits(report, each, type, held, noun)
    )
    allowed = [word for word in APPLIES_TO if word != "hidden" or noun == "field"]
    clauses = Clauses(report, f"A {noun}", node.name.span, suited, allowed)
    format = clauses.optional(nodes.Format)
    description = clauses.optional(nodes.Description)
    least, most = clauses.optional(nodes.Min), clauses.optional(nodes.Max)
    low, high = _bound(least, held), _bound(most, held)
    if least and most and low is not None and high is not None and low > high:
        message = "`min` is above `max`, so no number fits"
        report.add(Code.CONSTRAINT, least.span, message, Remark(most.span, "the `max`"))
        low = high = None
    if format and format.format.value != "digits":
        message = "There is no such format"
        hint = 'The only one is `"digits"`. For others, write a `pattern`.'
        report.add(Code.UNKNOWN_WORD, format.format.span, message, hint=hint)
        format = None
    return Field(
        name=name,
        type=type,
        span=node.span,
        format="digits" if format else None,
        pattern=_pattern(report, clauses.optional(nodes.Pattern)),
        length=_length(report, clauses.optional(nodes.Length)),
        min=low,
        max=high,
        places=_places(report, clauses.optional(nodes.Places)),
        hidden=clauses.optional(nodes.Hidden) is not None,
        description=description.text.value if description else None,
    )


def broken_by(value: e.Expression, field: Field) -> str | None:
    """The constraint of `field` that `value` breaks, if it is a literal that does."""
    size = None
    match value:
        case e.BuiltIn(name="some", arguments=(inner,)):
            return broken_by(inner, field)
        case e.ListLiteral():
            size = len(value.items)
        case e.MapLiteral() if all(isinstance(p.key, e.Literal) for p in value.pairs):
            size = len(value.pairs)
        case e.Literal(value=str(text)):
            size = len(text)
            if field.format and not (text.isascii() and text.isdigit()):
                return 'format "digits"'
            if field.pattern is not None and not _matches(field.pattern, text):
                return "pattern"
        case e.Literal(value=int() | float() | Decimal() as number):
            if field.min is not None and number < field.min:
                return f"min {field.min}"
            if field.max is not None and number > field.max:
                return f"max {field.max}"
            if field.places is not None and Fraction(number) * 10**field.places % 1:
                return f"places {field.places}"
    if size is not None and field.length:
        low, high = field.length
        if size < low or (high is not None and size > high):
            return length_clause(low, high)
    return None


def _matches(pattern: str, text: str) -> bool:
    """As a run decides it, which gives up where `re` could take years."""
    values, patterns = support_module("values"), support_module("values.patterns")
    try:
        return bool(patterns.Pattern(pattern).matches(text))
    except values.Mismatch:
        return False


def length_clause(low: int, high: int | None) -> str:
    return f"length {low}" if low == high else f"length {low}..{high or ''}"


def _suits(
    report: Report, constraint: nodes.Constraint, type: Type, held: Type, noun: str
) -> bool:
    match constraint:
        case nodes.Description() | nodes.Hidden():
            suits = True
        case nodes.Format() | nodes.Pattern():
            suits = held is TEXT
        case nodes.Length():
            suits = held is TEXT or isinstance(held, ListOf | MapOf)
        case nodes.Places():
            suits = held is DECIMAL
        case nodes.Min() | nodes.Max():
            suits = held in NUMBERS
            if held is INT and isinstance(constraint.value, nodes.FloatLiteral):
                message = f"The bound of an Int {noun} is a whole number"
                report.add(Code.CONSTRAINT, constraint.value.span, message)
                return False
        case _:
            assert_never(constraint)
    if not suits and not is_unknown(type):
        word = keyword(constraint)
        message = f"`{word}` applies to {APPLIES_TO[word]}, but this {noun} is {type}"
        report.add(Code.CONSTRAINT, constraint.span, message)
    return suits


def _bound(
    node: nodes.Min | nodes.Max | None, of: Type
) -> int | float | Decimal | None:
    if node is None:
        return None
    if isinstance(node.value, nodes.IntLiteral):
        return node.value.value
    return Decimal(node.value.digits) if of is DECIMAL else float(node.value.digits)


def _length(report: Report, node: nodes.Length | None) -> tuple[int, int | None] | None:
    if node is None:
        return None
    low = node.low.value
    high = node.high.value if node.high else None if node.is_range else low
    if low >= 0 and (high is None or low <= high):
        return low, high
    message = "A length is never negative" if low < 0 else "This range is empty"
    report.add(Code.CONSTRAINT, node.span, message, hint="For example, `length 0..5`.")
    return None


def _places(report: Report, node: nodes.Places | None) -> int | None:
    if node and not 0 <= node.count.value <= MAX_DECIMAL_DIGITS:
        message = f"`places` is from 0 to {MAX_DECIMAL_DIGITS}"
        report.add(Code.CONSTRAINT, node.count.span, message)
        return None
    return node.count.value if node else None


def _pattern(report: Report, node: nodes.Pattern | None) -> str | None:
    if node is None:
        return None
    try:
        # What `re` warns of, such as `[[:alpha:]]`, does not mean what it seems to.
        with warnings.catch_warnings(action="error"):
            re.compile(node.pattern.value)
    except (re.error, Warning, OverflowError, RecursionError) as error:
        message = f"This is not a pattern of Python's `re`: {error}"
        report.add(Code.CONSTRAINT, node.pattern.span, message)
        return None
    return node.pattern.value
