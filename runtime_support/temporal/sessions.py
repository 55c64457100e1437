"""A session's log, which cannot be written at one stroke with its run's.

A run takes its turn in the session before it is stored, and gives the turn back after
its end is. The first write of each pair holds the second, so whoever next reads the
session can make up for a kill in between.
"""

import time
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from ..durable.driver.storage import Blob, SessionRow
from . import keywords, wire
from .logs import Logs
from .run_log import MOST_LABEL_BYTES, RunLog
from .shared_logs import Founding, SessionLog, SessionUpdate
from .wire import Standing

# Less than any retention period, so a run that is missing by then was never started.
_FOUNDING_SECONDS = 3000


class SessionListing(msgspec.Struct, frozen=True):
    labels: dict[str, str] | None  # None if they are too large for a memo


class Sessions:
    def __init__(self, logs: Logs) -> None:
        self._logs = logs

    def workflow_id(self, session_id: str) -> str:
        return self._logs.shared_id(wire.SESSION, session_id)

    async def log(self, session_id: str) -> SessionLog | None:
        return await self._logs.read(SessionLog, self.workflow_id(session_id))

    async def row(self, session_id: str) -> SessionRow | None:
        """First it finishes what the open run's writer may have left half done."""
        log = await self.log(session_id)
        if not (log and (row := log.row) and row.open_run):
            return log.row if log else None
        founding, run = log.founding, await self._logs.run(row.open_run)
        if not run and founding and time.time() < founding.time + _FOUNDING_SECONDS:
            await self.found(founding)
            run = await self._logs.run(row.open_run)
        # Another session's run may have won the id, and Temporal deletes old runs.
        if not (run and run.summary.session == session_id):
            return replace(row, open_run=None)
        if run.session and run.session.version == row.version + 1:
            await self.write(session_id, (), run.session)
            return await self.row(session_id)
        return row

    async def found(self, founding: Founding) -> None:
        log = self._logs.blank(RunLog, founding.workflow_id)
        await log.create(wire.RUN, founding.first)

    async def follows(self, row: SessionRow) -> bool:
        """Whether the row is the next version."""
        return _version(await self.log(row.id)) == row.version - 1

    async def write(
        self,
        session_id: str,
        blobs: Sequence[Blob],
        row: SessionRow | None = None,
        founding: Founding | None = None,
    ) -> bool:
        """Whether it was written, which a row is only as the next version."""
        logs, workflow_id = self._logs, self.workflow_id(session_id)
        log = await self.log(session_id)
        if not (log or row):  # it has been erased
            return False
        kept = await (log or logs.blank(SessionLog, workflow_id)).stow(blobs)
        moved = False

        def plan(log: SessionLog) -> SessionUpdate | None:
            nonlocal moved
            moved = row is not None and _version(log) != row.version - 1
            wanted = not moved and (row or kept)
            return SessionUpdate(row, kept, founding) if wanted else None

        labels = row.labels if row else {}
        listed = labels if wire.size(labels) <= MOST_LABEL_BYTES else None
        found_by = keywords.of_labels(labels, logs.server.hides_payloads)
        standing = Standing(listing=SessionListing(listed), keywords=found_by)
        await logs.amend(SessionLog, workflow_id, plan, wire.SESSION, standing)
        return not moved


def _version(log: SessionLog | None) -> int:
    return log.row.version if log and log.row else 0
