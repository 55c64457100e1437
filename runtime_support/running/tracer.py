"""Makes a run's events and hands them to its sinks. Payloads are left out here."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from typing import Any

from .. import events
from ..declared.declarations import Arguments, Declaration
from ..errors import InvalidValue, OutcomeUnknown, Paused, Stopped
from ..values import to_trace
from .effects import Effects
from .lanes import Halted

_OUTCOMES: dict[type[BaseException], events.Outcome] = {
    Paused: "paused",
    Stopped: "stopped",
    OutcomeUnknown: "unknown",
    Halted: "cancelled",
    asyncio.CancelledError: "cancelled",
}


def outcome_of(error: BaseException) -> events.Outcome:
    known = (outcome for kind, outcome in _OUTCOMES.items() if isinstance(error, kind))
    return next(known, "failed")


class Tracer:
    def __init__(
        self,
        run_id: str,
        sinks: Sequence[Callable[[events.Event], object]],
        payloads: bool,
        effects: Effects[Any],
    ) -> None:
        self.run_id = run_id
        self.sinks = sinks
        # A sink that draws spans must know which calls a resumed run is inside.
        self.replay_sinks = [s.replayed for s in sinks if hasattr(s, "replayed")]
        self.payloads = payloads
        self.effects = effects
        self.clock = effects.clock
        self.sequence = effects.earlier_events
        self._warned = False

    def emit(self, kind: type[events.Event], /, **fields: object) -> None:
        for name in kind.payloads:
            if name in fields:
                fields[name] = self.payload(fields[name])
        make: Callable[..., events.Event] = kind
        now, sequence = self.clock.now(), self.sequence + 1
        self.send(make(run_id=self.run_id, sequence=sequence, time=now, **fields))

    def payload(self, value: object) -> object:
        if not self.payloads:
            return None
        try:
            return to_trace(value)
        except InvalidValue as error:  # tracing must not change how a run ends
            return f"<{error.message}>"

    def call_payload(
        self, position: str, target: Declaration, arguments: Arguments
    ) -> object:
        return self.payload(target.named(arguments))

    def send(self, event: events.Event) -> None:
        """Its `sequence` is one more than this tracer's."""
        if is_news := self.effects.note(event):
            self.sequence += 1
        if not self.sinks:
            return
        for sink in self.sinks if is_news else self.replay_sinks:
            try:
                sink(event)
            except Exception:
                if not self._warned:
                    self._warned = True
                    logging.getLogger(__name__).exception("a trace sink failed")
