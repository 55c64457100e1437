"""From annotations to codecs. Records and parameters hold annotations in their turn,
so their codecs stand here too."""

from __future__ import annotations

import dataclasses
import inspect
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from enum import Enum
from functools import cached_property, partial
from types import NoneType, UnionType
from typing import Annotated, Any, Generic, TypeVar, Union, cast, get_args, get_origin

from ..errors import BusinessError
from ..provider import Json
from .codec import DEEPEST_TYPE, Codec, Definitions, Reading, Writing, explained
from .constraints import NO_DEFAULT, Constrained, Field
from .containers import JSON, AnyJson, ListCodec, MapCodec, OptionalCodec, SomeCodec
from .decimals import DECIMAL
from .files import FILE
from .immutable import Some
from .mismatch import Mismatch, describe
from .scalars import BOOLEAN, FLOAT, INT, NOTHING, TEXT, EnumCodec
from .straight import plain_writer
from .times import DATE, DURATION, TIMESTAMP
from .unions import Later, LaterCodec, TaggableCodec, Tags, UnionCodec

T = TypeVar("T")

SCALARS = (TEXT, BOOLEAN, INT, FLOAT, DECIMAL, DATE, TIMESTAMP, DURATION, FILE, NOTHING)
_codecs: dict[object, Codec] = {codec.held_as: codec for codec in SCALARS}
_codecs |= {None: NOTHING, AnyJson: JSON}


def codec_for(annotation: object) -> Codec:
    # Codecs are compared by identity, and `cache` can give racing threads one each.
    return _codecs.get(annotation) or _codecs.setdefault(annotation, _new(annotation))


def _new(annotation: object) -> Codec:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Sequence, list):
        return ListCodec(codec_for(arguments[0]))
    if origin in (Mapping, dict):
        return MapCodec(codec_for(arguments[1]))
    if origin is Some:
        return SomeCodec(codec_for(arguments[0]))
    if origin in (Union, UnionType):
        members = [codec_for(each) for each in arguments if each is not NoneType]
        inner = members[0] if len(members) == 1 else UnionCodec(members, Tags())
        return OptionalCodec(inner) if NoneType in arguments else inner
    if origin is Annotated:
        return _annotated(*arguments)
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return EnumCodec(annotation)
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return RecordCodec(annotation)
    raise TypeError(f"{annotation!r} is not a type of the language")


def _annotated(base: Any, *notes: object) -> Codec:
    match notes[0]:
        case Tags() as tags:
            codec: Codec = UnionCodec([*map(codec_for, get_args(base) or [base])], tags)
        case Later(module):
            name = base.__forward_arg__
            return LaterCodec(name, lambda: codec_for(vars(sys.modules[module])[name]))
        case _:
            codec = codec_for(base)
    field = notes[-1]
    if not (isinstance(field, Field) and field.constrains):
        return codec
    if isinstance(codec, OptionalCodec):
        return OptionalCodec(Constrained(codec.inner, field))
    return Constrained(codec, field)


def annotations_of(declared: Any) -> dict[str, object]:
    # No local namespace: a field may well be called `str` or `date`.
    names = vars(sys.modules[declared.__module__])
    return inspect.get_annotations(declared, globals=names, locals={}, eval_str=True)


def description_of(declared: object) -> str:
    return inspect.cleandoc(declared.__doc__ or "")


class Type(Generic[T]):
    """`Type[Sequence[Order]]()` hands a type to the runtime, in a way mypy follows."""

    __orig_class__: object  # set by `Generic`

    @property
    def codec(self) -> Codec:
        return codec_for(get_args(self.__orig_class__)[0])

    @classmethod
    def of(cls, value: T) -> T:
        """Tells mypy the type of a value such as `()`, whose own says too little."""
        return value

    def cast(self, value: object) -> T:
        return cast(T, value)

    def widen(self, value: object) -> T:
        """The value with its Ints as Floats or Decimals, where this type has those."""
        try:
            return cast(T, self.codec.check(value))
        except Mismatch as mismatch:
            raise BusinessError(mismatch.problem) from None


