"""What a codec is: all that is known of one `.tb` type when a program runs.

It checks a Python value, reads and writes JSON data, and describes itself as JSON
Schema. `decode` and `encode` begin a walk, and `read` and `write` are its steps.
"""

from __future__ import annotations

from typing import Any, Literal

import msgspec

from ..provider import Json
from .json_syntax import MAX_DEPTH, TOO_DEEP, parse
from .mismatch import Mismatch, describe

# Values share their parts, so a small one can have a JSON form of any size.
MAX_CHARACTERS = 256_000_000
MAX_VALUES = 5_000_000
# An imported API's types form chains too long for Python's stack to follow.
DEEPEST_TYPE = 32
_CHARACTERS_PER_VALUE = MAX_CHARACTERS // MAX_VALUES


class Reading(msgspec.Struct, frozen=True):
    """Who wrote the data."""

    # Its double encoding is undone, and it knows of no hidden field.
    model: bool = False

    def opened(self, data: object, kind: type, depth: int) -> object:
        """The data of a container, parsed once more if a model sent it as text."""
        if depth > MAX_DEPTH:
            raise Mismatch(TOO_DEEP)
        if self.model and type(data) is str:
            try:
                inner = parse(data)
            except Mismatch:
                return data
            return inner if type(inner) is kind else data
        return data


STRICT, FROM_MODEL = Reading(), Reading(model=True)


class Writing:
    """Who will read the data, and how much more of it there may be."""

    __slots__ = ("files", "reader", "room")

    def __init__(self, reader: Literal["program", "model", "trace"]) -> None:
        self.reader = reader
        self.room = MAX_CHARACTERS
        self.files: list[object] = []  # those that a model is shown beside the data

    def enter(self, values: int, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise Mismatch(TOO_DEEP)
        self.room -= values * _CHARACTERS_PER_VALUE
        if self.room < 0:
            raise _too_large()

    def take(self, characters: int) -> None:
        self.room -= characters
        if self.room < 0:
            raise _too_large()


def _too_large() -> Mismatch:
    return Mismatch(
        f"this value is too large: its JSON form may hold {MAX_VALUES:,} values "
        f"or {MAX_CHARACTERS:,} characters"
    )


class Definitions:
    """The `$defs` of one schema, and the types being written out in place."""

    # Small models read inlined schemas best, but sharing must stop them from exploding.
    MOST_INLINED = 200

    def __init__(self, for_model: bool) -> None:
        self.for_model = for_model
        self._names: dict[Codec, str] = {}
        self._open: set[Codec] = set()
        self._inlined = 0

    def inline_or_refer(self, codec: Codec) -> dict[str, Json]:
        crowded = self._inlined > self.MOST_INLINED or len(self._open) > DEEPEST_TYPE
        if crowded or codec in self._open:
            # Numbered, because two modules may each declare a type of this name.
            stem = codec.name + "_" * codec.name[-1].isdigit()
            self._names.setdefault(codec, f"{stem}{len(self._names) + 1}")
        if codec in self._names:
            return {"$ref": f"#/$defs/{self._names[codec]}"}
        self._inlined += 1
        self._open.add(codec)
        schema = codec.definition(self)
        self._open.remove(codec)
        return schema

    def closed(self, schema: dict[str, Json]) -> dict[str, Json]:
        """The schema with all that it refers to."""
        shared: dict[str, Json] = {}
        while len(shared) < len(self._names):
            for codec, name in list(self._names.items())[len(shared) :]:
                shared[name] = codec.definition(self)
        return {**schema, "$defs": shared} if shared else schema


def explained(schema: dict[str, Json], *sentences: str) -> dict[str, Json]:
    """Add to a schema's description, ahead of what its type says there."""
    said = [*sentences, *filter(None, [schema.get("description")])]
    return {**schema, "description": " ".join(map(str, said))} if said else schema


class Codec:
    name: str  # as `.tb` spells the type
    json_type: str
    # The class of its values as generated code holds them, if they have just one.
    held_as: type | None = None
    # A Python condition on `{0}` and `{held_as}` which makes `check` unnecessary.
    quick = "False"
    # One under which a checked `{0}` is its own JSON form, and far within the limits.
    own_form: str | None = None
    # A type by which msgspec accepts only what `read` would, and makes the same of it.
    read_as: Any = None

    def check(self, value: object) -> object:
        """The value in the form that generated code holds it."""
        if type(value) is not self.held_as:
            raise self.mismatch(value)
        return value

    def decode(self, data: object) -> object:
        return self.read_all(data, STRICT)

    def encode(self, value: object) -> Json:
        """The JSON form of a checked value, or `InvalidValue` if it is past a limit."""
        return self.write_all(value, Writing("program"))

    def encode_for_trace(self, value: object) -> Json:
        return self.write_all(value, Writing("trace"))

    def read_all(self, data: object, reading: Reading) -> object:
        try:
            return self.read(data, 0, reading)
        except RecursionError:
            raise Mismatch(TOO_DEEP) from None

    def write_all(self, value: object, writing: Writing) -> Json:
        try:
            return self.write(value, 0, writing)
        except Mismatch as mismatch:
            raise mismatch.invalid() from None
        except RecursionError:
            raise Mismatch(TOO_DEEP).invalid() from None

    def read(self, data: object, depth: int, reading: Reading) -> object:
        return self.check(data)

    def write(self, value: object, depth: int, writing: Writing) -> Json:
        raise NotImplementedError

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return {"type": self.json_type}

    def definition(self, definitions: Definitions) -> dict[str, Json]:
        """The schema in full, for a type whose `schema` may be a reference."""
        return self.schema(definitions)

    @property
    def unconstrained(self) -> Codec:
        return self

    def accepts(self, other: Codec) -> bool:
        """Whether every value of the other type is one of this type, or widens."""
        return other.unconstrained is self

    def is_native(self, depth: int = 0) -> bool:
        """Whether msgspec, left to itself, writes these values right for any reader."""
        return False

    def mismatch(self, value: object) -> Mismatch:
        return Mismatch(f"expected {self.name}, got {describe(value)}")
