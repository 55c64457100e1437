"""A workflow makes its events in full. Each sink gets what its host asked for."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from msgspec.structs import replace
from temporalio import workflow

from ..events import Call, Event, Return, Text
from ..running.setup import Setup

Sink = Callable[[Event], object]


def deliver(setup: Setup, sinks: Sequence[Sink], event: Event) -> None:
    if isinstance(event, Text) and not setup.options.stream:
        return
    if not setup.config.trace_payloads:
        event = replace(event, **dict.fromkeys(event.payloads))
    for sink in sinks:
        try:
            sink(event)
        except Exception:
            logging.getLogger(__name__).exception("a trace sink failed")


class Relay:
    """Carries events from the workflows' threads to a worker's sinks, on its loop."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._loop = asyncio.get_running_loop()
        self._replay_sinks = [
            sink.replayed for sink in setup.config.sinks if hasattr(sink, "replayed")
        ]

    def __call__(self, event: Event) -> None:
        if not workflow.unsafe.is_replaying():
            self._pass_on(self._setup.config.sinks, event)
        elif isinstance(event, Call | Return):
            self.replayed(event)

    def replayed(self, event: Event) -> None:
        if isinstance(event, Return) and workflow.unsafe.is_replaying():
            # The SDK unwinds a run that leaves its cache as if in a replay. Only that
            # can end a span here, and the run has neither failed nor been cancelled.
            event = replace(event, outcome="paused", error=None, message=None)
        self._pass_on(self._replay_sinks, event)

    def _pass_on(self, sinks: Sequence[Sink], event: Event) -> None:
        if sinks:
            self._loop.call_soon_threadsafe(deliver, self._setup, sinks, event)
