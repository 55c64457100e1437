"""Usage totals, which outlive the runs that Temporal, `prune` or `erase` deletes."""

import time
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from math import inf

from ..durable.encoding import encode
from ..durable.records import RunSummary, Totals
from . import index, listing, wire
from .listing import Found
from .logs import Logs
from .shared_logs import TotalsLog, TotalsUpdate

_Sums = list[tuple[dict[str, str], Totals]]

# A run is added to the totals this long after it closed, when the index surely has it.
_SETTLED_AFTER = 300


def _workflow_id(logs: Logs) -> str:
    return logs.shared_id(wire.TOTALS, "all")


async def kept(logs: Logs) -> TotalsLog:
    workflow_id = _workflow_id(logs)
    return await logs.read(TotalsLog, workflow_id) or logs.blank(TotalsLog, workflow_id)


async def _amend(logs: Logs, plan: Callable[[TotalsLog], TotalsUpdate | None]) -> None:
    await logs.amend(TotalsLog, _workflow_id(logs), plan, wire.TOTALS)


async def read(logs: Logs) -> _Sums:
    log = await kept(logs)
    since = f"({index.OPEN} OR CloseTime > {index.instant(log.until)})"
    runs = [found async for found in listing.current(logs, since)]
    return log.totals + _sums(runs, log)


async def add_closed_runs(logs: Logs) -> None:
    log, until = await kept(logs), time.time() - _SETTLED_AFTER
    since, length = log.until, log.length
    if until < since + _SETTLED_AFTER:
        return
    window = f"CloseTime > {index.instant(since)}"
    runs = listing.indexed(logs, window, f"CloseTime <= {index.instant(until)}")
    # An execution that was continued or converted has closed, and its run has not.
    closed = [found async for found in runs if (found.closed or inf) <= until]
    if sums := _sums(closed, log):
        update = TotalsUpdate(sums, until)
        await _amend(logs, lambda now: update if now.length == length else None)


async def retire(logs: Logs, runs: Sequence[Found]) -> None:
    """Add runs that are about to be deleted."""

    def plan(log: TotalsLog) -> TotalsUpdate | None:
        sums, keys = _sums(runs, log), [_key(found.listing.run) for found in runs]
        return TotalsUpdate(sums, erased=keys) if sums else None

    await _amend(logs, plan)


def _key(run: RunSummary) -> str:
    """Tells a run from any other, without keeping its id."""
    return sha256(encode([run.id, run.created]).encode()).hexdigest()[:16]


def _sums(runs: Iterable[Found], log: TotalsLog) -> _Sums:
    """Of those runs that are not in the kept totals yet."""
    sums: dict[tuple[tuple[str, str], ...], Totals] = {}
    for _, each, closed in runs:
        if (closed or inf) > log.until and _key(each.run) not in log.erased:
            labels = tuple(sorted(each.run.labels.items()))
            sums[labels] = sums.get(labels, Totals()) + (each.totals or Totals(runs=1))
    return [(dict(labels), total) for labels, total in sums.items()]