class Slot:
    """A record's field or a declaration's parameter."""

    def __init__(
        self,
        python: str,
        annotation: object,
        required: bool = True,
        *,
        default: object = NO_DEFAULT,
    ) -> None:
        notes = getattr(annotation, "__metadata__", ())
        field = next((note for note in notes if isinstance(note, Field)), Field())
        self.codec = codec_for(annotation)
        self.python = python
        self.name = field.name or python
        self.description = field.description
        self.hidden = field.hidden
        self.constrained = field.constrains
        if field.default is not NO_DEFAULT:
            default = field.default
        self.has_default = default is not NO_DEFAULT
        # What JSON that leaves it out means, unless it is required.
        self.default = self.codec.check(default) if self.has_default else None
        optional = isinstance(self.codec, OptionalCodec)
        self.required = required and not (self.has_default or optional)

    def blamed(self, mismatch: Mismatch) -> Mismatch:
        """A failure's message may reach a model, so it never quotes a hidden field."""
        if self.hidden:
            problem = f"expected a valid {self.codec.name}, and the value is hidden"
            mismatch = Mismatch(problem)
        return mismatch.under(f".{self.name}")

    @property
    def record(self) -> RecordCodec:
        """For a path that goes on into this slot."""
        codec = self.codec
        record = codec.inner if isinstance(codec, OptionalCodec) else codec
        if not isinstance(record, RecordCodec):
            raise Mismatch(f"{codec.name} has no fields")
        return record


def split_paths(
    by_path: Mapping[str, T],
) -> tuple[dict[str, T], dict[str, dict[str, T]]]:
    """Those for a whole slot, and those that go on into one."""
    whole: dict[str, T] = {}
    within: dict[str, dict[str, T]] = {}
    for path, value in by_path.items():
        name, _, rest = path.partition(".")
        (within.setdefault(name, {}) if rest else whole)[rest or name] = value
    return whole, within


class Fields(Codec):
    """Named slots: a JSON object on one side, Python keywords on the other."""

    def __init__(self, slots: Sequence[Slot], name: str = "an object") -> None:
        self.slots = slots
        self.name = name
        self.by_name = {slot.name: slot for slot in slots}
        self.constrained = any(slot.constrained for slot in slots)
        self._visible = {slot.name: slot for slot in slots if not slot.hidden}

    @classmethod
    def of(cls, function: Callable[..., object]) -> Fields:
        """The parameters of a declaration."""
        parameters = inspect.signature(function).parameters
        return cls(
            [
                Slot(name, annotation, default=parameters[name].default)
                for name, annotation in annotations_of(function).items()
                if name not in ("rt", "return")
            ]
        )

    def without_bounds(self) -> Fields:
        slots = [copy(slot) for slot in self.slots]
        for slot in slots:
            slot.codec = slot.codec.unconstrained
        return Fields(slots, self.name)

    def check(self, value: Any) -> dict[str, object]:
        keywords: Mapping[str, object] = value
        values, given = {}, len(keywords)
        try:
            for slot in self.slots:
                if slot.python in keywords:
                    values[slot.python] = slot.codec.check(keywords[slot.python])
                    given -= 1
                elif slot.has_default:
                    values[slot.python] = slot.default
                else:
                    raise _missing(slot)
        except Mismatch as mismatch:
            raise slot.blamed(mismatch) from None
        if given:
            raise _unknown(next(k for k in keywords if k not in values), self.by_name)
        return values

    def decode(self, data: object) -> dict[str, object]:
        return cast(dict[str, object], super().decode(data))

    @cached_property
    def plain_data(self) -> Callable[[Any], dict[str, Json] | None]:
        return plain_writer(self.slots, "values['{}']")

    def encode(self, value: object) -> dict[str, Json]:
        return self.plain_data(value) or cast(dict[str, Json], super().encode(value))

    def encode_for_trace(self, value: object) -> dict[str, Json]:
        return cast(dict[str, Json], super().encode_for_trace(value))

    def read(self, data: object, depth: int, reading: Reading) -> dict[str, object]:
        data = reading.opened(data, dict, depth)
        if not isinstance(data, dict):
            raise self.mismatch(data)
        known = self._visible if reading.model else self.by_name
        values = {}
        for name, item in data.items():
            if (slot := known.get(name)) is None:
                raise _unknown(name, known)
            try:
                values[slot.python] = slot.codec.read(item, depth + 1, reading)
            except Mismatch as mismatch:
                raise slot.blamed(mismatch) from None
        if len(values) != len(self.slots):
            for slot in self.slots:
                if slot.python not in values:
                    if slot.required:
                        raise _missing(slot).under(f".{slot.name}")
                    values[slot.python] = slot.default
        return values

    def write(self, value: Any, depth: int, writing: Writing) -> Json:
        return self.write_parts(value.__getitem__, depth, writing)

    def write_parts(
        self, part: Callable[[str], object], depth: int, writing: Writing
    ) -> Json:
        slots = self._visible if writing.reader == "model" else self.by_name
        writing.enter(len(slots), depth)
        data = {}
        for name, slot in slots.items():
            data[name] = slot.codec.write(part(slot.python), depth + 1, writing)
        return data

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        slots = self._visible if definitions.for_model else self.by_name
        properties: dict[str, Json] = {}
        for name, slot in slots.items():
            schema = slot.codec.schema(definitions)
            properties[name] = explained(schema, *filter(None, [slot.description]))
        return {
            "type": "object",
            "properties": properties,
            "required": [name for name, slot in slots.items() if slot.required],
            "additionalProperties": False,
        }

    def at(self, path: str) -> Slot:
        """The slot at a path such as `order.id`."""
        name, _, rest = path.partition(".")
        if (slot := self.by_name.get(name)) is None:
            raise _unknown(name, self.by_name)
        return slot.record.fields.at(rest) if rest else slot

    def replace(
        self, values: Mapping[str, object], changes: Mapping[str, object]
    ) -> dict[str, object]:
        """The values with others at some paths, each of them checked."""
        whole, within = split_paths(changes)
        changed = dict(values)
        for name in (*whole, *within):
            slot = self.at(name)
            try:
                if name in whole:
                    changed[slot.python] = slot.codec.check(whole.pop(name))
                else:
                    old = changed.get(slot.python, slot.default)
                    changed[slot.python] = slot.record.replace(old, within[name])
            except Mismatch as mismatch:
                raise mismatch.under(f".{name}") from None
        return changed

    def edit(
        self, values: Mapping[str, object], edits: Mapping[str, object]
    ) -> dict[str, object]:
        """`replace`, from JSON data."""
        changes = {}
        for path, data in edits.items():
            codec = self.at(path).codec
            try:
                changes[path] = codec.decode(data)
            except Mismatch as mismatch:
                raise mismatch.under(f".{path}") from None
        return self.replace(values, changes)


