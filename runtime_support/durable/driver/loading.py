"""Puts a run together from its rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from ...errors import StoreError, UnknownRun
from ...events import AnyEvent
from ...running.ledger import Fact
from ..encoding import decode
from ..launches import StoredLaunch
from ..records import Chained, Commit, StoredRun
from .blobs import Chains, files_in, unpack
from .inbox import Inbox
from .storage import Loaded, RunRow, Scope, Storage, is_id


class LoadedRun(NamedTuple):
    run: StoredRun
    wake: float | None = None
    chained: Chained = Chained()
    files: frozenset[str] = frozenset()  # the digests of those that it holds


def unknown_run(run_id: object) -> UnknownRun:
    return UnknownRun(f"the store has no run {run_id!r}")


def _damaged(run_id: str, how: object) -> StoreError:
    return StoreError(f"the store is damaged: the journal of run {run_id} {how}")


class Loader:
    def __init__(self, storage: Storage, chains: Chains, inbox: Inbox) -> None:
        self._storage = storage
        self._chains = chains
        self._inbox = inbox

    async def row(self, run_id: str) -> RunRow:
        if is_id(run_id) and (row := await self._storage.run(run_id)):
            return row
        raise unknown_run(run_id)

    async def pin(self, run_id: str) -> StoredLaunch:
        """As the run began, without its history."""
        _, pin, _ = await self._commits(run_id, rows=1)
        return pin

    async def run(
        self, run_id: str, *, events: bool = True, files: bool = True
    ) -> LoadedRun:
        loaded, pin, commits = await self._commits(run_id, files=files)
        if len(commits) < loaded.run.commits:
            raise _damaged(run_id, f"lacks row {len(commits)}")
        run = StoredRun(**loaded.run.summary_fields(), pin=pin, commits=len(commits))
        for commit in commits:
            run.apply(commit)
        if run.status == "cancelled":  # while its last step was under way, perhaps
            run.result = run.error = None
        if events:
            run.events = read_events(run_id, [row.events for row in loaded.rows])
        run.requests = await self._inbox.read(loaded.requests, files)
        if chained := commits[0].chained:
            run.pin = await self.with_chains(run.pin, chained, files)
        held = frozenset(files_in(row.changes for row in loaded.rows))
        return LoadedRun(run, loaded.run.wake, chained or Chained(), held)

    async def with_chains(
        self, pin: StoredLaunch, chained: Chained, files: bool = True
    ) -> StoredLaunch:
        scope, chains = Scope(pin.id, pin.session), self._chains
        history = {
            agent: await chains.read(scope, last, list[Any], files)
            for agent, last in chained.history.items()
        }
        facts = await chains.read(scope, chained.facts, list[Fact], files)
        return replace(pin, history=history, facts=facts)

    async def _commits(
        self, run_id: str, rows: int | None = None, files: bool = True
    ) -> tuple[Loaded, StoredLaunch, list[Commit]]:
        loaded = await self._storage.load(run_id, rows) if is_id(run_id) else None
        if loaded is None:
            raise unknown_run(run_id)
        for number, row in enumerate(loaded.rows):
            if row.number != number:
                raise _damaged(run_id, f"lacks row {number}")
        scope = Scope(run_id, loaded.run.session)
        texts = await unpack(
            self._storage, scope, [r.changes for r in loaded.rows], files
        )
        try:
            commits = [decode(text, Commit) for text in texts]
        except ValueError as error:
            raise _damaged(run_id, f"cannot be read: {error}") from None
        if not commits or (pin := commits[0].pin) is None:
            raise _damaged(run_id, "lacks its first row")
        return loaded, pin, commits


def read_events(run_id: str, texts: Sequence[str]) -> list[AnyEvent]:
    joined = ",".join(text[1:-1] for text in texts if text != "[]")
    try:
        return decode(f"[{joined}]", list[AnyEvent])
    except ValueError as error:
        raise _damaged(run_id, f"has an event that cannot be read: {error}") from None
