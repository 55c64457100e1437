"""Durable runs on Temporal, for more than one machine.

    rt = Runtime(handlers=[...], store=TemporalStore("localhost:7233"))
    async with await worker(rt):  # or, elsewhere: python -m PACKAGE worker
        await refund(rt, order=order)

A run is a workflow (`flow`, `effects`), whose tool calls and turns are `activities`.
All that it does is in its history (`ledger`), where callers read it (`chronicle`).
"""

from ..errors import SetupError

try:
    import temporalio  # noqa: F401
except ImportError as error:
    raise SetupError(
        "the `temporal` feature needs Temporal's SDK: pip install temporalio"
    ) from error

from .store import TemporalStore
from .wire import ServerLimits
from .workers import worker

__all__ = ["ServerLimits", "TemporalStore", "worker"]
