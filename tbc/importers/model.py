"""What an importer found: tools, and drafts of the declarations that they reach.

Types are the checker's. A draft holds what a `.tb` declaration cannot: how its values
are spelled on the wire.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from msgspec.structs import replace

from tbc.check.types import (
    JSON,
    Container,
    EnumType,
    OptionalOf,
    RecordType,
    Ref,
    Type,
    UnionType,
    innermost,
)

Raw: TypeAlias = dict[str, Any]


class Unsupported(Exception):
    """A part of a description that cannot be imported. The message says why."""


def present(type: Type) -> Type:
    return type.item if isinstance(type, OptionalOf) else type


def optional(type: Type) -> Type:
    return OptionalOf(present(type))


@dataclass
class Field:
    """`optional`: it may be left out on the wire, which is not the same as null.

    `rules` are those, in JSON Schema, that are left for the handler to check, and
    `constant` is the one value that the field can have. The roles are:

    value   an ordinary field
    rest    holds the keys that the object has besides its declared ones
    nulls   lists the fields to send as null
    whole   is all that its record stands for on the wire
    files   holds the files that came with an MCP result
    tag     stands only on the wire; in the module, its union's `by` takes its place
    """

    name: str
    wire: str
    type: Type = JSON
    optional: bool = False
    description: str = ""
    role: Literal["value", "rest", "nulls", "tag", "files", "whole"] = "value"
    nullable: bool = False
    constraints: list[str] = field(default_factory=list)
    rules: Raw = field(default_factory=dict)
    constant: str | None = None
    decimals_are_numbers: bool = False
    is_spare: bool = False  # read-only, and dropped unless an example sends it


@dataclass(eq=False, kw_only=True)
class Draft:
    """It asks for the name `wanted`, plus `suffix` if a twin without one asks too.

    `notes`, here and on a tool, say what the declaration could not express.
    """

    wanted: str
    suffix: str = ""
    type: Type = JSON
    description: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class Record(Draft):
    fields: list[Field] = field(default_factory=list)

    def constants(self) -> dict[str, str]:
        return {f.wire: f.constant for f in self.fields if f.constant is not None}


@dataclass(eq=False, kw_only=True)
class Enum(Draft):
    members: dict[str, str | int]


@dataclass(eq=False, kw_only=True)
class Union(Draft):
    """`unlisted` is the member for a reply that fits no other; `key` is its `by`."""

    members: list[Type] = field(default_factory=list)
    unlisted: Type | None = None
    key: str | None = None
    is_inline: bool = True


Declared = TypeVar("Declared", Record, Enum, Union)
_TYPE_OF: dict[type, Callable[[Ref], Type]] = {
    Record: RecordType,
    Enum: EnumType,
    Union: UnionType,
}


class Parameter(NamedTuple):
    """Where one field of a tool's arguments goes in an HTTP request."""

    field: str
    place: str
    name: str
    style: str = "form"
    parts: tuple[tuple[str, str], ...] = ()


class Credential(NamedTuple):
    """Where a secret goes: bearer, basic, header, query, cookie, body, environment."""

    secret: str
    place: str
    name: str = ""


class Operation(NamedTuple):
    method: str
    path: str
    parameters: tuple[Parameter, ...] = ()
    credentials: tuple[Credential, ...] = ()
    accept: str | None = None
    idempotency_header: str | None = None
    rivals: tuple[str, ...] = ()
    server: str | None = None


@dataclass
class Tool:
    """An MCP tool has no `operation`.

    `found_in` says where in a reply its result is, and `examples` are such replies.
    `sent_examples` are its arguments, as the server would get them.
    """

    name: str
    wire: str
    description: str
    arguments: Type | None
    gives: Type | None
    found_in: str
    credentials: list[Credential]
    read_only: bool
    idempotent: bool
    notes: list[str]
    operation: Operation | None = None
    examples: list[object] = field(default_factory=list)
    sent_examples: list[object] = field(default_factory=list)


@dataclass
class Api:
    """`address` is a URL, a command line, or None if the host has to supply one.

    Until `settle` has named them, the drafts' types are numbered.
    """

    kind: Literal["openapi", "mcp"]
    title: str
    address: str | list[str] | None
    described_address: str | None = None
    tools: list[Tool] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    remarks: list[tuple[str, str]] = field(default_factory=list)
    drafts: dict[Type, Record | Enum | Union] = field(default_factory=dict)

    def declare(self, draft: Declared) -> Declared:
        draft.type = _TYPE_OF[type(draft)](Ref("", str(len(self.drafts))))
        self.drafts[draft.type] = draft
        return draft

    def reached(
        self, roots: Iterable[Type | None] | None = None
    ) -> list[Record | Enum | Union]:
        """The drafts that `roots` or the tools reach, in the order they are met."""
        if roots is None:
            roots = (t for tool in self.tools for t in (tool.arguments, tool.gives))
        found: dict[Record | Enum | Union, None] = {}
        pending = [each for each in roots if each][::-1]
        while pending:
            draft = self.drafts.get(innermost(pending.pop()))
            if draft and draft not in found:
                found[draft] = None
                pending += reversed(held_by(draft))
        return list(found)

    def substitute(self, change: Callable[[Type], Type]) -> None:
        """Apply `change` to every type that is no container, wherever it stands."""
        for draft in self.reached():
            if isinstance(draft, Record):
                for each in draft.fields:
                    each.type = changed(each.type, change)
            elif isinstance(draft, Union):
                members = (changed(member, change) for member in draft.members)
                draft.members = list(dict.fromkeys(members))
                draft.unlisted = draft.unlisted and change(draft.unlisted)
        for tool in self.tools:
            tool.arguments = tool.arguments and change(tool.arguments)
            tool.gives = tool.gives and changed(tool.gives, change)

    def notes(self) -> Iterator[tuple[str, str]]:
        """Each note, after the name of what it is about."""
        yield from self.remarks
        yield from ((tool.name, note) for tool in self.tools for note in tool.notes)
        yield from ((str(d.type), note) for d in self.reached() for note in d.notes)


def held_by(draft: Record | Enum | Union) -> list[Type]:
    if isinstance(draft, Record):
        return [each.type for each in draft.fields if each.role != "tag"]
    return draft.members if isinstance(draft, Union) else []


def changed(type: Type, change: Callable[[Type], Type]) -> Type:
    if isinstance(type, Container):
        return replace(type, item=changed(type.item, change))
    return change(type)
