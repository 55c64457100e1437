"""`pattern`: Python's `re`, in a time that no text can make explode.

`re` backtracks, so `(a+)+b` takes years over forty letters. It gets a text only if
the number of ways to try it is small, going by its length or else by its characters.
Otherwise `_Search` backtracks in the same order, counting its steps and never trying a
state twice, and `re` still decides what each character and anchor matches.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from importlib import import_module
from math import inf, pow, prod
from typing import Any, NamedTuple

from .mismatch import Mismatch

# `re` has no public parser, and one of ours could read a pattern differently.
_parser, _compiler = import_module("re._parser"), import_module("re._compiler")

_TRIES_PER_CHARACTER = 64
_MOST_CHOICES = 1000
_STEPS_PER_CHARACTER = 64
_MOST_STEPS = 1_000_000
_CHARACTERS = {"LITERAL", "NOT_LITERAL", "ANY", "IN"}

Node = tuple[Any, Any]  # the parser's operator and its argument
Nodes = Any


def _ways(nodes: Nodes, length: int) -> float:
    """An upper bound on the paths that backtracking tries in a text so long."""
    return prod(_ways_of(node, length) for node in nodes)


def _ways_of(node: Node, length: int) -> float:
    operator, argument = node
    match operator.name:
        case "BRANCH":
            return sum(_ways(branch, length) for branch in argument[1])
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, body = argument
            most = min(most, max(least, length))
            try:
                return float((most - least + 1) * pow(_ways(body, length), most))
            except OverflowError:
                return inf
        case "SUBPATTERN" | "ASSERT" | "ASSERT_NOT":
            return _ways(argument[-1], length)
        case "ATOMIC_GROUP":
            return _ways(argument, length)
        case "GROUPREF_EXISTS":
            return _ways(argument[1], length) + _ways(argument[2] or (), length)
        case "GROUPREF":  # it compares as much as the group holds
            return 1 + length / 64
    return 1.0


# The one-character nodes that may come next, with their flags, once for each way to
# reach them. None is the pattern's end.
Choices = list[tuple[Node, int] | None]


class _Intricate(Exception):
    """The next character does not tell what matching this pattern costs."""


def _choices(nodes: Nodes, flags: int, then: Choices, met: list[Choices]) -> Choices:
    """Those at the start of `nodes`. `met` gains those after each of its characters."""
    for node in reversed(nodes):
        operator, argument = node
        match operator.name:
            case "BRANCH":
                then = [c for b in argument[1] for c in _choices(b, flags, then, met)]
            case "SUBPATTERN":
                inner = _compiler._combine_flags(flags, *argument[1:3])
                then = _choices(argument[3], inner, then, met)
            case "MAX_REPEAT" | "MIN_REPEAT" if argument[2].getwidth()[0]:
                least, most, body = argument
                first = _choices(body, flags, then, met)
                if most > 1:  # another pass may follow
                    _choices(body, flags, first + then, met)
                then = first if least else first + then
            case name if name in _CHARACTERS:
                met.append(then)
                then = [(node, flags)]
            case name if name != "AT":
                raise _Intricate
        if len(then) + len(met) > _MOST_CHOICES:
            raise _Intricate
    return then


class Pattern:
    def __init__(self, source: str) -> None:
        self.source = source
        self._compiled = re.compile(source)
        self._nodes = _parser.parse(source)
        # Otherwise states that differ only in their groups are the same.
        self.reads_groups = "GROUPREF" in repr(self._nodes)
        self._is_quick = cache(self._is_quick_below)
        self._forks = lru_cache(1024)(self._forks_at)
        self._alone: dict[tuple[int, int], re.Pattern[str]] = {}

    def matches(self, text: str) -> bool:
        if self._is_quick(len(text).bit_length()) or self._seldom_forks(text):
            return self._compiled.fullmatch(text) is not None
        whole = _Rest(self._nodes, self._compiled.flags)
        search = _Search(self, text)
        return any(at == len(text) for at, _ in search.ends(whole, 0, frozenset()))

    def _is_quick_below(self, bits: int) -> bool:
        length = 1 << bits
        return _ways(self._nodes, length) <= _TRIES_PER_CHARACTER * (length + 16)

    @cached_property
    def _all_choices(self) -> list[Choices]:
        met: list[Choices] = []
        try:
            return [_choices(self._nodes, self._compiled.flags, [None], met), *met]
        except _Intricate:
            return []

    def _forks_at(self, character: str) -> int:
        """Into how many paths one can split by reading this character."""
        return max(
            sum(bool(each and self.alone(*each).match(character)) for each in choices)
            for choices in self._all_choices
        )

    def _seldom_forks(self, text: str) -> bool:
        """In `[a-z]+(-[a-z]+)*` each character shows the way, however long the text."""
        if not self._all_choices:
            return False
        paths = 1
        for character in set(text):
            if (forks := self._forks(character)) > 1:
                paths *= forks ** min(text.count(character), _TRIES_PER_CHARACTER)
                if paths > _TRIES_PER_CHARACTER:
                    return False
        return True

    def alone(self, node: Node, flags: int) -> re.Pattern[str]:
        """One node as a pattern, greedy if it is a repeat."""
        if (key := (id(node), flags)) not in self._alone:
            state = _parser.State()
            state.flags = flags
            if node[0].name.endswith("REPEAT"):
                node = (_parser.MAX_REPEAT, node[1])
            self._alone[key] = _compiler.compile(_parser.SubPattern(state, [node]))
        return self._alone[key]


class _Rest(NamedTuple):
    """What is left to match: `nodes` from `place` on, and `then` what follows."""

    nodes: Nodes
    flags: int
    then: "_Rest | None" = None
    place: int = 0
    passes: int = 0  # of the repeat at `place`
    group: tuple[int, int] | None = None  # the one that `nodes` are, and its start


Groups = frozenset[tuple[int, tuple[int, int]]]  # the span of each, by number
State = tuple[_Rest | None, int, Groups]


class _Search:
    def __init__(self, pattern: Pattern, text: str) -> None:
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
        nodes, flags, then, place, _, group = rest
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
                flags = _compiler._combine_flags(flags, added, removed)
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
        if len(body) == 1 and body[0][0].name in _CHARACTERS:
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
            passes = rest.passes + (rest.passes < least or most != _parser.MAXREPEAT)
            again = _Rest(body, rest.flags, rest._replace(passes=passes))
            options = [again] * (rest.passes < most) + [after] * (rest.passes >= least)
            for option in reversed(options) if lazy else options:
                yield option, at, groups
