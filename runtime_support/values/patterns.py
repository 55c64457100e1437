"""`pattern`: Python's `re`, in a time that no text can make explode.

`re` backtracks, so `(a+)+b` takes years over forty letters. It gets a text only if
the number of ways to try it is small. Otherwise all ways are followed at once, as a
set of positions, with `re` still deciding what each character and anchor matches.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from math import inf, pow, prod
from typing import Any

from .mismatch import Mismatch

# `re` has no public parser, and one of ours could read a pattern differently.
_parser, _compiler = import_module("re._parser"), import_module("re._compiler")

_TRIES_PER_CHARACTER = 256
_STEPS_PER_CHARACTER = 64
_MOST_STEPS = 2_000_000
_CHARACTERS = {"LITERAL", "NOT_LITERAL", "ANY", "IN"}

Nodes = Any  # the parser's sequence of (operator, argument)


def _ways(nodes: Nodes, length: int) -> float:
    """An upper bound on the paths that backtracking tries in a text so long."""
    return prod(_ways_of(node, length) for node in nodes)


def _ways_of(node: tuple[Any, Any], length: int) -> float:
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
    return 1.0


class Pattern:
    def __init__(self, source: str) -> None:
        self.source = source
        self._compiled = re.compile(source)
        self._nodes = _parser.parse(source)
        self._is_quick = cache(self._is_quick_below)
        self._alone: dict[tuple[int, int], re.Pattern[str]] = {}

    def matches(self, text: str) -> bool:
        if self._is_quick(len(text).bit_length()):
            return self._compiled.fullmatch(text) is not None
        ends = _Search(self, text).ends(self._nodes, {0}, self._compiled.flags)
        return len(text) in ends

    def _is_quick_below(self, bits: int) -> bool:
        length = 1 << bits
        return _ways(self._nodes, length) <= _TRIES_PER_CHARACTER * (length + 16)

    def alone(self, node: tuple[Any, Any], flags: int) -> re.Pattern[str]:
        """One node as a pattern, greedy if it is a repeat."""
        if (key := (id(node), flags)) not in self._alone:
            state = _parser.State()
            state.flags = flags
            if node[0].name == "MIN_REPEAT":
                node = (_parser.MAX_REPEAT, node[1])
            self._alone[key] = _compiler.compile(_parser.SubPattern(state, [node]))
        return self._alone[key]


class _Search:
    def __init__(self, pattern: Pattern, text: str) -> None:
        self._pattern = pattern
        self._text = text
        self._steps = min(_STEPS_PER_CHARACTER * (len(text) + 64), _MOST_STEPS)

    def _too_costly(self) -> Mismatch:
        return Mismatch(
            f"a text of {len(self._text):,} characters is too long "
            f"to check against the pattern {self._pattern.source}"
        )

    def _step(self, count: int) -> None:
        self._steps -= count
        if self._steps < 0:
            raise self._too_costly()

    def ends(self, nodes: Nodes, starts: set[int], flags: int) -> set[int]:
        """Every position at which the nodes can end, from any of `starts`."""
        for node in nodes:
            if not starts:
                break
            self._step(len(starts))
            starts = self._after(node, starts, flags)
        return starts

    def _after(self, node: tuple[Any, Any], starts: set[int], flags: int) -> set[int]:
        operator, argument = node
        match operator.name:
            case name if name in _CHARACTERS or name in ("AT", "FAILURE"):
                match = self._pattern.alone(node, flags).match
                return {m.end() for at in starts if (m := match(self._text, at))}
            case "BRANCH":
                each = (self.ends(branch, starts, flags) for branch in argument[1])
                return set[int]().union(*each)
            case "SUBPATTERN":
                _, added, removed, body = argument
                inner = _compiler._combine_flags(flags, added, removed)
                return self.ends(body, starts, inner)
            case "ASSERT" | "ASSERT_NOT":
                direction, body = argument
                back = body.getwidth()[0] if direction < 0 else 0
                holds = {
                    at
                    for at in starts
                    if at >= back and self.ends(body, {at - back}, flags)
                }
                return holds if operator.name == "ASSERT" else starts - holds
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, body = argument
                if len(body) == 1 and body[0][0].name in _CHARACTERS and most > 1:
                    return set(self._runs(node, starts, flags))
                return self._repeated(body, least, most, starts, flags)
        # A back reference or an atomic group depends on the path that led to it.
        raise self._too_costly()

    def _runs(
        self, node: tuple[Any, Any], starts: set[int], flags: int
    ) -> Iterator[int]:
        """The ends of a repeat of one character, each given once."""
        least, most, _ = node[1]
        match = self._pattern.alone(node, flags).match
        reached = -1
        for at in sorted(starts):
            if at <= reached and most >= len(self._text):
                continue  # It is inside the last run, and would end where that did.
            if run := match(self._text, at):
                ends = range(max(at + least, reached + 1), run.end() + 1)
                self._step(len(ends) + (run.end() - at) // 64)
                yield from ends
                reached = max(reached, run.end())
            else:
                self._step(least // 64)

    def _repeated(
        self, body: Nodes, least: int, most: int, starts: set[int], flags: int
    ) -> set[int]:
        for _ in range(least):
            self._step(1)
            if not (starts := self.ends(body, starts, flags)):
                break
        reached = set(starts)
        for _ in range(most - least):
            if not (starts := self.ends(body, starts, flags) - reached):
                break
            reached |= starts
        return reached
