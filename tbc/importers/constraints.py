"""A schema's rules, split into `.tb` constraints and those that have none."""

import math
from decimal import Decimal

from tbc.check.types import Scalar

from .document import brief
from .model import ListOf, Type
from .schema import Raw

_RULES = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format", "enum"),
    *("minItems", "maxItems", "uniqueItems", "contains", "minContains", "maxContains"),
    *("minProperties", "maxProperties", "propertyNames", "dependencies"),
    *("dependentRequired", "dependentSchemas", "not", "if"),
)
_DIGITS = {"^[0-9]+$", r"^\d+$"}
# These say how a number is stored or a text is shown, and rule nothing out for us.
_HINTS = {"int32", "int64", "float", "double", "password"}
_LARGEST = 10**30


def rules(keywords: Raw) -> Raw:
    """The keywords that rule some value out."""
    found = {key: keywords[key] for key in _RULES if key in keywords}
    for key in "minLength", "minItems", "minProperties", "uniqueItems":
        if not found.get(key, True):
            del found[key]
    if found.get("format") in _HINTS:
        del found["format"]
    return found


def take(left: Raw, type: Type) -> list[str]:
    """The constraints for a field of `type`. What they cover is removed from `left`."""
    match type:
        case Scalar.TEXT:
            digits = left.get("pattern") in _DIGITS and left.pop("pattern")
            length = _length(left, "minLength", "maxLength")
            return ['format "digits"', *length] if digits else length
        case ListOf():
            return _length(left, "minItems", "maxItems")
        case Scalar.INT | Scalar.FLOAT:
            return _range(left, whole=type is Scalar.INT)
    return []


def _length(left: Raw, low_key: str, high_key: str) -> list[str]:
    # `length` always has an upper end, so a lower one alone is left over.
    if not 0 <= left.get(low_key, 0) <= left.get(high_key, -1) < _LARGEST:
        return []
    low, high = int(left.pop(low_key, 0)), int(left.pop(high_key))
    return [f"length {low}" if low == high else f"length {low}..{high}"]


def _range(left: Raw, *, whole: bool) -> list[str]:
    usable = {
        key: left[key]
        for key in ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
        if abs(left.get(key, math.inf)) < _LARGEST
    }
    lows, highs = [], []
    for key, bound in usable.items():
        exclusive = key.startswith("exclusive")
        if key.endswith("inimum"):
            nearest = math.floor(bound) + 1 if exclusive else math.ceil(bound)
            lows.append(nearest if whole else bound)
        else:
            nearest = math.ceil(bound) - 1 if exclusive else math.floor(bound)
            highs.append(nearest if whole else bound)
    if lows and highs and max(lows) > min(highs):
        return []
    for key in usable:
        # On a Float, `min` and `max` still let the excluded end itself through.
        if whole or not key.startswith("exclusive"):
            del left[key]
    found = [f"min {_number(max(lows))}"] if lows else []
    return found + ([f"max {_number(min(highs))}"] if highs else [])


def _number(number: float) -> str:
    """A literal, which has no exponent."""
    return format(Decimal(repr(number)), "f")


def spell(left: Raw) -> str:
    """`pattern "^a", multipleOf 5`"""
    return ", ".join(f"{key} {brief(rule)}" for key, rule in left.items())
