"""How an attempt at a stored run ended, and what lets the run go on from there."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from ..declared.declarations import Declaration, ToolDeclaration
from ..errors import (
    CodeChanged,
    InvalidValue,
    OutcomeUnknown,
    Paused,
    ProviderError,
    RunConflict,
    RunFailed,
    Stopped,
    TbError,
)
from ..running.budget import PROVIDER_CALL, REPLY, TOOL_CALL, Budget
from ..running.live import LiveEffects
from ..running.runs import Attempt
from ..running.secrecy import Secrets
from ..running.setup import Launch, Setup
from ..values.json_form import to_json
from ..values.scalars import Mismatch
from .pins import declaration_named
from .records import Commit, Status, StoredRun, enclosing

_STATUSES: tuple[tuple[type[TbError], Status], ...] = (
    (Paused, "paused"),
    (OutcomeUnknown, "unknown"),
    (Stopped, "stopped"),
    (RunFailed, "failed"),
)


def status_after(error: BaseException | None) -> Status:
    known = (status for kind, status in _STATUSES if isinstance(error, kind))
    return "done" if error is None else next(known, "interrupted")


def cancellation(run_id: str) -> Stopped:
    return Stopped(f"run {run_id} was cancelled")


def outcome_of(run: StoredRun, entry: Declaration) -> object:
    """Return or raise what a run ended in."""
    if run.status == "cancelled":
        raise cancellation(run.id)
    if run.error:
        raise run.error.revive()
    try:
        return entry.result.decode(run.result, 0, False)
    except Mismatch as mismatch:
        raise CodeChanged(
            f"the result of run {run.id} no longer fits {entry!r}: "
            f"{mismatch.invalid().message}"
        ) from None


def watched(setup: Setup, launch: Launch, run: StoredRun) -> Attempt:
    """A state that is never driven, through which the host can read the run's usage."""
    budget = Budget(launch.limits, setup.config.clock, run.usage)
    state = Attempt(setup, launch, LiveEffects(setup.config.clock), budget)
    if setup.options.watch:
        setup.options.watch(state)
    return state


def failed_effects(run: StoredRun, retry: bool) -> list[str]:
    """The effects to try again in a failed run. With none, its outcome stands."""
    error = run.error
    if run.status != "failed" or error is None:
        return []
    if not (retry or error.kind == ProviderError.__name__):
        return []
    return [position for position in error.positions if position in run.records]


def unsafe_calls(run: StoredRun, setup: Setup) -> list[str]:
    """The calls that were cut short, and whose handlers are not idempotent."""
    safe = {tool.qualified for tool, h in setup.config.handlers.items() if h.idempotent}
    return [p for p, record in run.unknown_calls.items() if record.name not in safe]


def cut_short_turns(run: StoredRun) -> list[str]:
    return [p for p, r in run.records.items() if r.kind == "turn" and not r.ended]


def outcome_unknown(run: StoredRun, positions: list[str]) -> OutcomeUnknown:
    calls = ", ".join(f"{run.records[p].name} at {p}" for p in positions)
    error = OutcomeUnknown(
        f"run {run.id} was cut short in a call that may have acted: {calls}. Supply "
        "its result, or resume with retry=True (--retry)",
        source=declaration_named(run.entry).source,
    )
    error.positions = tuple(positions)
    return error


def retrying(run: StoredRun, positions: Iterable[str]) -> Commit:
    """Void these effects and the branch failures that they caused.

    Each is the last of its kind in its lane, so one unit less of credit charges for
    exactly the repeat.
    """
    commit = Commit()
    for position in positions:
        record = run.records[position]
        for branch in enclosing(position):
            if branch in run.failures:
                commit.failures[branch] = None
        if record.kind == "human":  # the same request opens again
            commit.records[position] = replace(record, ended=False, error=None)
            continue
        commit.records[position] = None
        credit = commit.credits[record.lane] = list(run.credits[record.lane])
        credit[TOOL_CALL if record.kind == "tool" else PROVIDER_CALL] -= 1
        if record.kind == "turn" and record.result is not None:
            credit[REPLY] -= 1
    return commit


def supplying(run: StoredRun, setup: Setup, position: str, result: object) -> Commit:
    """Check an operator's result as a handler's would be, and record it."""
    record = run.unknown_calls.get(position)
    if record is None:
        others = ", ".join(run.unknown_calls) or "none"
        raise RunConflict(
            f"run {run.id} has no unknown call at {position!r} (it has {others})"
        )
    tool = declaration_named(record.name)
    try:
        value = tool.result.decode(result, 0, False)
    except Mismatch as mismatch:
        raise mismatch.invalid(f"the result of {tool.name}", tool.source) from None
    names = tool.secrets if isinstance(tool, ToolDeclaration) else ()
    known = {name: text for name in names if (text := setup.config.secrets.get(name))}
    if secret := Secrets(known).found_in(tool.result, value):
        raise InvalidValue(f"the result of {tool.name} holds the secret {secret}")
    return Commit(
        records={position: replace(record, ended=True, result=to_json(value))}
    )
