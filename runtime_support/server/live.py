"""Tells this process's event streams what the runs that it drives are doing."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from .. import events
from ..cli.relay import Relay, Written


class Follower:
    def __init__(self, written: list[Written]) -> None:
        self.written = written
        self.has_new_events = True
        self.is_dismissed = False
        self.woken = asyncio.Event()


class LiveEvents:
    """A trace sink. It has a `relay` if agents' words are streamed."""

    is_internal = True

    def __init__(self, relay: Relay | None) -> None:
        self.relay = relay
        self._followers: dict[str, set[Follower]] = {}

    @property
    def open(self) -> int:
        return sum(map(len, self._followers.values()))

    @contextmanager
    def following(self, run_id: str) -> Iterator[Follower]:
        follower = Follower([*self.relay.so_far(run_id)] if self.relay else [])
        followers = self._followers.setdefault(run_id, set())
        followers.add(follower)
        try:
            yield follower
        finally:
            followers.remove(follower)
            if not followers:
                del self._followers[run_id]

    def dismiss_all(self) -> None:
        for followers in self._followers.values():
            for follower in followers:
                follower.is_dismissed = True
                follower.woken.set()

    def __call__(self, event: events.Event) -> None:
        written = self.relay(event) if self.relay else None
        for follower in self._followers.get(event.run_id, ()):
            follower.written += [written] if written else ()
            follower.has_new_events |= not isinstance(event, events.Piece)
            follower.woken.set()
