"""Triggers as data. The `server` feature is what fires them."""

from collections.abc import Callable, Mapping

import msgspec


class Schedule(msgspec.Struct, frozen=True):
    when: str


class Route(msgspec.Struct, frozen=True):
    method: str
    path: str


class Payload:
    """An argument that comes from this place in a request's JSON body."""

    def __init__(self, *path: str) -> None:
        self.path = path


class Trigger(msgspec.Struct, frozen=True, kw_only=True):
    name: str  # qualified
    runs: Callable[..., object]
    on: Schedule | Route
    arguments: Mapping[str, object]  # by `.tb` name
    max_runs_per_day: int
    timeout_ms: int
