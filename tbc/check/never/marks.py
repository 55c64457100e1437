"""Follows marks through one use of a value. A set of marks is a mask of bits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Final, TypeAlias, assert_never

from tbc.check import program as p
from tbc.check import types as t
from tbc.check.never.paths import (
    ITEM,
    Held,
    Keep,
    Key,
    Load,
    Move,
    Narrow,
    Path,
    Read,
    Store,
    is_hidden,
    keys_of,
    paths_to,
)

EVERY_MARK: Final = -1
Marked: TypeAlias = Sequence[tuple[Path, int]]


class Marks:
    """`sources` has the types and fields whose every value bears a mark."""

    def __init__(
        self, program: p.Program, sources: Iterable[tuple[p.OfType, int]] = ()
    ) -> None:
        self._program = program
        self._own: dict[t.Type, list[tuple[Path, int]]] = defaultdict(list)
        for source, mark in sources:
            paths = paths_to(program, source.type, source.path)
            if not source.path:
                # Field by field, so that hidden and replaced ones are told apart.
                paths = [(key,) for key in keys_of(program, source.type)] or paths
            self._own[source.type] += [(path, mark) for path in paths]
        self._held = self._spread(hidden=True)
        self._visible = self._spread(hidden=False)
        self._levels: dict[t.Type, Marked] = {}

    def own(self, of: t.Type) -> Marked:
        """The marks that come of making such a value out of unmarked parts."""
        if isinstance(of, t.Container):
            return [((ITEM, *path), mark) for path, mark in self.own(of.item)]
        return self._own.get(of, ())

    def held(self, by: t.Type) -> int:
        return self._held.get(t.innermost(by), 0)

    def in_any_type(self, *, hidden: bool) -> int:
        marks = 0
        for each in (self._held if hidden else self._visible).values():
            marks |= each
        return marks

    def after(self, move: Move, path: Path) -> Marked:
        """Where a mark at `path` is after `move`, and which marks get there."""
        if move is Read.SAME:
            return ((path, EVERY_MARK),)
        if move is Read.WHOLE:
            return (((), EVERY_MARK),)
        if move is Read.VISIBLE:
            if is_hidden(path):
                return ()
            if path and isinstance(last := path[-1], Held):
                return (((), self._visible.get(t.innermost(last.type), 0)),)
            return (((), EVERY_MARK),)
        if isinstance(move, Store):
            return ((move.path + path, EVERY_MARK),)
        if not path:
            if isinstance(move, Keep):
                return [((key,), EVERY_MARK) for key in move.keys]
            return (((), EVERY_MARK),)
        first = path[0]
        if isinstance(first, Held):
            return [
                (moved, marks & kept)
                for inner, marks in self._level(first.type)
                for moved, kept in self.after(move, inner)
            ]
        match move:
            case Read.OUTLINE:
                return ()
            case Load():
                return ((path[1:], EVERY_MARK),) if first.name == move.name else ()
            case Keep():
                return ((path, EVERY_MARK),) if first in move.keys else ()
            case Narrow():
                return ((path, EVERY_MARK),) if _is_in(first, move.member) else ()
            case _:
                assert_never(move)

    def at(self, place: Path, path: Path) -> int:
        """Which of the marks at `path` are in the part of the value at `place`."""
        found: Marked = [(path, EVERY_MARK)]
        for key in place:
            assert isinstance(key, Key)
            found = [
                (moved, marks & kept)
                for inner, marks in found
                for moved, kept in self.after(Load(key.name), inner)
            ]
        reached = 0
        for _, marks in found:
            reached |= marks
        return reached

    def _level(self, of: t.Type) -> Marked:
        """`Held(of)` spelled out, as paths that do not start with a `Held`."""
        if of not in self._levels:
            parts = {key: f.type for key, f in keys_of(self._program, of).items()}
            if isinstance(of, t.Container):
                parts = {ITEM: of.item}
            level = [*self._own.get(of, ())]
            for key, part in parts.items():
                if marks := self.held(part):
                    level.append(((key, Held(part)), marks))
            for member in self._program.members(of):
                level += self._level(member)
            self._levels[of] = level
        return self._levels[of]

    def _spread(self, *, hidden: bool) -> Mapping[t.Type, int]:
        """The marks at any depth of each type, through hidden fields too or not."""
        holders: dict[t.Type, list[t.Type]] = defaultdict(list)
        for ref, each in self._program.declarations.items() if self._own else ():
            if isinstance(each, p.Record):
                for field in each.fields:
                    if hidden or not field.hidden:
                        holders[t.innermost(field.type)].append(t.RecordType(ref))
            elif isinstance(each, p.Union):
                for member in each.members:
                    holders[t.innermost(member.type)].append(t.UnionType(ref))
        found: dict[t.Type, int] = {}
        pending = [
            (of, mark)
            for of, own in self._own.items()
            for path, mark in own
            if hidden or not is_hidden(path)
        ]
        while pending:
            of, mark = pending.pop()
            if mark & ~found.get(of, 0):
                found[of] = found.get(of, 0) | mark
                pending += [(holder, mark) for holder in holders[of]]
        return found


def _is_in(key: Key, member: t.Type) -> bool:
    if isinstance(member, t.RecordType):
        return key.record == member.ref
    return key.record is None  # an item, or a part of a File
