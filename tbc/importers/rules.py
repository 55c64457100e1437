"""What a schema asks of a value that is sent, beyond its type.

A rule becomes a `.tb` constraint if there is one. The handler checks the others, from a
schema that is cut down to them, and a model reads them in the field's description.
"""

import math
from collections import Counter
from decimal import Decimal

from tbc.check.types import DECIMAL, FLOAT, INT, TEXT, ListOf, MapOf, Type

from . import patterns
from .document import brief
from .model import Raw, Unsupported
from .options import Options
from .schema import Schema
from .source import quoted

_CHECKED = {
    "string": ("minLength", "maxLength"),
    "number": (
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
        "multipleOf",
    ),
    "array": ("minItems", "maxItems", "uniqueItems"),
    "object": ("minProperties", "maxProperties"),
}
_CHECKED["integer"] = _CHECKED["number"]
_IDLE_AT_ZERO = {"minLength", "minItems", "minProperties", "uniqueItems", "multipleOf"}
_UNCHECKED = (
    *("contains", "propertyNames", "patternProperties", "dependencies"),
    *("dependentRequired", "dependentSchemas", "not", "if"),
)
_LARGEST = 10**30
_DEEPEST = 4
_MOST_VISITED = 500


class Rules:
    """`checked` is the cut-down schema. It ends at records, whose fields have theirs.

    `unchecked` are the rules that are left to the server.
    """

    def __init__(self, schemas: Options, raw: object) -> None:
        self._schemas = schemas
        self._visits = 0
        self.unchecked: Raw = {}
        self.checked = self._of(raw, 0, typed=False)

    def _of(self, raw: object, depth: int, *, typed: bool) -> Raw:
        """`typed`: the `.tb` type is wider than this schema, and ensures nothing."""
        self._visits += 1
        if depth > _DEEPEST or self._visits > _MOST_VISITED:
            return {}
        try:
            options = self._schemas.of(raw)
        except Unsupported:  # It is reported where it is mapped.
            return {}
        options = [each for each in options if each.kinds != {"null"}]
        kinds = Counter(_kind(each) for each in options)
        texts = [each for each in options if _kind(each) == "string"]
        is_enum = not typed and all(each.members for each in texts)
        found = []
        for option in options:
            merged = _kind(option) == "array" and kinds["array"] > 1
            own = self._own(option, depth + 1, typed=typed or merged)
            if option.members and not (is_enum and _kind(option) == "string"):
                own["enum"] = [
                    m for m in option.members if isinstance(m, str | float | int)
                ]
            found.append({key: rule for key, rule in own.items() if rule != []})
        if not typed and not any(found):
            return {}
        apart = len(kinds) == len(options) and not any("enum" in own for own in found)
        if not typed and (len(options) == 1 or apart):
            return {key: rule for own in found for key, rule in own.items()}
        for option, own in zip(options, found, strict=True):
            own |= {"type": min(option.kinds)} if option.kinds else {}
        return found[0] if len(found) == 1 else {"anyOf": found}

    def _own(self, option: Schema, depth: int, *, typed: bool) -> Raw:
        keywords = option.keywords
        kinds = option.kinds or _CHECKED.keys()
        own = {
            key: keywords[key]
            for kind in sorted(kinds)
            for key in _CHECKED.get(kind, ())
            if key in keywords and (keywords[key] or key not in _IDLE_AT_ZERO)
            if isinstance(keywords[key], int | float) and abs(keywords[key]) < _LARGEST
        }
        self.unchecked |= {key: keywords[key] for key in _UNCHECKED if key in keywords}
        if "string" in kinds and "pattern" in keywords:
            if (whole := patterns.whole(keywords["pattern"])) is None:
                self.unchecked["pattern"] = keywords["pattern"]
            else:
                own["pattern"] = whole
        if "prefixItems" in keywords:
            places = keywords["prefixItems"]
            own["prefixItems"] = [self._of(each, depth, typed=True) for each in places]
        for key in "items", "additionalProperties":
            if isinstance(keywords.get(key), dict) and not option.properties:
                own[key] = self._of(keywords[key], depth, typed=typed)
        if option.refinements:
            own["allOf"] = [
                {"anyOf": [self._refinement(each, depth) for each in choice.variants]}
                for choice in option.refinements
            ]
        return {key: rule for key, rule in own.items() if rule != {}}

    def _refinement(self, raw: object, depth: int) -> Raw:
        variant = self._schemas[raw]
        fields = {
            name: self._of(each, depth, typed=True)
            for name, each in variant.properties.items()
        }
        asked = {"required": variant.keywords.get("required"), "properties": fields}
        return {key: rule for key, rule in asked.items() if rule}


def _kind(option: Schema) -> str:
    return min(option.kinds, default="").replace("integer", "number")


def take(left: Raw, type: Type) -> list[str]:
    """The constraints for a field of `type`. What they cover is removed from `left`."""
    if isinstance(type, ListOf):
        return _length(left, "minItems", "maxItems")
    if isinstance(type, MapOf):
        return _length(left, "minProperties", "maxProperties")
    if type in (INT, FLOAT, DECIMAL):
        return _places(left, type) + _range(left, whole=type is INT)
    if type is not TEXT:
        return []
    found = _length(left, "minLength", "maxLength")
    if (pattern := left.pop("pattern", None)) == "[0-9]+":
        return ['format "digits"', *found]
    return found if pattern is None else [*found, f"pattern {quoted(pattern)}"]


def _length(left: Raw, low_key: str, high_key: str) -> list[str]:
    stated = left.keys() & {low_key, high_key}
    if not stated or not 0 <= left.get(low_key, 0) <= left.get(high_key, _LARGEST):
        return []
    low = int(left.pop(low_key, 0))
    high = int(left.pop(high_key)) if high_key in left else ""
    return [f"length {low}" if low == high else f"length {low}..{high}"]


def _places(left: Raw, type: Type) -> list[str]:
    _, digits, exponent = Decimal(repr(left.get("multipleOf", 0))).as_tuple()
    if type is not DECIMAL or digits != (1,) or int(exponent) > 0:
        return []
    del left["multipleOf"]
    return [f"places {-int(exponent)}"]


def _range(left: Raw, *, whole: bool) -> list[str]:
    usable = {
        key: left[key]
        for key in ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
        if key in left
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
    """`uniqueItems true, items {"maxLength": 5}`"""
    return ", ".join(f"{key} {brief(rule)}" for key, rule in left.items())
