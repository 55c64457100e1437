"""Closes the workflow of a run that has ended, once nothing more can come of it."""

import time

from ..durable import recovery
from ..durable.driver.runner import Runner
from ..running.setup import Setup
from . import wire
from .run_log import Draft, RunLog
from .storage import TemporalStorage
from .wire import Ending


async def close(
    storage: TemporalStorage,
    runner: Runner,
    setup: Setup,
    log: RunLog,
    retry_for: float,
) -> Ending | None:
    """How it ends, or None if it stays open for a retry, a result or its session."""
    run_id, head, rows = log.summary.id, log.head, len(log.rows)
    run = (await runner.loader.run(run_id, events=False)).run
    closes: float | None = 0
    if run.session:
        await runner.wind_up(setup, run_id)
        session = await storage.session(run.session)
        closes = None if session and session.open_run == run_id else 0
    if run.status == "cancelled" and run.unknown_calls:
        closes = None
    elif closes is not None and recovery.failed_effects(run, retry=True):
        closes = head.updated + retry_for

    def settle(draft: Draft) -> bool:
        now = draft.head
        if draft.commits != rows or now.status != head.status or now.order:
            return False
        draft.set(driven=False, wake=closes)
        is_time = closes is not None and closes <= time.time()
        return is_time and draft.seal(head.updated)

    if not (log.is_over or await storage.writer.submit(run_id, settle)):
        return None
    await storage.logs.release(log)
    if run.status != "done":
        return Ending(failed_with=run.error.kind if run.error else run.status)
    return Ending(
        run.result if wire.size(run.result) <= log.limits.part_bytes else None
    )
