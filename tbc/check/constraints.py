"""A field's constraints: whether they suit it, and whether a literal meets them."""

from __future__ import annotations

from tbc.check import expressions as e
from tbc.check.clauses import Clauses, keyword
from tbc.check.conversions import is_unknown
from tbc.check.program import Field
from tbc.check.report import Report
from tbc.check.types import INT, NUMBERS, TEXT, ListOf, OptionalOf, Type
from tbc.diagnostics import Label
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

_APPLIES_TO = {
    "format": "Text",
    "length": "Text or a List",
    "min": "Int or Float",
    "max": "Int or Float",
    "description": "any type",
}


def constrained_field(report: Report, node: nodes.Field, type: Type) -> Field:
    """The field with those of its constraints that are sound, and no default yet."""
    name = node.name.text
    if not node.constraints:
        return Field(name=name, type=type, span=node.span)
    suited = (each for each in node.constraints if _suits(report, each, type))
    clauses = Clauses(report, "A field", node.name.span, suited, _APPLIES_TO)
    format = clauses.optional(nodes.Format)
    description = clauses.optional(nodes.Description)
    low, high = clauses.optional(nodes.Min), clauses.optional(nodes.Max)
    if low and high and low.value.value > high.value.value:
        message = "`min` is above `max`, so no number fits"
        report.add(Code.CONSTRAINT, low.span, message, Label(high.span, "the `max`"))
        low = high = None
    if format and format.format.value != "digits":
        message, hint = "There is no such format", 'The only one is `"digits"`.'
        report.add(Code.UNKNOWN_WORD, format.format.span, message, hint=hint)
        format = None
    return Field(
        name=name,
        type=type,
        span=node.span,
        format="digits" if format else None,
        length=_length(report, clauses.optional(nodes.Length)),
        min=low.value.value if low else None,
        max=high.value.value if high else None,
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
        case e.Literal(value=str(text)):
            size = len(text)
            if field.format and not (text.isascii() and text.isdigit()):
                return 'format "digits"'
        case e.Literal(value=int(number) | float(number)):
            if field.min is not None and number < field.min:
                return f"min {field.min}"
            if field.max is not None and number > field.max:
                return f"max {field.max}"
    if size is not None and field.length:
        low, high = field.length
        if size < low or (high is not None and size > high):
            return f"length {low}" if low == high else f"length {low}..{high}"
    return None


def _suits(report: Report, constraint: nodes.Constraint, type: Type) -> bool:
    # On an Optional, a constraint is about the value when it is present.
    held = type.item if isinstance(type, OptionalOf) else type
    match constraint:
        case nodes.Description():
            suits = True
        case nodes.Format():
            suits = held is TEXT
        case nodes.Length():
            suits = held is TEXT or isinstance(held, ListOf)
        case nodes.Min() | nodes.Max():
            suits = held in NUMBERS
            if held is INT and isinstance(constraint.value, nodes.FloatLiteral):
                message = "The bound of an Int field is a whole number"
                report.add(Code.CONSTRAINT, constraint.value.span, message)
                return False
    if not suits and not is_unknown(type):
        word = keyword(constraint)
        message = f"`{word}` applies to {_APPLIES_TO[word]}, but this field is {type}"
        report.add(Code.CONSTRAINT, constraint.span, message)
    return suits


def _length(report: Report, node: nodes.Length | None) -> tuple[int, int] | None:
    if node is None:
        return None
    low, high = node.low.value, (node.high or node.low).value
    if 0 <= low <= high:
        return low, high
    message = "A length is never negative" if low < 0 else "This range is empty"
    report.add(Code.CONSTRAINT, node.span, message, hint="For example, `length 0..5`.")
    return None
