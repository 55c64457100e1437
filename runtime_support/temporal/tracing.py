"""A workflow makes its events in full. Each sink gets what its host asked for."""

import logging
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ..events import Event, Text
from ..settings import Settings


def deliver(
    settings: Settings, sinks: Iterable[Callable[[Event], object]], event: Event
) -> None:
    if isinstance(event, Text) and not settings.stream:
        return
    if not settings.trace_payloads:
        event = replace(event, **dict.fromkeys(event.payloads))
    for sink in sinks:
        try:
            sink(event)
        except Exception:
            logging.getLogger(__name__).exception("a trace sink failed")