def _missing(slot: Slot) -> Mismatch:
    return Mismatch(f"expected {slot.codec.name}, but it is missing")


def _unknown(name: object, known: Collection[str]) -> Mismatch:
    shown = describe(name).removeprefix("the text ")
    names = ", ".join(known) or "none"
    return Mismatch(f"unknown field {shown} (the fields are: {names})")


def _put(name: str, record: object, value: object) -> None:
    object.__setattr__(record, name, value)


class RecordCodec(TaggableCodec):
    json_type = "object"
    # A record checked itself when it was made, and is frozen.
    quick = "type({0}) is {held_as}"

    def __init__(self, record: type) -> None:
        self.name = record.__name__
        self.held_as = record
        self._native: bool | None = None

    @cached_property
    def fields(self) -> Fields:
        """Resolved on first use, since a record may name itself or a later one."""
        annotations = annotations_of(self.held_as)
        slots = []
        for field in dataclasses.fields(self.held_as):
            stated = field.default is not dataclasses.MISSING
            default = field.default if stated else NO_DEFAULT
            slots.append(Slot(field.name, annotations[field.name], default=default))
        return Fields(slots, f"{self.name} as an object")

    def make(self, checked: Mapping[str, object]) -> object:
        """A record of fields that need no second check."""
        record: object = object.__new__(self.held_as)
        for name, put in self._setters:
            put(record, checked[name])
        return record

    @cached_property
    def _setters(self) -> list[tuple[str, Callable[[object, object], None]]]:
        names = (field.name for field in dataclasses.fields(self.held_as))
        if "__slots__" not in vars(self.held_as):  # the host's own dataclass
            return [(name, partial(_put, name)) for name in names]
        return [(name, getattr(self.held_as, name).__set__) for name in names]

    @cached_property
    def _plain_data(self) -> Callable[[Any], dict[str, Json] | None]:
        return plain_writer(self.fields.slots, "values.{}")

    def encode(self, value: object) -> Json:
        return self._plain_data(value) or super().encode(value)

    def replace(self, record: object, changes: Mapping[str, object]) -> object:
        if record is None:
            raise Mismatch("it is none, so it has no field to replace")
        values = {s.python: getattr(record, s.python) for s in self.fields.slots}
        return self.make(self.fields.replace(values, changes))

    def read(self, data: object, depth: int, reading: Reading) -> object:
        return self.make(self.fields.read(data, depth, reading))

    def write(self, value: Any, depth: int, writing: Writing) -> Json:
        return self.fields.write_parts(value.__getattribute__, depth, writing)

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return definitions.inline_or_refer(self)

    def definition(self, definitions: Definitions) -> dict[str, Json]:
        return self.fields.schema(definitions)

    def is_native(self, depth: int = 0) -> bool:
        if self._native is None:
            self._native = False  # a record that holds itself needs its depth checked
            self._native = depth < DEEPEST_TYPE and all(
                slot.name == slot.python
                and not slot.hidden
                and slot.codec.is_native(depth + 1)
                for slot in self.fields.slots
            )
        return self._native


def json_schema(codec: Codec) -> dict[str, Json]:
    """A closed schema, with `$defs` only for what cannot be written in place."""
    definitions = Definitions(for_model=False)
    return definitions.closed(codec.schema(definitions))
