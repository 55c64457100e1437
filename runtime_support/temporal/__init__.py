"""Durable runs on Temporal, for more than one machine.

    rt = Runtime(handlers=[...], store=TemporalStore("localhost:7233"))
    async with await worker(rt):  # or, elsewhere: python -m PACKAGE worker
        await refund(rt, order=order)

A run is a `workflow` whose history is its `log`. The workflow keeps the run's timer and
hands `attempts` to workers, where the one driver works on this `storage`.
"""

from ..errors import SetupError

try:
    import temporalio  # noqa: F401
except ImportError as error:
    raise SetupError(
        "the `temporal` feature needs Temporal's SDK: pip install temporalio"
    ) from error

from .embedding import worker
from .store import TemporalStore
from .wire import ServerLimits

__all__ = ["ServerLimits", "TemporalStore", "worker"]
