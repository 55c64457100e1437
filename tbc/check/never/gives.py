"""Finds the conditions in a body that decide which `give` is reached.

A condition does if two of its outcomes can each reach a `give`, and not the same ones.
So `if … fail` decides none: like a `check`, it only says whether there is a result.
But where a fallback catches it, a `fail` leads to the fallback's `give`.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count
from typing import assert_never

from tbc.check import statements as s
from tbc.check.expressions import Expression
from tbc.check.walk import blocks_of, evaluated_by, statements_in


class DecidingConditions:
    """A set of `give`s is a mask of bits here."""

    def __init__(self, body: s.Block, *, has_fallback: bool) -> None:
        self._found: set[int] = set()
        self._bits = (1 << place for place in count())
        self._after_fail = next(self._bits) if has_fallback else 0
        self._reached(body, 0)

    def __contains__(self, condition: Expression) -> bool:
        return id(condition) in self._found

    def _reached(self, block: s.Block, gives: int) -> int:
        """Those that a block can reach, given the `gives` that come after it."""
        for node in reversed(block):
            match node:
                case s.Give():
                    gives = next(self._bits)
                case s.Stop():
                    gives = 0
                case s.Fail():
                    gives = self._after_fail
                case s.If():
                    later = self._reached(node.otherwise, gives)
                    for branch in reversed(node.branches):
                        taken = self._reached(branch.body, gives)
                        later = self._fork(branch.condition, [taken, later])
                    gives = later
                case s.Match() | s.MatchUnion():
                    cases = [self._reached(each, gives) for each in blocks_of(node)]
                    gives = self._fork(node.subject, cases)
                case s.For() | s.While():
                    inner = statements_in(node.body)
                    can_give = any(isinstance(each, s.Give) for each in inner)
                    # The same `give` in a later pass may give another value.
                    again = next(self._bits) if can_give else 0
                    inside = self._reached(node.body, gives | again)
                    gives = self._fork(evaluated_by(node)[0], [inside, gives])
                case s.Human():
                    for each in blocks_of(node):
                        gives |= self._reached(each, 0)
                case s.Call() | s.Parallel() | s.Bind() | s.Check():
                    pass
                case s.Show() | s.Ask():
                    pass
                case _:
                    assert_never(node)
        return gives

    def _fork(self, condition: Expression, outcomes: Iterable[int]) -> int:
        gives = 0
        for outcome in filter(None, outcomes):
            if gives and outcome != gives:
                self._found.add(id(condition))
            gives |= outcome
        return gives
