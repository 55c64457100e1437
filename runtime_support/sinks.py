"""Ready-made trace sinks: JSON Lines for machines, and a tree for people."""

import os
import sys
from typing import Self, TextIO

import msgspec

from . import events
from .running.terminal import one_line
from .values import json_text

__all__ = ["JsonLines", "Tree"]

_OWNER_ONLY = 0o600
_DIM, _RED, _GREEN, _YELLOW, _CYAN = "2", "31", "32", "33", "36"


class JsonLines:
    """Appends each event to a file that only its owner can read."""

    _file = -1

    def __init__(self, path: str | os.PathLike[str]) -> None:
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
        self._file = os.open(path, flags, _OWNER_ONLY)

    def __call__(self, event: events.Event) -> None:
        # One unbuffered write, so that lines from threads and processes never mix.
        os.write(self._file, msgspec.json.encode(event) + b"\n")

    def close(self) -> None:
        if self._file >= 0:
            os.close(self._file)
        self._file = -1

    __del__ = close  # or one made for each run would use up the process's files

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Tree:
    """Draws the call tree as it grows, a line an event, on standard error."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stderr
        self._color = self._stream.isatty() and not os.environ.get("NO_COLOR")
        self._open: set[tuple[str, str]] = set()

    def __call__(self, event: events.Event) -> None:
        if line := _line(event):
            indent, branch = self._place(event)
            color, text = line[0], one_line(line[1])
            where = f"  {branch}{one_line(event.source or '')}"
            if self._color:
                text, where = (
                    f"\x1b[{color}m{text}\x1b[0m",
                    f"\x1b[{_DIM}m{where}\x1b[0m",
                )
            print(f"{indent}{text}{where}", file=self._stream, flush=True)
        self.replayed(event)

    def replayed(self, event: events.Event) -> None:
        """Keep track of the open calls. A resumed run's earlier ones come only here."""
        if isinstance(event, events.Call):
            self._open.add((event.run_id, event.position))
        elif isinstance(event, events.Return):
            self._open.discard((event.run_id, event.position))

    def _place(self, event: events.Event) -> tuple[str, str]:
        """The indent, and the branch's number, since parallel lines interleave."""
        steps = event.position.split(".")
        above = [".".join(steps[:end]) for end in range(1, len(steps))]
        is_open = [(event.run_id, position) in self._open for position in above]
        calls = [*is_open, isinstance(event, events.Call | events.Return)]
        # A call directly inside something that is no call is a branch of a group.
        branches = [
            steps[end]
            for end in range(1, len(steps))
            if calls[end] and not calls[end - 1] and any(calls[:end])
        ]
        return "|  " * sum(is_open), "".join(f"[{index}] " for index in branches)


def _line(event: events.Event) -> tuple[str, str] | None:
    name = event.name.rpartition(".")[2]
    match event:
        case events.Call():
            return "1", f"{event.declared_as} {name}{_payload(event.arguments)}"
        case events.Return(outcome="done"):
            took = _duration(event.seconds)
            return _GREEN, f"{name} done in {took}{_payload(event.result)}"
        case events.Return(outcome="paused"):
            return _YELLOW, f"{name} paused"
        case events.Return():
            why = f" ({event.error})" if event.outcome == "failed" else ""
            color = _RED if event.outcome == "failed" else _YELLOW
            return color, f"{name} {event.outcome}{why}{_payload(event.message)}"
        case events.Turn(error=str()):
            return _RED, f"the model failed{_payload(event.message)}"
        case events.Turn(summary=True):
            return _DIM, "the model summed up the older turns"
        case events.Turn() if event.input_tokens:
            tokens = f"{event.input_tokens} tokens in, {event.output_tokens} out"
            return _DIM, f"the model replied in {_duration(event.seconds)} ({tokens})"
        case events.Decision():
            how = "automatic " if event.automatic else ""
            return _CYAN, f"{how}decision: {event.target}"
        case events.Refusal():
            detail = _payload(event.detail)
            return _RED, f"refusal: {event.target}, because {event.reason}{detail}"
        case events.Wait():
            role = f" by {event.role}" if event.role else ""
            return _YELLOW, f"waiting: {event.waits_for}{role}{_payload(event.context)}"
        case events.Settled():
            return _YELLOW, event.decision + (f" by {event.by}" if event.by else "")
        case events.BudgetSpent():
            return _RED, f"limit reached: {event.limit}"
        case events.Caught():
            return _YELLOW, f"on failure {event.family}{_payload(event.message)}"
    return None


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def _payload(data: object) -> str:
    return "" if data is None else f" {json_text(data)}"
