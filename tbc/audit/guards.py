"""The approvals and other terms that stand before a point in a program.

Guards are added up along a path with `then`, and across paths with `either`, so no
path is ever listed. Whatever is forgotten to keep one small makes it claim less.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from msgspec import Struct

_MOST_WAYS = 16
_MOST_IN_A_ROW = 8


class Approval(Struct, frozen=True):
    """What one approval demands. An empty or zero value demands nothing.

    What is worked out at run time, `computed_role` and `person`, is as it is written.
    """

    role: str | None = None
    computed_role: str = ""
    person: str = ""
    approvers: int = 1
    distinct_from: tuple[str, ...] = ()
    timeout_ms: int = 0
    each_call: bool = False  # It is a gate on the tool's own arguments.

    def meets(self, demand: Approval) -> bool:
        """Whether this admits nothing that `demand` would not."""
        role, wanted = ((each.role, each.computed_role) for each in (self, demand))
        return (
            wanted in (role, (None, ""))
            and demand.person in (self.person, "")
            and self.approvers >= demand.approvers
            and set(self.distinct_from) >= set(demand.distinct_from)
            and (not demand.timeout_ms or 0 < self.timeout_ms <= demand.timeout_ms)
            and self.each_call >= demand.each_call
        )

    def __str__(self) -> str:
        role = (
            "a computed role" if self.computed_role else self.role and f'"{self.role}"'
        )
        parts = [each for each in (role, self.person) if each] or ["anyone"]
        if self.approvers > 1:
            parts.append(f"{self.approvers} people")
        if self.distinct_from:
            parts.append(f"not {' or '.join(self.distinct_from)}")
        if self.timeout_ms:
            parts.append(f"within {_duration(self.timeout_ms)}")
        if self.each_call:
            parts.append("each call")
        return ", ".join(parts)


# The approvals that one kind of path has passed, in no significant order.
Way: TypeAlias = tuple[Approval, ...]


class Guard(Struct, frozen=True):
    """Every path here has passed approvals at least as strict as one of `ways`.

    `some` has a bit for each term in the source that any path here has passed, and
    `every` for those that all have.
    """

    ways: frozenset[Way]
    some: int = 0
    every: int = 0

    @property
    def approved(self) -> bool:
        return bool(self.ways) and () not in self.ways

    def allows(self, other: Guard) -> bool:
        """Whether `either` with `other` would say nothing new."""
        is_known = not (other.some & ~self.some or self.every & ~other.every)
        return is_known and not weaker_ways(other.ways, self.ways)

    def then(self, later: Guard) -> Guard:
        if later is OPEN:
            return self
        if self is OPEN:
            return later
        if not (self.ways and later.ways):
            return NO_PATH
        ways = _then(self.ways, later.ways)
        return Guard(ways, self.some | later.some, self.every | later.every)

    def either(self, other: Guard) -> Guard:
        if other is self or other is NO_PATH:
            return self
        if self is NO_PATH:
            return other
        ways = _weakest(self.ways | other.ways)
        return Guard(ways, self.some | other.some, self.every & other.every)


OPEN = Guard(frozenset({()}))
NO_PATH = Guard(frozenset(), every=-1)


def unmet(demands: Iterable[Approval], given: Iterable[Approval]) -> list[Approval]:
    """The demands left over once each has its own approval, at least as strict."""
    wanted, offered = Counter(demands), Counter(given)
    spare = list((offered - wanted).elements())
    served: dict[int, Approval] = {}

    def serve(demand: Approval, tried: set[int]) -> bool:
        fitting = [n for n, each in enumerate(spare) if each.meets(demand)]
        free = next((n for n in fitting if n not in served), None)
        if free is None:
            fresh = [n for n in fitting if n not in tried]
            tried.update(fresh)
            free = next((n for n in fresh if serve(served[n], tried)), None)
        if free is not None:
            served[free] = demand
        return free is not None

    return [each for each in (wanted - offered).elements() if not serve(each, set())]


@lru_cache(maxsize=4096)
def weaker_ways(ways: frozenset[Way], than: frozenset[Way]) -> list[Way]:
    """Those of `ways` that fall short of every one of `than`."""
    return [way for way in in_order(ways - than) if all(unmet(t, way) for t in than)]


def in_order(ways: Iterable[Way]) -> list[Way]:
    return sorted(ways, key=lambda way: (len(way), repr(way)))


@lru_cache(maxsize=4096)
def _then(first: frozenset[Way], second: frozenset[Way]) -> frozenset[Way]:
    # The latest are kept, since a tool's own gate comes last.
    joined = ((a + b)[-_MOST_IN_A_ROW:] for a in first for b in second)
    return _weakest(frozenset(joined))


@lru_cache(maxsize=4096)
def _weakest(ways: frozenset[Way]) -> frozenset[Way]:
    """Without each way that another one already allows."""
    kept: list[Way] = []
    for way in in_order(ways):
        if all(unmet(weaker, way) for weaker in kept):
            kept = [*(other for other in kept if unmet(way, other)), way]
        if len(kept) > _MOST_WAYS:
            return frozenset({_common(ways)})
    return frozenset(kept)


def _common(ways: frozenset[Way]) -> Way:
    """One way that allows them all: what they share, and anyone for the rest."""
    shortest, *others = in_order(ways)
    shared = Counter(shortest)
    for way in others:
        shared &= Counter(way)
    return (Approval(),) * (len(shortest) - shared.total()) + tuple(shared.elements())


def _duration(ms: int) -> str:
    units = (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000))
    whole = (f"{ms // size} {unit}" for unit, size in units if ms % size == 0)
    return next(whole, f"{ms} ms")
