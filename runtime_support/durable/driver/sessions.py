"""Sessions: one run at a time adds to a conversation and to the log of calls.

A run opens its session with its first commit, and adds its part with the commit that
ends it. A retry opens the session again, and replaces that part.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ...errors import RunConflict, StoreError, UnknownRun
from ...running.ledger import Fact
from ...running.setup import Launch
from ..encoding import decode, encode
from ..records import Chained, Session, StoredRun
from .blobs import Chains, Packer
from .storage import NO_BLOBS, Holding, Scope, SessionRow, Storage, is_id


class _State(msgspec.Struct, frozen=True):
    initiator: str | None
    last_run: str
    conversations: dict[str, str] = {}  # the digest of each agent's chain
    facts: str | None = None


class SessionChange(NamedTuple):
    row: SessionRow
    blobs: Holding = NO_BLOBS


def _state(row: SessionRow) -> _State:
    try:
        return decode(row.data, _State)
    except ValueError as error:
        raise StoreError(f"the store is damaged: session {row.id}: {error}") from None


def _next(row: SessionRow, open_run: str | None, state: _State) -> SessionRow:
    return SessionRow(row.id, row.version + 1, row.labels, open_run, encode(state))


def check_owner(row: SessionRow, launch: Launch) -> None:
    # The message says nothing of the owner, who may be another tenant.
    if (row.labels, _state(row).initiator) != (launch.labels, launch.initiator):
        raise RunConflict(
            f"session {row.id} belongs to other labels or another initiator"
        )


def joined(
    session_id: str, row: SessionRow | None, launch: Launch, given: dict[str, str]
) -> tuple[SessionChange, Chained]:
    """Open the session for a new run. `given` has the chains of the host's history."""
    if row is None:
        state = _State(launch.initiator, launch.id)
        row = SessionRow(session_id, 0, dict(launch.labels), None, encode(state))
    if row.open_run:
        raise RunConflict(
            f"session {row.id} has a run that has not ended, {row.open_run}: resume "
            "or cancel it first"
        )
    state, entry = _state(row), launch.entry.qualified
    continues = launch.entry.kind == "agent" and entry not in launch.history
    if continues and entry in state.conversations:
        given = {**given, entry: state.conversations[entry]}
    opened = _next(row, launch.id, replace(state, last_run=launch.id))
    return SessionChange(opened), Chained(given, state.facts, continues)


def is_latest(row: SessionRow, run_id: str) -> bool:
    return _state(row).last_run == run_id


def rejoined(row: SessionRow | None, run: StoredRun) -> SessionChange:
    """Open the session again, for a retry of a run that had failed."""
    if row is None or not is_latest(row, run.id):
        raise RunConflict(
            f"run {run.id} cannot be tried again: a later run of session "
            f"{run.session} has begun"
        )
    return SessionChange(_next(row, run.id, _state(row)))


def closed(
    row: SessionRow,
    chains: Chains,
    run: StoredRun,
    chained: Chained,
    messages: Sequence[object] | None,
    facts: Sequence[Fact],
) -> SessionChange:
    """Add a run's part. `messages` and `facts` begin with what it began with."""
    state, packer = _state(row), Packer()
    conversations = dict(state.conversations)
    if chained.continues_session and messages is not None:
        said = messages[len(run.pin.history.get(run.entry, ())) :]
        conversations.pop(run.entry, None)
        if last := chains.extend(
            packer, chained.history.get(run.entry), said, list[Any]
        ):
            conversations[run.entry] = last
    own = facts[len(run.pin.facts) :]
    logged = chains.extend(packer, chained.facts, own, list[Fact])
    state = replace(state, conversations=conversations, facts=logged)
    return SessionChange(_next(row, None, state), packer.take())


async def read(storage: Storage, chains: Chains, session_id: str) -> Session:
    row = await storage.session(session_id) if is_id(session_id) else None
    if row is None:
        raise UnknownRun(f"the store has no session {session_id!r}")
    state, scope = _state(row), Scope(None, session_id)
    return Session(
        id=row.id,
        labels=row.labels,
        initiator=state.initiator,
        last_run=state.last_run,
        conversations={
            agent: deepcopy(await chains.read(scope, last, list[Any]))
            for agent, last in state.conversations.items()
        },
        facts=deepcopy(await chains.read(scope, state.facts, list[Fact])),
    )
