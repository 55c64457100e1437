"""Unions: how a value's member is told in Python and in JSON."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec

from ..provider import Json
from .codec import Codec, Definitions, Reading, Writing
from .decimals import DECIMAL
from .json_syntax import TOO_DEEP
from .mismatch import Mismatch, describe

_JSON_TYPES: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    tuple: "array",
    dict: "object",
}


class Tags:
    """Goes in `Annotated`: the key that names a record member, and each one's name."""

    def __init__(
        self, names: Mapping[type, str] | None = None, *, key: str | None = None
    ) -> None:
        self.names = names or {}
        self.key = key


class Later(msgspec.Struct, frozen=True):
    """In `Annotated`, after the name of a union that its module has yet to make."""

    module: str


class TaggableCodec(Codec):
    """What a union needs of a record's codec."""

    held_as: type


class UnionCodec(Codec):
    def __init__(self, members: Sequence[Codec], tags: Tags) -> None:
        self.name = " or ".join(member.name for member in members)
        self.members = members
        self._by_class = {member.held_as: member for member in members}
        records = [each for each in members if isinstance(each, TaggableCodec)]
        self._key = tags.key or "_type"
        tagged = records if len(records) > 1 or tags.key else []
        self._tags: dict[Codec, str] = {
            each: tags.names.get(each.held_as, each.name) for each in tagged
        }
        self._by_tag = {tag: member for member, tag in self._tags.items()}
        self._by_json_type = {
            each.json_type.replace("integer", "number"): each for each in members
        }
        if DECIMAL in members:
            self._by_json_type.setdefault("number", DECIMAL)

    def check(self, value: object) -> object:
        return self._member_for(value).check(value)

    def _member_for(self, value: object) -> Codec:
        for kind in type(value).__mro__:
            if member := self._by_class.get(kind):
                return member
        # What a member converts: an Int for a Float, a list for a tuple.
        if (member := self._by_json_type.get(_json_type(value))) is None:
            raise self.mismatch(value)
        return member

    def read(self, data: object, depth: int, reading: Reading) -> object:
        if "string" not in self._by_json_type:
            data = reading.opened(reading.opened(data, dict, depth), list, depth)
        if isinstance(data, dict) and self._tags:
            fields = {key: data[key] for key in data if key != self._key}
            return self._tagged_member(data).read(fields, depth, reading)
        if (member := self._by_json_type.get(_json_type(data))) is None:
            raise self.mismatch(data)
        return member.read(data, depth, reading)

    def _tagged_member(self, data: Mapping[str, object]) -> Codec:
        tag = data.get(self._key)
        if isinstance(tag, str) and tag in self._by_tag:
            return self._by_tag[tag]
        got = f"got {describe(tag)}" if self._key in data else "but it is missing"
        problem = f"expected one of {', '.join(self._by_tag)}, {got}"
        raise Mismatch(problem).under(f".{self._key}")

    def write(self, value: Any, depth: int, writing: Writing) -> Json:
        member = self._member_for(value)
        data = member.write(value, depth, writing)
        if isinstance(data, dict) and member in self._tags:
            return {self._key: self._tags[member], **data}
        return data

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return {"anyOf": [self._member_schema(m, definitions) for m in self.members]}

    def _member_schema(self, member: Codec, definitions: Definitions) -> Json:
        if member not in self._tags:
            return member.schema(definitions)
        return definitions.inline_or_refer(self._tagged[member])

    @cached_property
    def _tagged(self) -> dict[Codec, Codec]:
        return {m: _TaggedSchema(m, self._key, tag) for m, tag in self._tags.items()}

    def accepts(self, other: Codec) -> bool:
        other = other.unconstrained
        if other is self:
            return True
        wanted = other.members if isinstance(other, UnionCodec) else [other]
        return all(any(m.accepts(each) for m in self.members) for each in wanted)


def _json_type(value: object) -> str:
    for kind in type(value).__mro__:
        if kind in _JSON_TYPES:
            return _JSON_TYPES[kind]
    return "object" if isinstance(value, Mapping) else ""


class _TaggedSchema(Codec):
    """A record's schema is closed, so with a tag it is a definition of its own."""

    def __init__(self, record: Codec, key: str, tag: str) -> None:
        self.name = record.name
        self._record, self._key, self._tag = record, key, tag

    def definition(self, definitions: Definitions) -> dict[str, Json]:
        schema: dict[str, Any] = self._record.definition(definitions)
        # First, so that a model names the member before it writes the fields.
        tag = {self._key: {"type": "string", "enum": [self._tag]}}
        schema["properties"] = tag | schema["properties"]
        schema["required"] = [self._key, *schema["required"]]
        return schema


class LaterCodec(Codec):
    """A union inside one of its own Lists or Maps."""

    def __init__(self, name: str, resolve: Callable[[], Codec]) -> None:
        self.name = name
        self._resolve = resolve

    @cached_property
    def unconstrained(self) -> Codec:
        return self._resolve()

    def check(self, value: object) -> object:
        try:
            return self.unconstrained.check(value)
        except RecursionError:
            raise Mismatch(TOO_DEEP) from None

    def read(self, data: object, depth: int, reading: Reading) -> object:
        return self.unconstrained.read(data, depth, reading)

    def write(self, value: Any, depth: int, writing: Writing) -> Json:
        return self.unconstrained.write(value, depth, writing)

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return definitions.inline_or_refer(self)

    def definition(self, definitions: Definitions) -> dict[str, Json]:
        return self.unconstrained.schema(definitions)
