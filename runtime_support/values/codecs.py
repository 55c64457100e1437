"""The codecs of lists, Optionals and records, and the codec for any annotation."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from datetime import date
from enum import Enum
from functools import cached_property
from inspect import cleandoc
from types import NoneType
from typing import Annotated, Generic, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from ..provider import Json
from .constraints import Constrained, Field
from .scalars import (
    BOOLEAN,
    DATE,
    FLOAT,
    INT,
    NOTHING,
    TEXT,
    Codec,
    Definitions,
    EnumCodec,
    Mismatch,
    describe,
)

T_co = TypeVar("T_co", covariant=True)

MAX_DEPTH = 200
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
# Small models read inlined schemas best, but sharing must stop them from exploding.
_MOST_INLINED = 200
_codecs: dict[object, Codec] = {
    str: TEXT,
    bool: BOOLEAN,
    int: INT,
    float: FLOAT,
    date: DATE,
    None: NOTHING,
    NoneType: NOTHING,
}


@dataclasses.dataclass(frozen=True, slots=True)
class Some(Generic[T_co]):
    """A present Optional that directly holds another: `Some(None)` is not `None`."""

    value: T_co


def parse(text: str | bytes) -> object:
    """JSON text as data."""
    try:
        return msgspec.json.decode(text)
    except RecursionError:
        raise Mismatch(TOO_DEEP) from None
    except ValueError as error:
        raise Mismatch(f"not valid JSON ({error})") from None


def _opened(data: object, kind: type, depth: int, repair: bool) -> object:
    """The data of a container, decoded once more if a model sent it as text."""
    if depth > MAX_DEPTH:
        raise Mismatch(TOO_DEEP)
    if repair and type(data) is str:
        try:
            inner = parse(data)
        except Mismatch:
            return data
        return inner if type(inner) is kind else data
    return data


class ListCodec(Codec):
    def __init__(self, item: Codec) -> None:
        self.name = f"List of {item.name}"
        self.item = item

    def check(self, value: object) -> object:
        if isinstance(value, str | bytes | bytearray) or not isinstance(
            value, Sequence
        ):
            raise self.mismatch(value)
        items: list[object] = []
        try:
            items.extend(map(self.item.check, value))
        except Mismatch as mismatch:
            raise mismatch.under(f"[{len(items)}]") from None
        return tuple(items)

    def decode(self, data: object, depth: int, repair: bool) -> object:
        data = _opened(data, list, depth, repair)
        if not isinstance(data, list | tuple):
            raise self.mismatch(data)
        items: list[object] = []
        decode = self.item.decode
        try:
            for item in data:
                items.append(decode(item, depth + 1, repair))
        except Mismatch as mismatch:
            raise mismatch.under(f"[{len(items)}]") from None
        return tuple(items)

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return {"type": "array", "items": self.item.schema(definitions)}

    def accepts(self, other: Codec) -> bool:
        return isinstance(other, ListCodec) and self.item.accepts(other.item)

    def is_native(self) -> bool:
        return self.item.is_native()


class OptionalCodec(Codec):
    def __init__(self, inner: Codec) -> None:
        self.name = f"Optional of {inner.name}"
        self.quick = f"{{0}} is None or {inner.quick}"
        self.inner = inner

    def check(self, value: object) -> object:
        return None if value is None else self.inner.check(value)

    def decode(self, data: object, depth: int, repair: bool) -> object:
        return None if data is None else self.inner.decode(data, depth, repair)

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return {"anyOf": [self.inner.schema(definitions), {"type": "null"}]}

    def accepts(self, other: Codec) -> bool:
        return isinstance(other, OptionalCodec) and self.inner.accepts(other.inner)

    def is_native(self) -> bool:
        return self.inner.is_native()


class SomeCodec(Codec):
    def __init__(self, annotation: object) -> None:
        self.fields = Fields([Slot("value", annotation)])
        self.inner = codec_for(annotation)
        self.name = self.inner.name

    def check(self, value: object) -> object:
        if not isinstance(value, Some):
            raise Mismatch(f"expected Some(...) or None, got {describe(value)}")
        return Some(self.inner.check(value.value))

    def decode(self, data: object, depth: int, repair: bool) -> object:
        return Some(self.fields.decode(data, depth, repair)["value"])

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return self.fields.schema(definitions)

    def accepts(self, other: Codec) -> bool:
        return isinstance(other, SomeCodec) and self.inner.accepts(other.inner)

    def is_native(self) -> bool:
        return self.inner.is_native()


class Slot:
    """A record's field or a declaration's parameter."""

    __slots__ = ("codec", "description", "name", "python", "required")

    def __init__(self, python: str, annotation: object, required: bool = True) -> None:
        field = Field()
        if get_origin(annotation) is Annotated:
            annotation, field = get_args(annotation)
        codec = codec_for(annotation)
        if field.constrains and isinstance(codec, OptionalCodec):
            codec = OptionalCodec(Constrained(codec.inner, field))
        elif field.constrains:
            codec = Constrained(codec, field)
        self.codec = codec
        self.python = python
        self.name = field.name or python
        self.description = field.description
        self.required = required


class Fields:
    """Named slots: a JSON object on one side, Python keywords on the other."""

    def __init__(self, slots: Sequence[Slot], name: str = "an object") -> None:
        self.slots = slots
        self.name = name
        self.by_name = {slot.name: slot for slot in slots}

    def check(self, keywords: Mapping[str, object]) -> dict[str, object]:
        values = {}
        try:
            for slot in self.slots:
                values[slot.python] = slot.codec.check(keywords[slot.python])
        except Mismatch as mismatch:
            raise mismatch.under(f".{slot.name}") from None
        except KeyError:
            raise self._missing(slot) from None
        if len(keywords) != len(values):
            raise self._unknown(next(key for key in keywords if key not in values))
        return values

    def decode(self, data: object, depth: int, repair: bool) -> dict[str, object]:
        data = _opened(data, dict, depth, repair)
        if not isinstance(data, dict):
            raise Mismatch(f"expected {self.name}, got {describe(data)}")
        values = {}
        for name, item in data.items():
            if (slot := self.by_name.get(name)) is None:
                raise self._unknown(name)
            try:
                values[slot.python] = slot.codec.decode(item, depth + 1, repair)
            except Mismatch as mismatch:
                raise mismatch.under(f".{name}") from None
        if len(values) != len(self.slots):
            for slot in self.slots:
                if slot.required and slot.python not in values:
                    raise self._missing(slot)
        return values

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        properties: dict[str, Json] = {}
        for slot in self.slots:
            properties[slot.name] = schema = slot.codec.schema(definitions)
            if slot.description:
                schema["description"] = slot.description
        return {
            "type": "object",
            "properties": properties,
            "required": [slot.name for slot in self.slots if slot.required],
            "additionalProperties": False,
        }

    def _missing(self, slot: Slot) -> Mismatch:
        missing = Mismatch(f"expected {slot.codec.name}, but it is missing")
        return missing.under(f".{slot.name}")

    def _unknown(self, name: object) -> Mismatch:
        known = ", ".join(self.by_name) or "none"
        shown = describe(name).removeprefix("the text ")
        return Mismatch(f"unknown field {shown} (the fields are: {known})")


class RecordCodec(Codec):
    def __init__(self, record: type) -> None:
        self.name = record.__name__
        self.record = record
        self._native: bool | None = None

    @cached_property
    def fields(self) -> Fields:
        """Resolved on first use, since a record may name itself or a later one."""
        hints = annotations_of(self.record)
        slots = [
            Slot(field.name, hints[field.name], field.default is dataclasses.MISSING)
            for field in dataclasses.fields(self.record)
        ]
        return Fields(slots, f"{self.name} as an object")

    def check(self, value: object) -> object:
        # It checked itself when it was made, and is frozen.
        if type(value) is not self.record:
            raise self.mismatch(value)
        return value

    def decode(self, data: object, depth: int, repair: bool) -> object:
        return self.record(**self.fields.decode(data, depth, repair))

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        names = definitions.names
        if self in definitions.open or definitions.inlined > _MOST_INLINED:
            # Numbered, because two modules may each declare a type of this name.
            names.setdefault(self, f"{self.name}{len(names) + 1}")
        if self in names:
            return {"$ref": f"#/$defs/{names[self]}"}
        definitions.inlined += 1
        definitions.open.add(self)
        schema = self.fields.schema(definitions)
        definitions.open.remove(self)
        return schema

    def is_native(self) -> bool:
        if self._native is None:
            self._native = False  # a record that holds itself needs its depth checked
            self._native = all(
                slot.name == slot.python and slot.codec.is_native()
                for slot in self.fields.slots
            )
        return self._native


def annotations_of(declared: object) -> dict[str, object]:
    # No local namespace: a field may well be called `str` or `date`.
    names = vars(sys.modules[declared.__module__])
    return get_type_hints(declared, names, {}, include_extras=True)


def description_of(declared: object) -> str:
    return cleandoc(declared.__doc__ or "")


def codec_for(annotation: object) -> Codec:
    # Codecs are compared by identity, and `cache` can give racing threads one each.
    return _codecs.get(annotation) or _codecs.setdefault(annotation, _new(annotation))


def _new(annotation: object) -> Codec:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Sequence, list):
        return ListCodec(codec_for(arguments[0]))
    if origin is Some:
        return SomeCodec(arguments[0])
    if len(arguments) == 2 and NoneType in arguments:
        return OptionalCodec(codec_for(arguments[arguments[0] is NoneType]))
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return EnumCodec(annotation)
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return RecordCodec(annotation)
    raise TypeError(f"{annotation!r} is not a type of the language")


def json_schema(shape: Codec | Fields) -> dict[str, Json]:
    """A closed schema, with `$defs` only for what cannot be written in place."""
    definitions = Definitions()
    schema = shape.schema(definitions)
    shared: dict[str, Json] = {}
    while len(shared) < len(definitions.names):
        for codec, name in list(definitions.names.items())[len(shared) :]:
            assert isinstance(codec, RecordCodec)
            shared[name] = codec.fields.schema(definitions)
    return {**schema, "$defs": shared} if shared else schema
