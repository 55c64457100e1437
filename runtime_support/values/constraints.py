"""What a field or parameter says beyond its type, and the codec that enforces it."""

import re
from collections.abc import Callable, Sized
from decimal import Decimal
from functools import cached_property
from inspect import Parameter
from typing import Annotated, Any, Literal, cast

import msgspec

from ..provider import Json
from .codec import Codec, Definitions, Reading, Writing, explained
from .decimals import DECIMAL, places_of, to_decimal
from .mismatch import Mismatch, describe
from .work import CHARACTERS_MADE, spend

NO_DEFAULT = Parameter.empty

_LENGTH_UNITS = {"string": "Length", "array": "Items", "object": "Properties"}
# JSON Schema's patterns are JavaScript's, which lacks these or reads them otherwise.
_PYTHON_ONLY = r"\\[AZNUaz]|\(\?[^:=!<]|[*+?}]\+|\{,"
# A server that turns a schema into a grammar knows still less, and refuses the request.
_BEYOND_GRAMMARS = r"\\[^.()*+?{}|]|\(\?|[*+?}][?+]|\{,|(?<!\[)\^|\$|\[[^]]*\\"


# Compared by identity, or the cache of `Annotated` would take 1.0 for 1.00.
class Field(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    """Goes in `Annotated`. `name` is the `.tb` name, where Python's has to differ."""

    name: str | None = None
    description: str | None = None
    default: object = NO_DEFAULT  # a tool's, so that no handler must repeat it
    hidden: bool = False
    format: Literal["digits"] | None = None
    pattern: str | None = None
    length: tuple[int, int | None] | None = None
    min: Decimal | float | None = None
    max: Decimal | float | None = None
    places: int | None = None

    @property
    def constrains(self) -> bool:
        rules = self.format, self.pattern, self.length, self.min, self.max, self.places
        return any(rule is not None for rule in rules)


class Constrained(Codec):
    def __init__(self, inner: Codec, field: Field) -> None:
        self.name, self.held_as = inner.name, inner.held_as
        self.inner = inner
        self.field = field
        self.own_form = inner.own_form
        self._min, self._max = (
            to_decimal(bound) if inner is DECIMAL and bound is not None else bound
            for bound in (field.min, field.max)
        )
        if field.pattern is None and inner is not DECIMAL:
            self.quick = " and ".join([inner.quick, *self._quick_conditions()])
        self.own_form = inner.own_form
        others = field.pattern, field.format, field.places
        if inner.read_as and others == (None, None, None):
            self.read_as = self._with_bounds(inner.read_as)

    def _with_bounds(self, kind: Any) -> Any:
        low, high = cast(Any, self.field.length or (self._min, self._max))
        if any(abs(bound or 0) > 2**53 for bound in (low, high)):
            return None  # msgspec compares with machine numbers
        if self.field.length:
            return Annotated[kind, msgspec.Meta(min_length=low, max_length=high)]
        return Annotated[kind, msgspec.Meta(ge=low, le=high)]

    def _quick_conditions(self) -> list[str]:
        least, most = self.field.length or (None, None)
        conditions = {
            "{0}.isdigit()": self.field.format,
            f"len({{0}}) >= {least}": least,
            f"len({{0}}) <= {most}": most,
            f"{{0}} >= {self._min!r}": self._min,
            f"{{0}} <= {self._max!r}": self._max,
        }
        return [condition for condition, rule in conditions.items() if rule is not None]

    @cached_property
    def _matches(self) -> Callable[[str], bool]:
        from .patterns import Pattern

        return Pattern(self.field.pattern or "").matches

    def check(self, value: object) -> object:
        value = self.inner.check(value)
        if isinstance(value, str):
            spend(len(value) // CHARACTERS_MADE)
        return self._enforce(value)

    def read(self, data: object, depth: int, reading: Reading) -> object:
        return self._enforce(self.inner.read(data, depth, reading))

    def write(self, value: Any, depth: int, writing: Writing) -> Json:
        return self.inner.write(value, depth, writing)

    @property
    def unconstrained(self) -> Codec:
        return self.inner

    def accepts(self, other: Codec) -> bool:
        return self.inner.accepts(other)

    def is_native(self, depth: int = 0) -> bool:
        return self.inner.is_native(depth)

    def _enforce(self, value: Any) -> object:
        field = self.field
        if self._min is not None and value < self._min:
            raise Mismatch(f"expected at least {self._min}, got {describe(value)}")
        if self._max is not None and value > self._max:
            raise Mismatch(f"expected at most {self._max}, got {describe(value)}")
        if field.places is not None and places_of(value) > field.places:
            wanted = f"at most {field.places} decimal places"
            raise Mismatch(f"expected {wanted}, got {describe(value)}")
        if field.length:
            _check_length(value, *field.length)
        if field.format and not (value.isascii() and value.isdigit()):
            raise Mismatch(f"expected only the digits 0-9, got {describe(value)}")
        if field.pattern is not None and not self._matches(value):
            wanted = f"a text that matches {field.pattern}"
            raise Mismatch(f"expected {wanted}, got {describe(value)}")
        return value

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        field, schema = self.field, self.inner.schema(definitions)
        if self.inner is DECIMAL:
            return explained(schema, *self._decimal_rules())
        if field.format:
            schema["pattern"] = "^[0-9]+$"
        if field.length:
            unit = _LENGTH_UNITS[self.inner.json_type]
            for end, length in zip(("min", "max"), field.length, strict=True):
                if length is not None:
                    schema[end + unit] = length
        for keyword, bound in (("minimum", self._min), ("maximum", self._max)):
            if isinstance(bound, int | float):
                schema[keyword] = bound
        if field.pattern is not None:
            return _with_pattern(schema, field.pattern, definitions.for_model)
        return schema

    def _decimal_rules(self) -> list[str]:
        """In words, as JSON Schema cannot bound a number that is written as text."""
        rules = {
            f"At least {self._min}.": self._min,
            f"At most {self._max}.": self._max,
            f"At most {self.field.places} decimal places.": self.field.places,
        }
        return [sentence for sentence, rule in rules.items() if rule is not None]


def _check_length(value: Sized, least: int, most: int | None) -> None:
    if len(value) < least or (most is not None and len(value) > most):
        wanted = least if least == most else f"{least}..{'' if most is None else most}"
        raise Mismatch(f"expected length {wanted}, got length {len(value)}")


def _with_pattern(
    schema: dict[str, Json], pattern: str, for_model: bool
) -> dict[str, Json]:
    body = re.sub(r"^\^|(?<!\\)\$$", "", pattern)
    unreadable = re.search(_BEYOND_GRAMMARS if for_model else _PYTHON_ONLY, body)
    if unreadable or "pattern" in schema:
        return explained(schema, f"All of it must match the regex {pattern}")
    return {**schema, "pattern": f"^({body})$" if "|" in body else f"^{body}$"}
