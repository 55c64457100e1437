"""The sink that opens a span for each call.

A sink is usually called in the task that makes the call. Then the call's span is made
current there, so each branch and handler inherits the right parent. Events that arrive
from elsewhere, as from Temporal, find theirs by run and position.
"""

from __future__ import annotations

from threading import Lock

from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanContext, SpanKind, StatusCode

from .. import events
from ..durable.records import enclosing
from ..sources import PACKAGE
from . import conventions
from .conventions import ERROR_TYPE, PROVIDER, Attributes

_OPEN_CALL = context.create_key("tb call")
# A run that moves to another worker never reports its end here.
_MOST_CALLS_INDEXED = 20_000


class Spans:
    """A trace sink. With no `tracer_provider` it uses the global one.

    Values reach spans only with `payloads` here and `trace_payloads` on the runtime.
    """

    def __init__(
        self,
        tracer_provider: trace.TracerProvider | None = None,
        *,
        payloads: bool = False,
    ) -> None:
        self._tracer = trace.get_tracer(
            f"{PACKAGE}.runtime", tracer_provider=tracer_provider
        )
        self._payloads = payloads
        self._index: dict[tuple[str, str], _OpenCall] = {}
        self._indexing = Lock()

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.Call():
                self._enter(event, replayed=False)
            case events.Return():
                self._leave(event, replayed=False)
            case events.Turn():
                self._turn(event)
            case events.Piece():
                pass
            case _:
                self._moment(event)

    def replayed(self, event: events.Event) -> None:
        """A resumed run passes an event that an earlier attempt reported."""
        if isinstance(event, events.Call):
            self._enter(event, replayed=True)
        elif isinstance(event, events.Return):
            self._leave(event, replayed=True)

    def _around(self, event: events.Event, itself: bool = False) -> _OpenCall | None:
        """The innermost open call that encloses the event, or that it is about."""
        positions = enclosing(event.position)[0 if itself else 1 :]
        call = _current_call(event)
        is_ours = call and call.sink is self and not call.ended
        for position in positions:
            # The context comes first, since it is right even if two runs share an id.
            if call and is_ours and call.event.position == position:
                return call
            if indexed := self._index.get((event.run_id, position)):
                return indexed
        return None

    def _enter(self, event: events.Call, replayed: bool) -> None:
        call = _OpenCall(self, event, self._around(event), replayed)
        with self._indexing:
            self._index[event.run_id, event.position] = call
            if len(self._index) > _MOST_CALLS_INDEXED:
                del self._index[next(iter(self._index))]
        current = call if replayed else call.span()
        context.attach(
            context.set_value(_OPEN_CALL, call, trace.set_span_in_context(current))
        )

    def _leave(self, event: events.Return, replayed: bool) -> None:
        call = self._around(event, itself=True)
        if call is None or call.event.position != event.position:
            if replayed:
                return
            call = _OpenCall(self, _beginning(event), call, replayed=True)
        self._end_turn(call)  # if a limit or a cancel came before the next attempt
        call.ended = True
        with self._indexing:
            self._index.pop((event.run_id, event.position), None)
        # Not `detach`, which needs calls to end in order, and in their own contexts.
        while (current := _current_call(event)) and current.ended:
            context.attach(current.before)
        if call.started or not replayed:
            span = call.span()
            attributes = conventions.of_return(event, self._payloads)
            span.set_attributes(attributes)
            self._end(span, attributes, event)

    def _turn(self, event: events.Turn) -> None:
        agent = self._around(event)
        if agent is None:
            self._chat([event], None)
            return
        agent.attempts.append(event)
        if not event.retried:
            self._end_turn(agent)

    def _end_turn(self, agent: _OpenCall) -> None:
        attempts, agent.attempts = agent.attempts, []
        if attempts:
            if provider := attempts[-1].provider:
                agent.span().set_attribute(PROVIDER, provider)
            self._chat(attempts, agent)

    def _chat(self, attempts: list[events.Turn], agent: _OpenCall | None) -> None:
        name, attributes = conventions.of_turn(attempts)
        began = attempts[0].time - attempts[0].seconds
        span = self._start(name, attributes, agent, began, SpanKind.CLIENT)
        for failed in attempts[:-1]:
            retry = conventions.of_retry(failed, self._payloads)
            span.add_event(*retry, _nanoseconds(failed.time))
        self._end(span, attributes, attempts[-1])

    def _moment(self, event: events.Event) -> None:
        name, attributes = conventions.of_moment(event, self._payloads)
        if call := self._around(event):
            call.span().add_event(name, attributes, _nanoseconds(event.time))
        else:
            self._start(name, attributes, None, event.time).end(
                _nanoseconds(event.time)
            )

    def _start_call(self, call: _OpenCall) -> Span:
        caller = call.parent.event if call.parent else None
        name, attributes = conventions.of_call(call.event, caller, self._payloads)
        if call.replayed:
            attributes["tb.resumed"] = True
        parent = call.parent or trace.get_current_span(call.before)
        return self._start(name, attributes, parent, call.event.time)

    def _start(
        self,
        name: str,
        attributes: Attributes,
        parent: Span | None,
        time: float,
        kind: SpanKind = SpanKind.INTERNAL,
    ) -> Span:
        under = None if parent is None else trace.set_span_in_context(parent)
        return self._tracer.start_span(
            name, under, kind, attributes, start_time=_nanoseconds(time)
        )

    def _end(
        self, span: Span, attributes: Attributes, event: events.Return | events.Turn
    ) -> None:
        if ERROR_TYPE in attributes:
            span.set_status(StatusCode.ERROR, event.message if self._payloads else None)
        span.end(_nanoseconds(event.time))


class _OpenCall(trace.NonRecordingSpan):
    """A call under way. It stands in for its span, and starts that when asked for it.

    Nothing asks for a replayed call's span until something new happens inside it. So a
    resumed run shows its new work and the path to it, and nothing else.
    """

    def __init__(
        self, sink: Spans, event: events.Call, parent: _OpenCall | None, replayed: bool
    ) -> None:
        self.sink = sink
        self.event = event
        self.parent = parent
        self.replayed = replayed
        self.before = context.get_current()
        self.started: Span | None = None
        self.ended = False
        self.attempts: list[events.Turn] = []  # at an agent's turn that is not over
        self._starting = Lock()  # handlers in threads may ask at once

    def span(self) -> Span:
        with self._starting:
            if self.started is None:
                self.started = self.sink._start_call(self)
            return self.started

    def get_span_context(self) -> SpanContext:
        return self.span().get_span_context()

    def __repr__(self) -> str:
        return f"<the call of {self.event.name}>"


def _current_call(event: events.Event) -> _OpenCall | None:
    call = context.get_value(_OPEN_CALL)
    if isinstance(call, _OpenCall) and call.event.run_id == event.run_id:
        return call
    return None


def _beginning(event: events.Return) -> events.Call:
    """For a call that began where this sink did not see it."""
    shared = {name: getattr(event, name) for name in events.Event.__struct_fields__}
    shared["time"] -= event.seconds
    return events.Call(**shared, declared_as=event.declared_as)


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
