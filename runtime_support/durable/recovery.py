"""How an attempt at a stored run ended, and what lets the run go on from there."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from msgspec.structs import replace

from ..declared.declarations import Declaration
from ..errors import (
    CodeChanged,
    InvalidValue,
    OutcomeUnknown,
    Paused,
    ProviderError,
    RunCancelled,
    RunConflict,
    RunFailed,
    Stopped,
    TbError,
    Unavailable,
)
from ..running.budget import PROVIDER_CALL, REPLY, TOOL_CALL
from ..running.ledger import Fact
from ..running.preflight import package_secrets
from ..running.setup import Config
from ..values import Mismatch, to_json
from .code import declaration_named
from .records import ENDED, Commit, Status, StoredEffect, StoredRun, around, enclosing
from .stored_errors import StoredError

# In this order: an unknown outcome may be a failure too.
_STATUSES: tuple[tuple[type[TbError], Status], ...] = (
    (Paused, "paused"),
    (OutcomeUnknown, "unknown"),
    (Stopped, "stopped"),
    (RunFailed, "failed"),
    (CodeChanged, "held"),
)
_CUT_SHORT = StoredError(
    OutcomeUnknown.__name__, "it was cut short, and may have acted"
)
_WAIVED = StoredError(Unavailable.__name__, "an operator said that it did not act")


def status_after(error: BaseException | None) -> Status:
    if error is None:
        return "done"
    known = (status for kind, status in _STATUSES if isinstance(error, kind))
    return next(known, "interrupted")


def cancellation(run_id: str) -> RunCancelled:
    return RunCancelled(f"run {run_id} was cancelled")


def outcome_of(run: StoredRun, entry: Declaration) -> object:
    """Return or raise what a run ended in."""
    if run.status == "cancelled":
        raise cancellation(run.id)
    if run.error:
        raise run.error.revive()
    try:
        return entry.result.decode(run.result)
    except Mismatch as mismatch:
        raise CodeChanged(
            f"the result of run {run.id} no longer fits {entry!r}: "
            f"{mismatch.invalid().message}"
        ) from None


def failed_effects(run: StoredRun, retry: bool) -> list[str]:
    """The effects to try again. With none, the outcome of a failed run stands."""
    if (error := run.error) is None:
        return []
    if run.status == "failed":
        again = retry or error.is_a(ProviderError)
    else:
        again = run.outage_since is not None and run.status not in ENDED
    return [p for p in error.positions if p in run.records] if again else []


def is_over(run: StoredRun, retry: bool) -> bool:
    return run.status in ENDED and not failed_effects(run, retry)


def unsafe_calls(
    calls: Mapping[str, StoredEffect], config: Config
) -> dict[str, StoredEffect]:
    """Those of the unknown calls that wait for an operator.

    A repeatable one that was only cut short has its attempts still to make.
    """
    safe = {tool.qualified for tool, h in config.handlers.items() if h.repeatable}
    return {p: call for p, call in calls.items() if call.error or call.name not in safe}


def outcome_unknown(run: StoredRun, calls: Mapping[str, StoredEffect]) -> TbError:
    known = run.error
    if known and known.is_a(OutcomeUnknown) and set(known.positions) == calls.keys():
        return known.revive()
    listed = ", ".join(f"{call.name} at {position}" for position, call in calls.items())
    error = OutcomeUnknown(
        f"run {run.id} was cut short in a call that may have acted: {listed}. Supply "
        "its result, or resume with retry=True (--retry)",
        source=declaration_named(run.entry).source,
    )
    error.positions = tuple(calls)
    return error


def retrying(run: StoredRun, positions: Iterable[str]) -> Commit:
    """Void these effects, the branch failures that they caused, and unfinished turns.

    Each is among the last of its kind in its lane, so one unit less of credit charges
    for exactly the repeat.
    """
    commit = Commit()
    turns = (p for p, r in run.records.items() if r.kind == "turn" and not r.ended)
    for position in dict.fromkeys((*positions, *turns)):
        record = run.records[position]
        for branch in enclosing(position):
            if branch in run.failures:
                commit.failures[branch] = None
        if record.error or record.kind == "tool":
            commit.retried[position] = record.error or _CUT_SHORT
        if record.kind == "human":  # the same request opens again
            commit.records[position] = replace(record, ended=False, error=None)
            continue
        commit.records[position] = None
        credit = commit.credits.setdefault(record.lane, list(run.credits[record.lane]))
        credit[TOOL_CALL if record.kind == "tool" else PROVIDER_CALL] -= 1
        if record.kind == "turn" and record.result is not None:
            credit[REPLY] -= 1
        if record.kind == "tool":
            _void_last_checks(run, position, commit)
            _give_back_time(run, record, commit)
    return commit


def _void_last_checks(run: StoredRun, call: str, commit: Commit) -> None:
    """A retry runs its checks afresh. Those before a gate stand, with its approval."""
    inside = [position for position in run.records if around(position) == call]
    last = max(inside, key=lambda p: int(p.rpartition(".")[2]), default=None)
    if last and run.records[last].kind == "moment":
        commit.records[last] = None


def _give_back_time(run: StoredRun, call: StoredEffect, commit: Commit) -> None:
    """If `max_run_ms` cut the call short, its retry would have no time at all."""
    if call.began_ms is not None and not call.ended:
        usage = commit.usage or run.usage
        commit.usage = replace(usage, run_ms=min(usage.run_ms, call.began_ms))


def waiving(run: StoredRun) -> Commit:
    """An operator says that the calls which a retry was to repeat did not act."""
    calls = run.calls_to_repeat
    joined = (_joined_at(run, position) for position in calls)
    facts = [Fact("dropped", index) for index in joined if index is not None]
    return Commit(retried=dict.fromkeys(calls, _WAIVED), facts=facts)


def _joined_at(run: StoredRun, position: str) -> int | None:
    """The index in the log of the latest try at this call."""
    facts = enumerate(run.facts, len(run.pin.facts))
    tries = (n for n, f in facts if (f.kind, f.position) == ("joined", position))
    return max(tries, default=None)


def _as_result(tool: Declaration, result: object) -> object:
    """From a value of the tool's type, or from its JSON form."""
    for read in (tool.result.check, tool.result.decode):
        with suppress(Mismatch):
            return read(result)
    return tool.result.decode(to_json(result))


def supplying(run: StoredRun, config: Config, position: str, result: object) -> Commit:
    """Check an operator's result as a handler's would be, and record it."""
    record = run.unknown_calls.get(position)
    if record is None:
        others = ", ".join(run.unknown_calls) or "none"
        raise RunConflict(
            f"run {run.id} has no unknown call at {position!r} (it has {others})"
        )
    tool = declaration_named(record.name)
    try:
        value = _as_result(tool, result)
    except Mismatch as mismatch:
        raise mismatch.invalid(f"the result of {tool.name}", tool.source) from None
    if secret := package_secrets(config).found_in(value):
        raise InvalidValue(f"the result of {tool.name} holds the secret {secret}")
    ended = replace(record, ended=True, result=tool.result.encode(value), error=None)
    commit = Commit(records={position: ended}, abandoned=run.abandoned)
    # Here and not in a replay, which a cancelled run never has.
    if (joined := _joined_at(run, position)) is not None:
        now = config.clock.now()
        commit.facts = [Fact("completed", joined, at=now, result=ended.result)]
    return commit
