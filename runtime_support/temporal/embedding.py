"""A worker inside the host's own process."""

from typing import Any

from temporalio.worker import Worker

from ..durable.contexts import ContextSource, context_opener
from ..durable.store import RETRY_OUTAGES_FOR
from ..errors import SetupError
from ..hosting.runtime import Runtime
from .store import TemporalStore
from .workers import connected


async def worker(
    rt: Runtime,
    *,
    context: ContextSource | None = None,
    max_concurrent_activities: int = 100,
    **options: Any,
) -> Worker:
    """A worker for every entry of this package, to use in `async with` or to `run()`.

    `context` takes a `RunSummary` and gives that run's context. The worker drives up to
    `max_concurrent_activities` runs at once, and makes as many tool calls and turns.
    `options` go to `temporalio.worker.Worker`.
    """
    if not isinstance(store := rt.store, TemporalStore):
        raise SetupError("a worker needs Runtime(store=TemporalStore(...))")
    opener, most = context and context_opener(context), max_concurrent_activities
    attempts = store.attempts(rt.setup, opener, most, RETRY_OUTAGES_FOR)
    return await connected(
        attempts, store.lost_after, max_concurrent_activities=most, **options
    )
