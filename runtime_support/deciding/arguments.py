"""Reads what a model wrote for a call. Wrapping is repaired here, never content."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import msgspec
from msgspec.json import Decoder
from msgspec.structs import asdict

from ..declared.declarations import Arguments
from ..values import (
    Fields,
    Mismatch,
    RecordCodec,
    decode_reply,
    parse,
)

MAX_ARGUMENT_CHARACTERS = 4_000_000
_FENCE = r"(?s)```[A-Za-z]*\s(.*?)(?:```)?"


def written_data(text: str) -> object:
    if len(text) > MAX_ARGUMENT_CHARACTERS:
        raise Mismatch(f"longer than {MAX_ARGUMENT_CHARACTERS} characters")
    try:
        return parse(text)
    except Mismatch:
        if fenced := re.fullmatch(_FENCE, text.strip()):
            return parse(fenced[1])
        raise


def _plain_shape(fields: Fields, with_records: bool) -> type | None:
    """A type by which msgspec reads these fields in one step, if they are so simple."""
    shape: list[Any] = []
    for slot in fields.slots:
        kind = (codec := slot.codec).read_as
        if with_records and type(codec) is RecordCodec and slot.required:
            kind = _plain_shape(codec.fields, with_records=False)
        if not kind or slot.hidden or slot.name != slot.python or slot.name[0] == "_":
            return None
        default = () if slot.required else (slot.default,)
        shape.append((slot.name, kind, *default))
    return msgspec.defstruct(
        "Plain", shape, kw_only=True, forbid_unknown_fields=True, gc=False
    )


class ArgumentReader:
    def __init__(self, parameters: Fields, pinned: Collection[str] = ()) -> None:
        self.parameters = parameters
        chosen = [slot for slot in parameters.slots if slot.name not in pinned]
        self._chosen = Fields(chosen, parameters.name)
        self._pinned = [slot for slot in parameters.slots if slot.name in pinned]
        self._pins_fields = any("." in path for path in pinned)
        shape = (
            None if self._pins_fields else _plain_shape(self._chosen, with_records=True)
        )
        self._plain: Decoder[Any] | None = Decoder(shape) if shape else None
        self._records = [
            (slot.name, slot.codec)
            for slot in chosen
            if isinstance(slot.codec, RecordCodec)
        ]

    def read(self, text: str, pinned: Mapping[str, object] | None = None) -> Arguments:
        arguments = None
        if self._plain and len(text) <= MAX_ARGUMENT_CHARACTERS:
            try:
                arguments = asdict(self._plain.decode(text))
            except (ValueError, RecursionError):
                pass  # the slow way repairs it, or says what is wrong
            else:
                if self._records:
                    for name, codec in self._records:
                        arguments[name] = codec.make(asdict(arguments[name]))
        if arguments is None:
            data = written_data(text) if text else {}
            if self._pins_fields:
                return decode_reply(self.parameters, data, pinned)
            arguments = decode_reply(self._chosen, data)
        if pinned:
            for slot in self._pinned:
                arguments[slot.python] = slot.codec.check(pinned[slot.name])
        return arguments
