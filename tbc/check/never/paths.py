"""Where in a value something sits, and where it sits after the value is used.

A path leads down through fields and items. All that lies below its end is marked, so
the empty path marks a whole value, even a List's size or an Optional's presence.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Final, TypeAlias

from msgspec import Struct

from tbc.check import program as p
from tbc.check import types as t


class Key(Struct, frozen=True, cache_hash=True):
    """A field of `record`, or with none, a part that the source does not name."""

    name: str
    record: t.Ref | None = None
    hidden: bool = False


class Held(Struct, frozen=True, cache_hash=True):
    """Ends a path, and stands for each place where `type` holds a source by nature.

    It is spelled out one level at a time, since a type may nest without end.
    """

    type: t.Type


Path: TypeAlias = tuple[Key | Held, ...]

ITEM: Final = Key("[]")  # of a List, a Map or an Optional


class Read(Enum):
    SAME = auto()  # The value is passed on as it is.
    WHOLE = auto()  # Something is computed from all of it.
    VISIBLE = auto()  # Likewise, without its hidden fields.
    OUTLINE = auto()  # Likewise, from just its size, keys, presence or union member.


class Load(Struct, frozen=True):
    """One field or item is taken out."""

    name: str


class Store(Struct, frozen=True):
    """The value becomes a part of another."""

    path: Path


class Keep(Struct, frozen=True):
    """Only these fields are passed on."""

    keys: tuple[Key, ...]


class Narrow(Struct, frozen=True):
    """A union's value is known to be this member."""

    member: t.Type


Move: TypeAlias = Read | Load | Store | Keep | Narrow

TAKE_ITEM: Final = Load(ITEM.name)
PUT_ITEM: Final = Store((ITEM,))


def keys_of(program: p.Program, record: t.Type) -> dict[Key, p.Field]:
    """A record's fields. Any other type has none."""
    if not isinstance(record, t.RecordType):
        return {}
    return {Key(f.name, record.ref, f.hidden): f for f in program.fields(record)}


def nested_types(program: p.Program, of: t.Type) -> list[t.Type]:
    """A type, and what its containers and unions hold. Records are not opened."""
    found = [of]
    for each in found:
        held = [each.item] if isinstance(each, t.Container) else program.members(each)
        found += [inner for inner in held if inner not in found]
    return found


def paths_to(program: p.Program, within: t.Type, names: Sequence[str]) -> list[Path]:
    """Where `a.b` is in a type: in each member of a union, and inside containers."""
    if not names:
        return [()]
    if within is t.FILE:
        return [(Key(names[0]),)] if names[0] in t.FILE_FIELDS else []
    if isinstance(within, t.Container):
        return [(ITEM, *path) for path in paths_to(program, within.item, names)]
    if members := program.members(within):
        if any(within in nested_types(program, each) for each in members):
            return [()]  # The field may be at any depth, so all of the value counts.
        return [path for each in members for path in paths_to(program, each, names)]
    return [
        (key, *path)
        for key, field in keys_of(program, within).items()
        if key.name == names[0]
        for path in paths_to(program, field.type, names[1:])
    ]


def types_within(program: p.Program, types: Iterable[t.Type]) -> set[t.Type]:
    """All that they hold at any depth, in records too, without the containers."""
    pending, seen = [*types], set[t.Type]()
    while pending:
        if (inner := t.innermost(pending.pop())) not in seen:
            seen.add(inner)
            pending += [field.type for field in keys_of(program, inner).values()]
            pending += program.members(inner)
    return seen


def holds_hidden(program: p.Program, of: t.Type) -> bool:
    """Whether a type has a hidden field, at any depth."""
    held = types_within(program, [of])
    return any(key.hidden for each in held for key in keys_of(program, each))


def is_hidden(path: Path) -> bool:
    return any(isinstance(key, Key) and key.hidden for key in path)
