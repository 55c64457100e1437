"""Matches a regular pattern in one pass, by following all ways through it at once.

Each character or anchor of the pattern is a place, and a set of places is the bits of
an int. A counted repeat is written out.
"""

import re
from collections import defaultdict
from functools import lru_cache

from .nodes import CHARACTERS, Nodes, Parsed, combine_flags, parser

_MOST_PARTS = 2000
_SETS_KEPT = 1024
_END = 1  # the place after the last


class Intricate(Exception):
    """The pattern is not regular, or is too long when written out."""


class Automaton:
    def __init__(self, pattern: Parsed) -> None:
        self._pattern = pattern
        self._parts = 0
        self._following = [0]  # for each place, those that may come next
        self._characters = defaultdict[re.Pattern[str], int](int)
        self._anchors = defaultdict[re.Pattern[str], int](int)
        self._start = self._before(pattern.nodes, pattern.compiled.flags, _END)
        self._after = lru_cache(_SETS_KEPT)(self._places_after)
        self._taking = lru_cache(_SETS_KEPT)(self._places_taking)

    def matches(self, text: str) -> bool:
        places, anchors = self._start, sum(self._anchors.values())
        after, taking = self._after, self._taking
        for at, character in enumerate(text):
            if places & anchors:
                places = self._past_anchors(places, text, at)
            if not (places := after(places & taking(character))):
                return False
        return bool(self._past_anchors(places, text, len(text)) & _END)

    def _past_anchors(self, places: int, text: str, at: int) -> int:
        holding = 0
        for anchor, its_places in self._anchors.items():
            if anchor.match(text, at):
                holding |= its_places
        while more := self._after(places & holding) & ~places:
            places |= more
        return places

    def _places_taking(self, character: str) -> int:
        tests = self._characters.items()
        return sum(places for test, places in tests if test.match(character))

    def _places_after(self, places: int) -> int:
        following = 0
        while places:
            last = places.bit_length() - 1
            following |= self._following[last]
            places ^= 1 << last
        return following

    def _before(self, nodes: Nodes, flags: int, then: int) -> int:
        """The places at which `nodes` can begin, if those in `then` follow them."""
        self._parts += len(nodes) or 1
        if self._parts > _MOST_PARTS:
            raise Intricate
        for node in reversed(nodes):
            operator, argument = node
            match operator.name:
                case "BRANCH":
                    after, then = then, 0
                    for branch in argument[1]:
                        then |= self._before(branch, flags, after)
                case "SUBPATTERN":
                    _, added, removed, body = argument
                    inner = combine_flags(flags, added, removed)
                    then = self._before(body, inner, then)
                case "MAX_REPEAT" | "MIN_REPEAT":
                    least, most, body = argument
                    then = self._before_at_most(most, least, body, flags, then)
                    for _ in range(least):
                        then = self._before(body, flags, then)
                case name if name in CHARACTERS or name == "AT":
                    then = self._new_place(then)
                    tests = self._anchors if name == "AT" else self._characters
                    tests[self._pattern.alone(node, flags)] |= then
                case _:
                    raise Intricate
        return then

    def _before_at_most(
        self, most: int, least: int, body: Nodes, flags: int, then: int
    ) -> int:
        """The same for the passes of a repeat that may be left out."""
        if most != parser.MAXREPEAT:
            first = then
            for _ in range(most - least):
                first = self._before(body, flags, first) | then
            return first
        again = self._new_place(0)  # stands for `first`, which is not yet known
        first = self._before(body, flags, again) & ~again | then
        for place in range(again.bit_length(), len(self._following)):
            if (following := self._following[place]) & again:
                self._following[place] = following & ~again | first
        return first

    def _new_place(self, following: int) -> int:
        self._following.append(following)
        return 1 << (len(self._following) - 1)
