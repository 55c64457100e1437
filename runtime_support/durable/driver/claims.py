"""The right to drive a run, which one task in one process has at a time."""

from contextlib import suppress
from types import TracebackType

from ...errors import StoreError
from ...running.setup import Setup
from .commits import Committer, DrivenRuns
from .loading import LoadedRun
from .storage import Storage


class Claim:
    """`async with` this to give the claim up, once the run's last write is done."""

    def __init__(self, storage: Storage, run_id: str, driven: DrivenRuns) -> None:
        self.run_id = run_id
        self.log: Committer | None = None
        self._storage = storage
        self._driven = driven
        driven.ids.add(run_id)

    def committer(self, setup: Setup, loaded: LoadedRun) -> Committer:
        self.log = Committer(self._storage, loaded, setup.config.clock, self._driven)
        return self.log

    async def __aenter__(self) -> "Claim":
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if self.log and self.log.is_writing:
                with suppress(StoreError):  # whoever made the write has been told
                    await self.log.flush()
        finally:
            self._driven.ids.discard(self.run_id)
            self._storage.release(self.run_id)
