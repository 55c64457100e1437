"""A session's stored calls, as code that has changed since reads them."""

from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from ..declared.reach import Reach
from ..errors import CodeChanged
from ..provider import Json
from ..running.ledger import Fact, Moment, StoredLedger
from ..values import Mismatch
from .code import declaration_named
from .records import StoredRun


def with_defaults(facts: Sequence[Fact], reach: Reach) -> Sequence[Fact]:
    """A call that was made before a parameter was added has that one's default."""
    if not (defaults := _defaults(reach)):
        return facts
    return [
        (
            replace(fact, arguments=defaults[fact.name] | fact.arguments)
            if fact.name in defaults
            else fact
        )
        for fact in facts
    ]


@cache
def _defaults(reach: Reach) -> dict[str, dict[str, Json]]:
    found: dict[str, dict[str, Json]] = {}
    for name in {name for each in reach.declarations for name in each.reads_calls}:
        for slot in declaration_named(name).parameters.slots:
            if slot.has_default:
                found.setdefault(name, {})[slot.name] = slot.codec.encode(slot.default)
    return found


def check_types(run: StoredRun, reach: Reach) -> None:
    """Raise `CodeChanged`. A replay finds out only if the run has read them already."""
    if not (facts := run.pin.facts):
        return
    ledger = StoredLedger(run.id, reach, facts, len(facts), lambda _: None)
    reads = {
        (name, reader.may_read_completed)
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
