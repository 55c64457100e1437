"""What an importer found: types and tools, under both their `.tb` and wire names."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from tbc.check.types import Scalar


class Unsupported(Exception):
    """A part of a description that cannot be imported. The message says why."""


@dataclass(frozen=True)
class JsonText:
    """A value that the language has no type for, carried as Text that holds JSON."""


@dataclass(frozen=True)
class ListOf:
    item: Type


@dataclass(frozen=True)
class OptionalOf:
    item: Type


@dataclass(frozen=True)
class MapOf:
    """An object with arbitrary keys, as a list of records of `key` and `value`."""

    entry: Record


@dataclass
class Field:
    """`optional`: it may be left out on the wire, which is not the same as null."""

    name: str
    wire: str
    type: Type
    optional: bool = False
    constraints: list[str] = field(default_factory=list)
    description: str = ""
    nullable: bool = False


@dataclass(eq=False)
class Record:
    """`notes`, here and on a tool, say what the declaration could not express.

    `schema_name` is the name that it asked for, which another may have had first.
    """

    name: str
    schema_name: str
    description: str = ""
    fields: list[Field] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Enum:
    name: str
    members: dict[str, str | int]


Type: TypeAlias = Scalar | JsonText | ListOf | OptionalOf | MapOf | Record | Enum


def present(type: Type) -> Type:
    return type.item if isinstance(type, OptionalOf) else type


class Parameter(NamedTuple):
    """Where one field of a tool's arguments goes in an HTTP request."""

    field: str
    place: str
    name: str
    style: str = "form"
    deep: tuple[str, ...] = ()


class Credential(NamedTuple):
    """Where a secret goes: bearer, basic, header, query, cookie or environment."""

    secret: str
    place: str
    name: str = ""


@dataclass(frozen=True)
class HttpCall:
    method: str
    path: str
    parameters: list[Parameter]
    accept: str | None
    idempotency_header: str | None
    rivals: tuple[str, ...]


@dataclass(frozen=True)
class McpCall:
    """`reply` is where the result is: in text, structured, or structured and boxed."""

    reply: Literal["text", "structured", "boxed"]


@dataclass
class Tool:
    name: str
    wire: str
    description: str
    arguments: Record | None
    gives: Type | None
    call: HttpCall | McpCall
    credentials: list[Credential]
    read_only: bool
    idempotent: bool
    notes: list[str]


@dataclass
class Api:
    """`address` is a URL, a command line, or None if the host has to supply one."""

    kind: Literal["openapi", "mcp"]
    title: str
    address: str | list[str] | None
    tools: list[Tool] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)

    def types(self) -> list[Record | Enum]:
        """The declared types that the tools reach, in the order they are met."""
        found: dict[Record | Enum, None] = {}
        pending = [t for tool in self.tools for t in (tool.arguments, tool.gives)][::-1]
        while pending:
            match pending.pop():
                case ListOf(item) | OptionalOf(item) | MapOf(item):
                    pending.append(item)
                case Enum() as enum:
                    found[enum] = None
                case Record() as record if record not in found:
                    found[record] = None
                    pending += [each.type for each in reversed(record.fields)]
        return list(found)

    def records(self) -> list[Record]:
        return [each for each in self.types() if isinstance(each, Record)]

    def notes(self) -> Iterator[tuple[str, str]]:
        """Each note, after the name of the declaration that it is about."""
        noted: list[Tool | Record] = [*self.tools, *self.records()]
        return ((each.name, note) for each in noted for note in each.notes)
