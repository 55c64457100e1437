"""Tells this process's event streams what the runs that it drives are doing.

Pieces of text and reasoning are never stored, so they reach a reader only this way.
"""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from .. import events
from ..running.runs import ENTRY_POSITION

_MOST_PIECES, _MOST_RUNS = 10_000, 1024


class Follower:
    def __init__(self, pieces: deque[events.Piece]) -> None:
        self.pieces = pieces
        self.has_new_events = True
        self.woken = asyncio.Event()


class LiveEvents:
    """A trace sink."""

    def __init__(self) -> None:
        self._followers: dict[str, set[Follower]] = {}
        # For a reader who comes in the middle of a turn.
        self._so_far: dict[str, deque[events.Piece]] = {}

    @contextmanager
    def following(self, run_id: str) -> Iterator[Follower]:
        follower = Follower(deque(self._so_far.get(run_id, ()), _MOST_PIECES))
        followers = self._followers.setdefault(run_id, set())
        followers.add(follower)
        try:
            yield follower
        finally:
            followers.remove(follower)
            if not followers:
                del self._followers[run_id]

    def wake_all(self) -> None:
        for followers in self._followers.values():
            for follower in followers:
                follower.woken.set()

    def __call__(self, event: events.Event) -> None:
        followers = self._followers.get(event.run_id, ())
        if not isinstance(event, events.Piece):
            if isinstance(event, events.Return) and event.position == ENTRY_POSITION:
                self._so_far.pop(event.run_id, None)
            for follower in followers:
                follower.has_new_events = True
                follower.woken.set()
        # An inner agent writes for the program, which decides what the caller gets.
        elif event.position.rpartition(".")[0] == ENTRY_POSITION:
            self._keep(event)
            for follower in followers:
                follower.pieces.append(event)
                follower.woken.set()

    def _keep(self, piece: events.Piece) -> None:
        if piece.run_id not in self._so_far:
            if len(self._so_far) >= _MOST_RUNS:  # those ended in other processes
                del self._so_far[next(iter(self._so_far))]
            self._so_far[piece.run_id] = deque(maxlen=_MOST_PIECES)
        self._so_far[piece.run_id].append(piece)
