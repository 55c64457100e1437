"""Reads what a model wrote for a call. Wrapping is repaired here, never content."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict

from ..declared.declarations import Arguments
from ..values import Fields, Mismatch, codec_for, decode_reply, parse

MAX_ARGUMENT_CHARACTERS = 4_000_000
_FENCE = re.compile(r"```[A-Za-z]*\s(.*?)(?:```)?", re.DOTALL)
# For these, whatever msgspec accepts is what our own reading would make of it.
_PLAIN = {codec_for(kind): kind for kind in (str, int, bool)}


def written_data(text: str) -> object:
    if len(text) > MAX_ARGUMENT_CHARACTERS:
        raise Mismatch(f"longer than {MAX_ARGUMENT_CHARACTERS} characters")
    try:
        return parse(text)
    except Mismatch:
        if fenced := _FENCE.fullmatch(text.strip()):
            return parse(fenced[1])
        raise


class ArgumentReader:
    def __init__(self, parameters: Fields) -> None:
        self._parameters = parameters
        self._read_plainly: Callable[[str], Any] | None = None
        slots = parameters.slots
        if all(
            s.codec in _PLAIN and s.name == s.python and not s.hidden for s in slots
        ):
            fields = [(slot.name, _PLAIN[slot.codec]) for slot in slots]
            if not any(name.startswith("_") for name, _ in fields):
                plain = msgspec.defstruct("Plain", fields, forbid_unknown_fields=True)
                self._read_plainly = msgspec.json.Decoder(plain).decode

    def read(self, text: str, pinned: Mapping[str, object] | None = None) -> Arguments:
        if self._read_plainly and not pinned and len(text) <= MAX_ARGUMENT_CHARACTERS:
            try:
                return asdict(self._read_plainly(text))
            except (ValueError, RecursionError):
                pass  # the slow way repairs it, or says what is wrong
        data = written_data(text) if text else {}
        return decode_reply(self._parameters, data, pinned)
