"""Shows what a model writes, as it writes it."""

import os
import sys

from .. import events
from ..running.terminal import plain


class StreamPrinter:
    """A trace sink. Pieces are provisional, so they go to standard error."""

    def __init__(self) -> None:
        self._dims = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
        self._passage: tuple[str, str, str] | None = None
        self._pieces: list[str] = []
        self._line_is_open = False

    @property
    def last_passage(self) -> str:
        return "".join(self._pieces)

    def __call__(self, event: events.Event) -> None:
        if not isinstance(event, events.Piece):
            self._end_line()
            return
        text, reasoning = plain(event.text), isinstance(event, events.Reasoning)
        if (passage := (event.run_id, event.position, event.kind)) != self._passage:
            self._end_line()
            self._passage, self._pieces = passage, []
            text = f"(reasoning) {text}" if reasoning else text
        self._pieces.append(event.text)
        self._line_is_open = True
        shown = f"\x1b[2m{text}\x1b[0m" if reasoning and self._dims else text
        print(shown, end="", file=sys.stderr, flush=True)

    def _end_line(self) -> None:
        if self._line_is_open:
            print(file=sys.stderr, flush=True)
        self._line_is_open = False
