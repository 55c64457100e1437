"""What this process and its store are doing, in Prometheus's text format.

Every label's value is a name from the source or a fixed word, never a caller's text.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import TypeAlias

from .. import events
from ..durable.records import Counts
from ..durable.store import Worker

PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0, float("inf"))

Labels: TypeAlias = tuple[tuple[str, str], ...]


def _sample(name: str, labels: Labels, value: float) -> str:
    listed = ",".join(f'{key}="{text}"' for key, text in labels)
    return f"tbc_{name}{{{listed}}} {value}" if labels else f"tbc_{name} {value}"


def _heading(name: str, kind: str, about: str) -> Iterator[str]:
    yield f"# HELP tbc_{name} {about}"
    yield f"# TYPE tbc_{name} {kind}"


def _family(name: str, about: str, values: Mapping[Labels, float]) -> Iterator[str]:
    yield from _heading(name, "counter" if name.endswith("_total") else "gauge", about)
    yield from (_sample(name, labels, value) for labels, value in values.items())


def _by_status(counts: Iterable[tuple[str, int]]) -> dict[Labels, float]:
    return {(("status", status),): count for status, count in counts}


class _Histogram:
    def __init__(self, name: str, about: str) -> None:
        self._name, self._about = name, about
        self._counts: dict[Labels, list[int]] = {}
        self._sums: dict[Labels, float] = {}

    def observe(self, seconds: float, **given: str) -> None:
        if (labels := tuple(given.items())) not in self._counts:
            self._counts[labels], self._sums[labels] = [0] * len(_BUCKETS), 0.0
        self._counts[labels][bisect_left(_BUCKETS, seconds)] += 1
        self._sums[labels] += seconds

    def lines(self) -> Iterator[str]:
        yield from _heading(name := self._name, "histogram", self._about)
        for labels, counts in self._counts.items():
            for bound, count in zip(_BUCKETS, accumulate(counts), strict=True):
                le = str(bound).replace("inf", "+Inf")
                yield _sample(f"{name}_bucket", (*labels, ("le", le)), count)
            yield _sample(f"{name}_sum", labels, self._sums[labels])
            yield _sample(f"{name}_count", labels, sum(counts))


class Metrics:
    """A trace sink."""

    is_internal = True  # it may hear of a result before that is stored

    def __init__(self) -> None:
        self.requests = _Histogram("http_request_seconds", "Time until a reply begins.")
        self._calls = _Histogram("tool_call_seconds", "Tool calls, by how they ended.")
        self._turns = _Histogram("model_turn_seconds", "Attempts at a model's reply.")
        self._tokens = Counter[Labels]()

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Return) and event.declared_as == "tool":
            self._calls.observe(event.seconds, tool=event.name, outcome=event.outcome)
        elif isinstance(event, events.Turn):
            outcome, agent = "failed" if event.error else "done", ("agent", event.name)
            self._turns.observe(event.seconds, agent=event.name, outcome=outcome)
            self._tokens[agent, ("kind", "input")] += event.input_tokens
            self._tokens[agent, ("kind", "output")] += event.output_tokens

    def text(self, counts: Counts | None, worker: Worker | None, streams: int) -> str:
        """`counts` is None while the store cannot be read."""
        families: list[tuple[str, str, Mapping[Labels, float]]] = [
            ("store_up", "1 if the store can be read.", {(): int(counts is not None)}),
            ("event_streams", "Streams open on this process.", {(): streams}),
            ("tokens_total", "Tokens that this process has used.", self._tokens),
        ]
        if counts:
            families += [
                (
                    "runs",
                    "Stored runs that have not ended.",
                    _by_status(counts.runs.items()),
                ),
                (
                    "open_requests",
                    "Requests that wait for a person.",
                    {(): counts.open_requests},
                ),
            ]
        if worker:
            families += [
                (
                    "active_runs",
                    "Runs that this process drives now.",
                    {(): worker.active},
                ),
                (
                    "attempts_total",
                    "How this process left the runs that it drove.",
                    _by_status(worker.attempts.items()),
                ),
            ]
        parts = [_family(*family) for family in families]
        parts += (each.lines() for each in (self.requests, self._calls, self._turns))
        return "".join(f"{line}\n" for part in parts for line in part)
