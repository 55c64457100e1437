"""Trace events as OpenTelemetry spans: `Runtime(trace=Spans())`."""

from .spans import Spans

__all__ = ["Spans"]
