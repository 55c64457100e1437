"""A session's stored calls, as code that has changed since reads them."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from ..declared.reach import Reach
from ..errors import CodeChanged
from ..provider import Json
from ..running.ledger import Fact, Moment, StoredLedger
from ..values import Mismatch
from .code import declaration_named
from .records import StoredRun


class _Parameters(NamedTuple):
    names: frozenset[str]
    defaults: dict[str, Json]

    def fitted(self, fact: Fact) -> Fact:
        """One that has both gained and lost may be renamed, and is left to fail."""
        given = fact.arguments
        if given.keys() > self.names:
            return replace(fact, arguments={name: given[name] for name in self.names})
        if given.keys() < self.names:
            return replace(fact, arguments=self.defaults | given)
        return fact


def as_read_today(facts: Sequence[Fact], reach: Reach) -> Sequence[Fact]:
    """With the default of a parameter that is new, and without one that is gone."""
    if not (read := _parameters_read(reach)):
        return facts
    return [read[f.name].fitted(f) if f.name in read else f for f in facts]


@cache
def _parameters_read(reach: Reach) -> dict[str, _Parameters]:
    found = {}
    for name in reach.names_read:
        slots = declaration_named(name).parameters.by_name
        defaults = {
            n: s.codec.encode(s.default) for n, s in slots.items() if s.has_default
        }
        found[name] = _Parameters(frozenset(slots), defaults)
    return found


def check_types(run: StoredRun, reach: Reach) -> None:
    """Raise `CodeChanged`. A replay finds out only if the run has read them already."""
    if not (facts := as_read_today(run.pin.facts, reach)):
        return
    ledger = StoredLedger(run.id, reach, facts, len(facts), lambda _: None)
    reads = {
        (name, name in reader.reads_results)
        for reader in reach.declarations
        for name in reader.reads_calls
    }
    for name, with_results in sorted(reads):
        target = declaration_named(name)
        fields = target.parameters.without_bounds()
        try:
            for call in ledger.calls(name, Moment(0, len(facts)), but_for=""):
                fields.decode(call.arguments)
                if with_results and call.ending:
                    target.result.decode(call.ending.result)
        except Mismatch as mismatch:
            raise CodeChanged(
                f"a call of {name} in the session of run {run.id} no longer fits its "
                f"types: {mismatch.invalid().message}",
                source=target.source,
            ) from None
