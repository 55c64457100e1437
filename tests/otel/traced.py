"""A package's `Spans` on the real SDK, and what that has exported."""

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


class Traced:
    def __init__(self, desk):
        self.exporter = InMemorySpanExporter()
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.span = self.provider.get_tracer("host").start_as_current_span
        self.sink = desk.module("runtime.otel").Spans(self.provider)

    @property
    def spans(self):
        return self.exporter.get_finished_spans()

    def named(self, name):
        return next(span for span in self.spans if span.name == name)

    def paths(self):
        """The path from the root to each span that has no child, and start afresh."""
        by_id = {span.context.span_id: span for span in self.spans}
        parents = {span.parent.span_id for span in self.spans if span.parent}
        self.exporter.clear()

        def path(span):
            above = f"{path(by_id[span.parent.span_id])} > " if span.parent else ""
            return above + span.name

        return [path(span) for id, span in by_id.items() if id not in parents]
