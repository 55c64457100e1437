"""How each type of the module is spelled on the wire, as `shapes.json` has it.

A type is written as in `.tb`, such as "List of Order".
"""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec


class Field(msgspec.Struct):
    """An `optional` field that is none is left out; any other is sent as null.

    `rules` are those, in JSON Schema, that its type does not enforce. The roles are:

    rest    holds the keys that the object has besides its declared ones
    nulls   lists the fields to send as null
    tag     stands only on the wire, and is always its `constant`
    whole   is all that its record stands for on the wire
    files   holds the files that came with an MCP result
    """

    name: str
    wire: str
    type: str
    optional: bool = False
    role: Literal["value", "rest", "nulls", "tag", "files", "whole"] = "value"
    constant: str | None = None
    rules: dict[str, Any] = {}
    decimals_are_numbers: bool = False


class Record(msgspec.Struct, tag=True, tag_field="is"):
    fields: list[Field]

    def declared(self) -> set[str]:
        return {each.wire for each in self.fields if each.role in ("value", "tag")}


class Enum(msgspec.Struct, tag=True, tag_field="is"):
    """`members` maps each one's JSON form to the server's."""

    members: dict[str, str | int]


class Union(msgspec.Struct, tag=True, tag_field="is"):
    """With a `key`, the JSON form of a record has the one of `tags` that names it."""

    members: list[str]
    key: str | None = None
    tags: dict[str, str] = {}
    unlisted: str | None = None


Shape: TypeAlias = Record | Enum | Union


@cache
def shapes() -> dict[str, Shape]:
    text = Path(__file__).with_name("shapes.json").read_bytes()
    return msgspec.json.decode(text, type=dict[str, Shape])


def kind_of(data: object) -> str:
    """Which of JSON's kinds of value it is."""
    match data:
        case None:
            return "null"
        case bool():
            return "boolean"
        case str():
            return "string"
        case list() | tuple():
            return "array"
        case dict():
            return "object"
    return "number"


def kind_for(type: str) -> str:
    """The kind that values of a union's member have, in the language's JSON form."""
    head = type.partition(" ")[0]
    if isinstance(shapes().get(type), Record) or head in ("Map", "File"):
        return "object"
    kinds = {"Int": "number", "Float": "number", "Boolean": "boolean", "List": "array"}
    return kinds.get(head, "string")


# A Decimal that the server takes as a number keeps its digits.
_encode = msgspec.json.Encoder(decimal_format="number").encode


def json_text(data: object) -> str:
    return _encode(data).decode()
