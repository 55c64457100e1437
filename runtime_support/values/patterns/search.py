"""Backtracks as `re` does, but counts its steps and tries no state twice."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..mismatch import Mismatch
from .nodes import CHARACTERS, Nodes, Parsed, combine_flags, parser

_STEPS_PER_CHARACTER = 64
_MOST_STEPS = 1_000_000


def search(pattern: Parsed, text: str) -> bool:
    whole = _Rest(pattern.nodes, pattern.compiled.flags)
    ends = _Search(pattern, text).ends(whole, 0, frozenset())
    return any(at == len(text) for at, _ in ends)


class _Rest(NamedTuple):
    """What is left to match: `nodes` from `place` on, and `then` what follows."""

    nodes: Nodes
    flags: int
    then: "_Rest | None" = None
    place: int = 0
    passes: int = 0  # of the repeat at `place`
    group: tuple[int, int] | None = None  # the one that `nodes` are, and its start
    began: int = -1  # where the repeat's last optional pass did, if groups are read


Groups = frozenset[tuple[int, tuple[int, int]]]  # the span of each, by number
State = tuple[_Rest | None, int, Groups]


class _Search:
    def __init__(self, pattern: Parsed, text: str) -> None:
        self._pattern = pattern
        self._text = text
        self._steps = min(_STEPS_PER_CHARACTER * (len(text) + 64), _MOST_STEPS)

    def _step(self, count: int) -> None:
        self._steps -= count
        if self._steps < 0:
            raise Mismatch(
                f"expected a text that matches {self._pattern.source}, got one of "
                f"{len(self._text):,} characters that takes too long to check"
            )

    def ends(
        self, rest: _Rest, at: int, groups: Groups
    ) -> Iterator[tuple[int, Groups]]:
        """Where a match can end, in the order that `re` prefers."""
        first: State = (rest, at, groups)
        choices, seen = [iter([first])], set()
        while choices:
            if (state := next(choices[-1], None)) is None:
                choices.pop()
                continue
            self._step(1)
            if state not in seen:
                seen.add(state)
                left, at, groups = state
                if left is None:
                    yield at, groups
                else:
                    choices.append(self._next(left, at, groups))

    def _first(self, rest: _Rest, at: int, groups: Groups) -> tuple[int, Groups] | None:
        return next(self.ends(rest, at, groups), None) if at >= 0 else None

    def _next(self, rest: _Rest, at: int, groups: Groups) -> Iterator[State]:
        nodes, flags, then, place, _, group, _ = rest
        if place == len(nodes):
            if group:
                spans = dict(groups) | {group[0]: (group[1], at)}
                groups = frozenset(spans.items())
            yield then, at, groups
            return
        operator, argument = node = nodes[place]
        after = _Rest(nodes, flags, then, place + 1, 0, group)
        match operator.name:
            case "BRANCH":
                for branch in argument[1]:
                    yield _Rest(branch, flags, after), at, groups
            case "SUBPATTERN":
                number, added, removed, body = argument
                flags = combine_flags(flags, added, removed)
                # Unless groups are read, states that differ only in them are the same.
                opened = (number, at) if number and self._pattern.reads_groups else None
                yield _Rest(body, flags, after, group=opened), at, groups
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                yield from self._repeat(rest, after, at, groups)
            case "ATOMIC_GROUP":
                if end := self._first(_Rest(argument, flags), at, groups):
                    yield after, *end
            case "ASSERT" | "ASSERT_NOT":
                direction, body = argument
                start = at - body.getwidth()[0] if direction < 0 else at
                end = self._first(_Rest(body, flags), start, groups)
                if bool(end) == (operator.name == "ASSERT"):
                    yield after, at, end[1] if end else groups
            case "GROUPREF":
                if span := dict(groups).get(argument):
                    wanted = self._text[slice(*span)]
                    self._step(len(wanted) // 64)
                    found = self._text[at : at + len(wanted)]
                    if found == wanted or (
                        flags & re.I and found.lower() == wanted.lower()
                    ):
                        yield after, at + len(wanted), groups
            case "GROUPREF_EXISTS":
                number, present, absent = argument
                chosen = present if number in dict(groups) else absent
                yield _Rest(chosen or (), flags, after), at, groups
            case _:
                if matched := self._pattern.alone(node, flags).match(self._text, at):
                    yield after, matched.end(), groups

    def _repeat(
        self, rest: _Rest, after: _Rest, at: int, groups: Groups
    ) -> Iterator[State]:
        operator, (least, most, body) = node = rest.nodes[rest.place]
        lazy = operator.name == "MIN_REPEAT"
        possessive = operator.name == "POSSESSIVE_REPEAT"
        if len(body) == 1 and body[0][0].name in CHARACTERS:
            run = self._pattern.alone(node, rest.flags).match(self._text, at)
            self._step((run.end() - at if run else least) // 64)
            ends = range(at + least, run.end() + 1 if run else 0)
            for end in ends if lazy else ends[-1:] if possessive else reversed(ends):
                yield after, end, groups
        elif possessive:
            passes = 0
            while passes < most:
                if not (found := self._first(_Rest(body, rest.flags), at, groups)):
                    break
                passes = max(passes + 1, least if found[0] == at else 0)
                start, (at, groups) = at, found
                if start == at:
                    break
            if passes >= least:
                yield after, at, groups
        else:
            # With no upper bound, passes beyond the least are all one state.
            passes = rest.passes + (rest.passes < least or most != parser.MAXREPEAT)
            may_end = rest.passes >= least
            began = at if may_end and self._pattern.reads_groups else -1
            again = _Rest(body, rest.flags, rest._replace(passes=passes, began=began))
            was_empty = rest.began == at
            may_repeat = rest.passes < most and not was_empty
            options = [again] * may_repeat + [after] * may_end
            for option in reversed(options) if lazy else options:
                yield option, at, groups
