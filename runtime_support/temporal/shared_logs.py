"""The logs that several runs share: a session, a shelf, a register, and totals."""

import msgspec

from ..durable.driver.storage import SessionRow
from ..durable.records import Totals
from .connection import Connection
from .log import KeptBlob, Log
from .wire import Entry, ServerLimits


class Founding(msgspec.Struct, frozen=True):
    """A run that has its turn in a session. Whoever finds it missing starts it."""

    workflow_id: str
    first: Entry
    time: float


class SessionUpdate(msgspec.Struct, frozen=True, omit_defaults=True):
    row: SessionRow | None = None
    blobs: list[KeptBlob] = []  # its runs' too, so that they share them
    founding: Founding | None = None


class SessionLog(Log[SessionUpdate]):
    update_type = SessionUpdate
    row: SessionRow | None = None
    founding: Founding | None = None

    def apply(self, update: SessionUpdate) -> None:
        self.keep(update.blobs)
        if update.row:
            self.row, self.founding = update.row, update.founding


class Shelf(Log[list[KeptBlob]]):
    update_type = list[KeptBlob]

    def apply(self, update: list[KeptBlob]) -> None:
        self.keep(update)


class Register(Log[list[str]]):
    """Names, in the order of their first use."""

    update_type = list[str]

    def __init__(
        self, server: Connection, workflow_id: str, limits: ServerLimits
    ) -> None:
        super().__init__(server, workflow_id, limits)
        self.names: dict[str, None] = {}

    def apply(self, update: list[str]) -> None:
        self.names |= dict.fromkeys(update)


class TotalsUpdate(msgspec.Struct, frozen=True, omit_defaults=True):
    """The totals of the runs that had closed `until` then, or of those `erased`."""

    totals: list[tuple[dict[str, str], Totals]]
    until: float = 0
    erased: list[str] = []


class TotalsLog(Log[TotalsUpdate]):
    update_type = TotalsUpdate

    def __init__(
        self, server: Connection, workflow_id: str, limits: ServerLimits
    ) -> None:
        super().__init__(server, workflow_id, limits)
        self.totals: list[tuple[dict[str, str], Totals]] = []
        self.until = 0.0
        self.erased: set[str] = set()

    def apply(self, update: TotalsUpdate) -> None:
        self.totals += update.totals
        self.until = max(self.until, update.until)
        self.erased.update(update.erased)
