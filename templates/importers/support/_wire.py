"""Between the language's JSON form and a server's: names, maps and JSON text.

A shape says how the two differ. It is None where they do not, or the name of a record
or an enum in the table of shapes. Checking types is left to `from_json`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import msgspec

from runtime_support import BusinessError


class ServerError(Exception):
    """The server failed, or could not be reached. No other argument would help."""


@dataclass(frozen=True)
class JsonText:
    """Any JSON value there; Text that holds it here."""


@dataclass(frozen=True)
class Items:
    item: Shape


@dataclass(frozen=True)
class Entries:
    """An object there; here a list of the record `entry`, of a `key` and a `value`."""

    entry: str


Shape: TypeAlias = str | JsonText | Items | Entries | None


class Field(NamedTuple):
    """An `optional` field that is absent is left out; any other is sent as null."""

    name: str
    wire: str
    shape: Shape = None
    optional: bool = False


class Shapes(dict[str, list[Field] | dict[str, str | int]]):
    def record(self, name: str, *fields: Field) -> None:
        self[name] = list(fields)

    def enum(self, name: str, members: dict[str, str | int]) -> None:
        self[name] = members


def to_wire(data: object, shape: Shape, shapes: Shapes, path: str) -> object:
    """A checked value's JSON form, as the server wants it."""
    match shapes[shape] if isinstance(shape, str) else shape, data:
        case list(fields), dict(record):
            return {
                wire: to_wire(record[name], inner, shapes, f"{path}.{name}")
                for name, wire, inner, optional in fields
                if not (optional and record[name] is None)
            }
        case dict(members), str(member):
            return members[member]
        case Items(inner), list(items):
            return [to_wire(item, inner, shapes, f"{path}[]") for item in items]
        case Entries(entry), list(entries):
            pairs = (to_wire(each, entry, shapes, f"{path}[]") for each in entries)
            sent = {p["key"]: p["value"] for p in pairs if isinstance(p, dict)}
            if len(sent) < len(entries):
                raise BusinessError(f"{path} has the same key twice")
            return sent
        case JsonText(), str(text):
            try:
                return msgspec.json.decode(text)
            except (ValueError, RecursionError) as error:
                raise BusinessError(f"{path} must hold JSON text: {error}") from None
    return data


def from_wire(data: object, shape: Shape, shapes: Shapes, path: str) -> object:
    """A server's data in the language's JSON form, without its undeclared fields."""
    match shapes[shape] if isinstance(shape, str) else shape, data:
        case list(fields), dict(record):
            return {
                name: from_wire(record[wire], inner, shapes, f"{path}.{name}")
                for name, wire, inner, optional in fields
                if wire in record and not (optional and record[wire] is None)
            }
        case dict(members), value if value is not None:
            for member, wire in members.items():
                if wire == value and not isinstance(value, bool):
                    return member
            raise ServerError(f"{path}: {shape} has no member for {value!r:.80}")
        case Items(inner), list(items):
            return [from_wire(item, inner, shapes, f"{path}[]") for item in items]
        case Entries(entry), dict(entries):
            return [
                from_wire({"key": key, "value": value}, entry, shapes, f"{path}[]")
                for key, value in entries.items()
            ]
        case JsonText(), _:
            return json_text(data)
    return data


def json_text(data: object) -> str:
    return msgspec.json.encode(data).decode()
