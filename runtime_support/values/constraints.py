"""What a field says beyond its type, and the codec that enforces it."""

from collections.abc import Sized
from typing import Literal

import msgspec

from ..provider import Json
from .scalars import TEXT, Codec, Definitions, Mismatch, describe


class Field(msgspec.Struct, frozen=True, kw_only=True):
    """Goes in `Annotated`. `name` is the `.tb` name, where Python's has to differ."""

    name: str | None = None
    description: str | None = None
    format: Literal["digits"] | None = None
    length: tuple[int, int] | None = None
    min: float | None = None
    max: float | None = None

    @property
    def constrains(self) -> bool:
        return (self.format, self.length, self.min, self.max) != (None,) * 4


class Constrained(Codec):
    def __init__(self, inner: Codec, field: Field) -> None:
        self.name = inner.name
        self.inner = inner
        self.field = field
        conditions = [inner.quick]
        if field.format:
            conditions.append("{0}.isdigit()")
        if field.length:
            conditions.append(f"{field.length[0]} <= len({{0}}) <= {field.length[1]}")
        if field.min is not None:
            conditions.append(f"{{0}} >= {field.min!r}")
        if field.max is not None:
            conditions.append(f"{{0}} <= {field.max!r}")
        self.quick = " and ".join(conditions)

    def check(self, value: object) -> object:
        return self._enforce(self.inner.check(value))

    def decode(self, data: object, depth: int, repair: bool) -> object:
        return self._enforce(self.inner.decode(data, depth, repair))

    def is_native(self) -> bool:
        return self.inner.is_native()

    def _enforce(self, value: object) -> object:
        field = self.field
        if isinstance(value, int | float):
            if field.min is not None and value < field.min:
                raise Mismatch(f"expected at least {field.min}, got {describe(value)}")
            if field.max is not None and value > field.max:
                raise Mismatch(f"expected at most {field.max}, got {describe(value)}")
        if field.length and isinstance(value, Sized):
            least, most = field.length
            if not least <= len(value) <= most:
                wanted = least if least == most else f"{least}..{most}"
                raise Mismatch(f"expected length {wanted}, got length {len(value)}")
        digits = isinstance(value, str) and value.isascii() and value.isdigit()
        if field.format and not digits:
            raise Mismatch(f"expected only the digits 0-9, got {describe(value)}")
        return value

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        field, schema = self.field, self.inner.schema(definitions)
        if field.format:
            schema["pattern"] = "^[0-9]+$"
        if field.length:
            unit = "Length" if self.inner is TEXT else "Items"
            schema[f"min{unit}"], schema[f"max{unit}"] = field.length
        if field.min is not None:
            schema["minimum"] = field.min
        if field.max is not None:
            schema["maximum"] = field.max
        return schema
