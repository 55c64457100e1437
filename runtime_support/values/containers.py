"""The codecs of List, Map, Optional and Json."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from ..provider import Json
from .codec import Codec, Definitions, Reading, Writing
from .immutable import FrozenList, FrozenMap, Some
from .json_syntax import MAX_DEPTH, TOO_DEEP
from .mismatch import Mismatch, describe
from .scalars import FLOAT, INT, TEXT
from .work import spend

if TYPE_CHECKING:
    AnyJson: TypeAlias = (
        "bool | int | float | str | Sequence[AnyJson] | Mapping[str, AnyJson] | None"
    )
else:

    class AnyJson:
        """The annotation for Json. As a union it would merge with those around it."""


# A Json value is its own data, so to check one is to read it, but as pure work.
_CHECKING = Reading()


def _items(
    convert: Callable[[object], object], items: Iterable[object]
) -> list[object]:
    converted: list[object] = []
    try:
        converted.extend(map(convert, items))
    except Mismatch as mismatch:
        raise mismatch.under(f"[{len(converted)}]") from None
    return converted


def _entries(
    convert: Callable[[object], object], entries: Mapping[object, object]
) -> FrozenMap[object]:
    converted = {}
    for key, item in entries.items():
        if not isinstance(key, str):
            raise Mismatch(f"expected Text for each key, got {describe(key)}")
        try:
            converted[TEXT.check(key)] = convert(item)
        except Mismatch as mismatch:
            raise mismatch.under_key(key) from None
    return FrozenMap(converted)


class _Holder(Codec):
    kind: str

    def __init__(self, inner: Codec) -> None:
        self.name = f"{self.kind} of {inner.name}"
        self.inner = inner

    def accepts(self, other: Codec) -> bool:
        other = other.unconstrained
        return isinstance(other, type(self)) and self.inner.accepts(other.inner)

    def is_native(self, depth: int = 0) -> bool:
        return self.inner.is_native(depth)


class ListCodec(_Holder):
    kind, json_type, held_as = "List", "array", tuple

    def check(self, value: object) -> object:
        if isinstance(value, str | bytes | bytearray) or not isinstance(
            value, Sequence
        ):
            raise self.mismatch(value)
        spend(len(value))
        return tuple(_items(self.inner.check, value))

    def read(self, data: object, depth: int, reading: Reading) -> object:
        data = reading.opened(data, list, depth)
        if not isinstance(data, list | tuple):
            raise self.mismatch(data)
        items: list[object] = []
        read = self.inner.read
        try:
            for item in data:
                items.append(read(item, depth + 1, reading))
        except Mismatch as mismatch:
            raise mismatch.under(f"[{len(items)}]") from None
        return tuple(items)

    def write(self, value: Any, depth: int, writing: Writing) -> Json:
        writing.enter(len(value), depth)
        write = self.inner.write
        return [write(item, depth + 1, writing) for item in value]

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return {"type": "array", "items": self.inner.schema(definitions)}


class MapCodec(_Holder):
    kind, json_type, held_as = "Map", "object", FrozenMap

    def check(self, value: object) -> object:
        if not isinstance(value, Mapping):
            raise self.mismatch(value)
        spend(len(value))
        return _entries(self.inner.check, value)

    def read(self, data: object, depth: int, reading: Reading) -> object:
        data = reading.opened(data, dict, depth)
        if not isinstance(data, dict):
            raise self.mismatch(data)
        return _entries(lambda item: self.inner.read(item, depth + 1, reading), data)

    def write(self, value: Any, depth: int, writing: Writing) -> Json:
        writing.enter(len(value), depth)
        writing.take(sum(map(len, value)))
        write = self.inner.write
        return {key: write(item, depth + 1, writing) for key, item in value.items()}

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        values = self.inner.schema(definitions)
        return {"type": "object", "additionalProperties": values}


class OptionalCodec(_Holder):
    kind = "Optional"

    def __init__(self, inner: Codec) -> None:
        super().__init__(inner)
        self.held_as = inner.held_as
        self.quick = f"{{0}} is None or {inner.quick}"
        self.read_as = inner.read_as and inner.read_as | None
        self.own_form = inner.own_form and f"{{0}} is None or {inner.own_form}"

    def check(self, value: object) -> object:
        return None if value is None else self.inner.check(value)

    def read(self, data: object, depth: int, reading: Reading) -> object:
        return None if data is None else self.inner.read(data, depth, reading)

    def write(self, value: Any, depth: int, writing: Writing) -> Json:
        return None if value is None else self.inner.write(value, depth, writing)

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return {"anyOf": [self.inner.schema(definitions), {"type": "null"}]}


class SomeCodec(_Holder):
    """The present value of an Optional around another, as `{"value": …}`."""

    kind = "Some"

    def __init__(self, inner: Codec) -> None:
        super().__init__(inner)
        self.name = inner.name

    def check(self, value: object) -> object:
        if not isinstance(value, Some):
            raise Mismatch(f"expected Some(...) or None, got {describe(value)}")
        return Some(self.inner.check(value.value))

    def read(self, data: object, depth: int, reading: Reading) -> object:
        data = reading.opened(data, dict, depth)
        if not isinstance(data, dict) or data.keys() - {"value"}:
            raise Mismatch(f'expected {{"value": …}} or null, got {describe(data)}')
        try:
            if not data:
                raise Mismatch(f"expected {self.name}, but it is missing")
            return Some(self.inner.read(data["value"], depth + 1, reading))
        except Mismatch as mismatch:
            raise mismatch.under(".value") from None

    def write(self, value: Any, depth: int, writing: Writing) -> Json:
        writing.enter(1, depth)
        return {"value": self.inner.write(value.value, depth + 1, writing)}

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return {
            "type": "object",
            "properties": {"value": self.inner.schema(definitions)},
            "required": ["value"],
            "additionalProperties": False,
        }


class JsonCodec(Codec):
    name = "Json"

    def __init__(self) -> None:
        self._array, self._object = ListCodec(self), MapCodec(self)

    def check(self, value: object) -> object:
        return self.read_all(value, _CHECKING)

    def read(self, data: object, depth: int, reading: Reading) -> object:
        if data is None or isinstance(data, bool):
            return data
        if isinstance(data, str):
            return TEXT.check(data)
        if isinstance(data, int | float):
            return INT.check(data) if isinstance(data, int) else FLOAT.check(data)
        if not isinstance(data, list | tuple | Mapping):
            raise self.mismatch(data)
        if depth > MAX_DEPTH:
            raise Mismatch(TOO_DEEP)
        if reading is _CHECKING:
            spend(len(data))

        def read(item: object) -> object:
            return self.read(item, depth + 1, reading)

        if isinstance(data, Mapping):
            return _entries(read, data)
        return FrozenList(_items(read, data))

    def write(self, value: Any, depth: int, writing: Writing) -> Json:
        if isinstance(value, str):
            return TEXT.write(value, depth, writing)
        if isinstance(value, list | tuple):
            return self._array.write(value, depth, writing)
        if isinstance(value, Mapping):
            return self._object.write(value, depth, writing)
        scalar = INT if type(value) is int else FLOAT
        return scalar.write(value, depth, writing)

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        if not definitions.for_model:
            return {}
        # Some servers take an empty schema for an object, and others refuse it.
        kinds = ("string", "number", "boolean", "null")
        scalars: list[Json] = [{"type": kind} for kind in kinds]
        containers: list[Json] = [
            {"type": "object", "additionalProperties": True},
            {"type": "array", "items": {}},
        ]
        return {"anyOf": containers + scalars}


JSON = JsonCodec()
