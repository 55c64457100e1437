"""Makes a run's events and hands them to its sinks. Payloads are left out here."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from .. import events, sources
from ..errors import InvalidValue, OutcomeUnknown, Paused, Stopped, TbError
from ..values.json_form import to_json
from .lanes import Halted

if TYPE_CHECKING:
    from .frames import Frame
    from .runs import RunState

_OUTCOMES: dict[type[BaseException], events.Outcome] = {
    Paused: "paused",
    Stopped: "stopped",
    OutcomeUnknown: "unknown",
    Halted: "cancelled",
    asyncio.CancelledError: "cancelled",
}


def outcome_of(error: BaseException) -> events.Outcome:
    return _OUTCOMES.get(type(error), "failed")


class Tracer:
    def __init__(self, run: RunState) -> None:
        self.run_id = run.launch.id
        self.sinks = run.settings.sinks
        # A sink that draws spans must know which calls a resumed run is inside.
        self.replay_sinks = [s.replayed for s in self.sinks if hasattr(s, "replayed")]
        self.payloads = run.settings.trace_payloads
        self.effects = run.effects
        self.clock = run.effects.clock
        self.sequence = run.effects.earlier_events
        self._warned = False

    def emit(
        self,
        kind: type[events.Event],
        frame: Frame,
        position: str | None = None,
        source: str | None = None,
        /,
        **fields: object,
    ) -> None:
        for name in kind.payloads:
            if name in fields:
                fields[name] = _payload(fields[name]) if self.payloads else None
        make: Callable[..., events.Event] = kind
        event = make(
            run_id=self.run_id,
            sequence=self.sequence + 1,
            time=self.clock.now(),
            position=position or f"{frame.position}.{frame.ordinal}",
            name=frame.declaration.qualified,
            source=source or _statement_in(frame) or frame.declaration.source,
            **fields,
        )
        if is_news := self.effects.note(event):
            self.sequence += 1
        for sink in self.sinks if is_news else self.replay_sinks:
            try:
                sink(event)
            except Exception:
                if not self._warned:
                    self._warned = True
                    logging.getLogger(__name__).exception("a trace sink failed")

    def call(self, frame: Frame) -> Awaitable[object]:
        """Perform a call between a `call` and a `return` event."""
        target = frame.declaration
        source = (frame.parent and _statement_in(frame.parent)) or target.source
        self.emit(
            events.Call,
            frame,
            frame.position,
            source,
            declared_as=target.kind,
            arguments=self.payloads and target.named(frame.arguments),
        )
        return self._until_return(frame, source)

    async def _until_return(self, frame: Frame, source: str | None) -> object:
        started = self.clock.monotonic()
        ending: dict[str, object] = {}
        try:
            result = await frame.declaration.perform(frame)
            ending = {"outcome": "done", "result": result}
            return result
        except BaseException as error:
            ending = {"outcome": outcome_of(error)}
            if isinstance(error, TbError):
                ending |= {"error": type(error).__name__, "message": error.message}
            raise
        finally:
            self.emit(
                events.Return,
                frame,
                frame.position,
                source,
                declared_as=frame.declaration.kind,
                seconds=self.clock.monotonic() - started,
                **ending,
            )


def _statement_in(frame: Frame) -> str | None:
    has_body = frame.declaration.kind in ("skill", "strategy")
    return sources.call_site() if has_body else None


def _payload(value: object) -> object:
    try:
        return to_json(value)
    except InvalidValue as error:  # tracing must not change how a run ends
        return f"<{error.message}>"
