"""`pattern`: Python's `re`, in a time that no text can make explode.

`re` backtracks, so `(a+)+b` takes years over forty letters. It gets a text only if the
number of ways to try one so long is small. Otherwise an `Automaton` takes it, or a
`search` if the pattern looks around, is atomic or refers to a group.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from math import inf, pow, prod

from .automaton import Automaton, Intricate
from .nodes import Node, Nodes, Parsed
from .search import search

_TRIES_PER_CHARACTER = 64


class Pattern:
    def __init__(self, source: str) -> None:
        self._parsed = Parsed(source)
        self._is_quick = cache(self._is_quick_below)

    def matches(self, text: str) -> bool:
        if self._is_quick(len(text).bit_length()):
            return self._parsed.compiled.fullmatch(text) is not None
        return self._matches_with_care(text)

    def _is_quick_below(self, bits: int) -> bool:
        length = 1 << bits
        return _ways(self._parsed.nodes, length) <= _TRIES_PER_CHARACTER * (length + 16)

    @cached_property
    def _matches_with_care(self) -> Callable[[str], bool]:
        try:
            return Automaton(self._parsed).matches
        except Intricate:
            return partial(search, self._parsed)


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
