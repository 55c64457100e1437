"""Carries a run's events to a caller's sinks, with what the journal leaves out."""

import logging
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ..durable.encoding import encode
from ..events import Event, Piece
from ..running.setup import Setup
from .run_log import Head, RunLog

Sink = Callable[[Event], object]


def deliver(setup: Setup, sinks: Iterable[Sink], event: Event) -> None:
    """Each sink gets no more than its host asked for."""
    if isinstance(event, Piece) and not setup.options.stream:
        return
    if not setup.config.trace_payloads:
        event = replace(event, **dict.fromkeys(event.payloads))
    for sink in sinks:
        try:
            sink(event)
        except Exception:
            logging.getLogger(__name__).exception("a trace sink failed")


class FullTrace:
    """A worker's sink for one attempt, which stands in front of the worker's own."""

    def __init__(self, setup: Setup, head: Head) -> None:
        self._setup = setup
        self._sinks = (*setup.config.sinks, *setup.options.sinks)
        self._events: list[Event] = []
        self._offered = 0, ""  # how many of those the last draft had, and their JSON
        self._wants_pieces = head.pieces
        payloads = head.payloads or setup.config.trace_payloads
        config = replace(setup.config, sinks=(), trace_payloads=payloads)
        self.setup = Setup(config, setup.options).with_options(
            sinks=(self,), stream=head.pieces or setup.options.stream
        )

    def __call__(self, event: Event) -> None:
        deliver(self._setup, self._sinks, event)
        events = self._events
        if not isinstance(event, Piece):
            events.append(event)
        elif (
            len(events) > self._offered[0]
            and isinstance(last := events[-1], type(event))
            and last.position == event.position
        ):  # they would reach the caller together anyway
            events[-1] = replace(event, text=last.text + event.text)
        elif self._wants_pieces:
            events.append(event)

    def replayed(self, event: Event) -> None:
        replay_sinks = [s.replayed for s in self._sinks if hasattr(s, "replayed")]
        deliver(self._setup, replay_sinks, event)

    def unstored(self, log: RunLog) -> str:
        """A draft can be made twice, so events go only once the log has them."""
        count, text = self._offered
        if log.trace[-1:] == [text]:
            del self._events[:count]
        self._offered = len(self._events), encode(self._events)
        return self._offered[1]
