"""Tells this process's event streams what the runs that it drives are doing."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from .. import events
from ..cli.relay import Relay, Written

# Each stream reads the store, and an end user is anyone at all.
MOST_END_USER_STREAMS = 8


class Follower:
    def __init__(self, written: list[Written], is_end_user: bool) -> None:
        self.written = written
        self.is_end_user = is_end_user
        self.has_new_events = True
        self.is_dismissed = False
        self.woken = asyncio.Event()

    def dismiss(self) -> None:
        self.is_dismissed = True
        self.woken.set()


class LiveEvents:
    """A trace sink. It has a `relay` if agents' words are streamed."""

    is_internal = True

    def __init__(self, relay: Relay | None) -> None:
        self.relay = relay
        self._followers: dict[str, list[Follower]] = {}  # oldest first

    @property
    def open(self) -> int:
        return sum(map(len, self._followers.values()))

    @contextmanager
    def following(self, run_id: str, is_end_user: bool) -> Iterator[Follower]:
        written = [*self.relay.so_far(run_id)] if self.relay else []
        followers = self._followers.setdefault(run_id, [])
        followers.append(follower := Follower(written, is_end_user))
        if is_end_user:  # the oldest gives way, since its page is likely gone
            theirs = [each for each in followers if each.is_end_user]
            for each in theirs[:-MOST_END_USER_STREAMS]:
                each.dismiss()
        try:
            yield follower
        finally:
            followers.remove(follower)
            if not followers:
                del self._followers[run_id]

    def dismiss_all(self) -> None:
        for followers in self._followers.values():
            for follower in followers:
                follower.dismiss()

    def __call__(self, event: events.Event) -> None:
        written = self.relay(event) if self.relay else None
        for follower in self._followers.get(event.run_id, ()):
            follower.written += [written] if written else ()
            follower.has_new_events |= not isinstance(event, events.Piece)
            follower.woken.set()
