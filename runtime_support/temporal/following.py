"""A caller's wait for a run: until it ends or pauses, or nobody is working on it."""

import asyncio
import time
from contextlib import suppress

from temporalio.api.enums.v1 import PendingActivityState

from ..durable.driver.loading import read_events
from ..durable.records import ENDED
from ..errors import StoreError
from ..running.setup import Setup
from .run_log import RunLog
from .tracing import deliver

_SECONDS_TO_SETTLE = 2
_ACTIVITY_RUNS = PendingActivityState.PENDING_ACTIVITY_STATE_STARTED


async def until_rest(log: RunLog, setup: Setup, patience: float) -> None:
    _trace(log, setup)
    if rests(log):
        return
    while not rests(log):
        await _next_page(log, patience)
        _trace(log, setup)
    # The caller may stop its worker next, and then expect the run to be listed so.
    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS_TO_SETTLE):
            while not (log.closed or (log.is_listed and not log.is_over)):
                await log.advance()


def rests(log: RunLog) -> bool:
    head = log.head
    if log.closed or (head.status in ENDED and not head.order):
        return True
    return not head.is_due(time.time())


def _trace(log: RunLog, setup: Setup) -> None:
    if sinks := setup.options.sinks:
        texts, log.delivered = log.trace[log.delivered :], len(log.trace)
        for event in read_events(log.summary.id, texts):
            deliver(setup, sinks, event)


async def _next_page(log: RunLog, patience: float) -> None:
    waited_before, length = False, log.length
    while True:
        try:
            async with asyncio.timeout(patience / 2):
                while log.length == length and not log.closed:
                    await log.server.patiently(log.advance)
            return
        except TimeoutError:
            waits = await _waits_for_a_worker(log)
        if waits and waited_before:
            raise StoreError(
                f"no worker of {log.server.name} took up run {log.summary.id} in "
                f"{patience:g} s. It stays in the queue: start a worker, then resume "
                "the run for its outcome, or cancel it"
            )
        waited_before = waits


async def _waits_for_a_worker(log: RunLog) -> bool:
    if (found := await log.server.describe(log.execution.workflow_id)) is None:
        return False
    now = found.raw_description
    return _ACTIVITY_RUNS not in [each.state for each in now.pending_activities]
