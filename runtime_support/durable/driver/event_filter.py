"""Tells the events of a resumed run that are new from those that it replays."""

from collections.abc import Iterable
from itertools import count

from ...events import Event, Outcome, Return
from ..records import around, enclosing


def _key(event: Event) -> tuple[object, ...]:
    return event.kind, getattr(event, "target", None), getattr(event, "limit", None)


class EventFilter:
    def __init__(self, earlier: Iterable[Event]) -> None:
        self._seen: dict[str, set[tuple[object, ...]]] = {}
        # How each call last ended, unless something has happened in it since.
        self._endings: dict[str, Outcome] = {}
        for event in earlier:
            self.moved_on(around(event.position))
            if isinstance(event, Return):
                self._endings[event.position] = event.outcome
            else:
                self._seen.setdefault(event.position, set()).add(_key(event))

    def admits(self, event: Event) -> bool:
        if not self._seen:
            return True
        if isinstance(event, Return):
            ending = self._endings.get(event.position)
            # A branch of a failed group replays as cancelled, however it had ended.
            if ending and event.outcome in (ending, "cancelled"):
                return False
            self._endings[event.position] = event.outcome
        elif _key(event) in self._seen.get(event.position, ()):
            return False
        self.moved_on(around(event.position))
        return True

    def moved_on(self, position: str) -> None:
        """Something new happened here, so the calls around it will end anew."""
        for outer in enclosing(position) if self._endings else ():
            self._endings.pop(outer, None)

    def turn_begins(self, position: str) -> None:
        """If this is a retry, the reply and its choices replace earlier ones."""
        if self._seen.pop(position, None):
            for choice in count(1):
                if not self._seen.pop(f"{position}.{choice}", None):
                    break

    def is_live(self, position: str) -> bool:
        """Whether the agent whose answer streams here has not given it before."""
        return self._endings.get(around(position)) != "done"
