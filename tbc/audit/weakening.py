"""Whether the approvals before a tool became weaker, on every path or only on some."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import TypeVar

from tbc.audit.entries import Reached
from tbc.audit.guarding import Guarding
from tbc.audit.guards import Approval, Guard, unmet, weaker_ways
from tbc.check import statements as s
from tbc.check.walk import blocks_of, evaluated_by, statements_in

T = TypeVar("T")


class Approvals:
    """Compares one program's guards with another's. Many tools share a guard."""

    def __init__(self, old: Guarding, new: Guarding) -> None:
        self._old, self._new = old, new
        self._steps = cache(self._steps_lost_and_gained)
        self._forks_differ = cache(self._forks_may_weaken)

    def weakening(self, old: Reached, new: Reached) -> str | None:
        was, now, tool = old.guard, new.guard, new.tool.ref
        if was.approved and not now.approved:
            return f"can reach {tool} with no approval: {new.trail}"
        lost, gained = self._steps(was, now)
        if any(t.computed_role for t in lost) and any(t.computed_role for t in gained):
            return f"may ask another role before {tool}: the code that picks it changed"
        if lost or weaker_ways(now.ways, was.ways):
            how = _how(old, new) or f"no longer asks {_listed(lost)}"
            return f"has a weaker approval of {tool}: {how}"
        if self._forks_differ(was, now):
            return f"may skip an approval of {tool} more often: a condition changed"
        return None

    def tightening(self, old: Reached, new: Reached) -> str | None:
        _, gained = self._steps(old.guard, new.guard)
        if gained or weaker_ways(old.guard.ways, new.guard.ways):
            how = _how(old, new) or f"now asks {_listed(gained)}"
            return f"has a stricter approval of {new.tool.ref}: {how}"
        return None

    def _steps_lost_and_gained(
        self, was: Guard, now: Guard
    ) -> tuple[list[Approval], list[Approval]]:
        """An approval with no successor is not lost if every path now has its like."""
        before = _chosen(was.some, self._old.steps)
        after = _chosen(now.some, self._new.steps)
        lost, gained = unmet(before, after), unmet(after, before)
        return _skippable(lost, now), _skippable(gained, was)

    def _forks_may_weaken(self, was: Guard, now: Guard) -> bool:
        """Conditions matter only while they decide which approvals are asked."""
        if not (was.forks or now.forks):
            return False
        steps = _chosen(was.some, self._old.steps)
        if not any(_skippable(unmet(steps, way), now) for way in now.ways):
            return False
        before, after = _conditions(was, self._old), _conditions(now, self._new)
        _, gained = self._steps(was, now)
        # A new approval may bring a condition of its own.
        return bool(before - after) if gained else before != after


def _skippable(steps: Sequence[Approval], guard: Guard) -> list[Approval]:
    return [terms for terms in steps if weaker_ways(guard.ways, frozenset({(terms,)}))]


def _conditions(guard: Guard, guarding: Guarding) -> Counter[str]:
    """Each fork's conditions, and which of its branches ask for an approval."""
    found: Counter[str] = Counter()
    for fork in _chosen(guard.forks, guarding.forks):
        tests = [guarding.fingerprints.of(each) for each in evaluated_by(fork)]
        labels = [c.member for c in fork.cases] if isinstance(fork, s.Match) else []
        asks = [_asks(block, guarding) for block in blocks_of(fork)]
        found[repr([tests, labels, asks])] += 1
    return found


def _asks(block: s.Block, guarding: Guarding) -> bool:
    return any(
        isinstance(node, s.Human)
        or (isinstance(node, s.Call) and guarding.return_from(node.target).some)
        for node in statements_in(block)
    )


def _chosen(bits: int, items: Sequence[T]) -> list[T]:
    found = []
    while bits:
        place = bits.bit_length() - 1
        found.append(items[place])
        bits ^= 1 << place
    return found[::-1]


def _how(old: Reached, new: Reached) -> str | None:
    now, was = (each.verdict.removeprefix("yes: ") for each in (new, old))
    return None if now == was else f"now {now}; was {was}"


def _listed(steps: Sequence[Approval]) -> str:
    return " + ".join(map(str, steps))
