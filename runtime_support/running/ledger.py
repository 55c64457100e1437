"""What has happened so far: the log behind `calls(X)` and `completed(X)`.

The log only grows, so what a read saw is told by the log's length at that moment. That
one number is all that a replay needs, in whatever order its branches then run.
"""

from collections.abc import Callable
from sys import maxsize
from typing import Any, Literal

import msgspec

from ..declared.declarations import Arguments, Declaration
from ..declared.reach import Reach

_NEVER = maxsize  # as an index in the log


class Moment(msgspec.Struct, frozen=True, gc=False):
    time: float  # seconds since the epoch
    facts: int  # the length of the log


class Fact(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A call `joined` when it passed its checks. Other kinds are `of` such a one."""

    kind: Literal["joined", "dropped", "completed", "undone"]
    of: int | None = None  # an index in the log; for `joined`, the one it replaces
    name: str = ""
    run: str = ""
    position: str = ""
    at: float = 0.0
    arguments: dict[str, Any] = {}
    # It has not started, and yet may: `joined` at a gate, or `dropped` by a halt.
    waiting: bool = False
    result: Any = None


class LoggedCall(msgspec.Struct, eq=False, gc=False):
    """One `joined` fact, with the indexes of those that followed from it."""

    fact: Fact
    joined: int
    # If its facts hold values, and not their JSON forms: what was called.
    target: Declaration | None = None
    completed: int | None = None
    dropped: int = _NEVER
    undone: int = _NEVER
    put_off: bool = False  # dropped by a halt: if it goes on, it must be checked again
    in_doubt: bool = False  # it repeats a try that may have acted
    decoded: dict[type, Any] = {}  # by the record that a reader wants

    def replace(self, earlier: "LoggedCall") -> None:
        """Stand for an earlier try at the same position."""
        if earlier.dropped == _NEVER:
            earlier.dropped = self.joined
            self.in_doubt = earlier.in_doubt or not earlier.fact.waiting


class Ledger:
    """Each change is made once, so a replay can ask for them all again."""

    def __init__(
        self,
        run_id: str,
        reach: Reach,
        facts: list[Fact],
        store: Callable[[Fact], None] | None,
    ) -> None:
        """`store` appends to `facts`, which begin with the session's earlier runs'.
        Without it they are never written out, so they hold values as they are."""
        self.facts = facts
        self.is_stored = store is not None
        # Later code may read them of a stored one.
        self.keeps_results = self.is_stored or reach.reads_results
        self._run_id = run_id
        self._add = store or facts.append
        self._stored = len(facts)
        self._loaded: dict[int, LoggedCall] = {}  # by index
        self._latest_at: dict[str, LoggedCall] = {}  # this run's, by position
        self._joined: dict[str, list[LoggedCall]] = {}
        self._completed: dict[str, list[tuple[int, LoggedCall]]] = {}
        if facts:
            for index in range(0 if reach.reads_calls else self._first(), len(facts)):
                self._load(index, facts[index])

    def _first(self) -> int:
        """The index of this run's first fact."""
        first = len(self.facts)
        for index in reversed(range(first)):
            if self.facts[index].kind == "joined":
                if self.facts[index].run != self._run_id:
                    break
                first = index
        return first

    def _load(self, index: int, fact: Fact) -> None:
        earlier = None if fact.of is None else self._loaded[fact.of]
        if earlier is None or fact.kind == "joined":
            call = self._loaded[index] = LoggedCall(fact, index)
            if earlier:
                call.replace(earlier)
            if fact.run == self._run_id:
                self._latest_at[fact.position] = call
            elif fact.waiting and not call.in_doubt:
                return  # its run has ended, so it will never start
            self._joined.setdefault(fact.name, []).append(call)
        else:
            self._note_end(earlier, index, fact)

    def _note_end(self, call: LoggedCall, index: int, fact: Fact) -> None:
        if fact.kind == "completed":
            call.completed = index
            self._completed.setdefault(call.fact.name, []).append((index, call))
        elif fact.kind == "undone":
            call.undone = index
        else:
            call.dropped, call.put_off = index, fact.waiting

    def _end(self, call: LoggedCall, fact: Fact) -> None:
        self._note_end(call, len(self.facts), fact)
        self._add(fact)

    def join(
        self,
        moment: Moment,
        target: Declaration,
        position: str,
        arguments: Arguments,
        waiting: bool,
    ) -> LoggedCall:
        """Nothing comes between a moment and its join, so a replay finds it there."""
        name, replaced = target.qualified, self._latest_at.get(position)
        if self.is_stored:
            earlier = self._loaded.get(moment.facts)
            if earlier and earlier.fact.position == position:
                return earlier
            arguments = {**target.arguments_json(arguments)}
        of, run = replaced.joined if replaced else None, self._run_id
        fact = Fact("joined", of, name, run, position, moment.time, arguments, waiting)
        call = LoggedCall(fact, len(self.facts), None if self.is_stored else target)
        if replaced:
            call.replace(replaced)
        self._add(fact)
        self._latest_at[position] = call
        self._joined.setdefault(name, []).append(call)
        return call

    def is_new(self, call: LoggedCall) -> bool:
        """Whether it joined in this attempt, so that no earlier one began it."""
        return call.joined >= self._stored

    def drop(self, call: LoggedCall, put_off: bool = False) -> None:
        """This try did nothing, which says nothing of an earlier one."""
        if call.dropped == _NEVER and not call.in_doubt:
            self._end(call, Fact("dropped", call.joined, waiting=put_off))

    def settle(self, call: LoggedCall) -> None:
        """Its handler has said that no try at it acted."""
        if call.dropped == _NEVER:
            self._end(call, Fact("dropped", call.joined))

    def drop_waiting_within(self, outer: str) -> None:
        for position, call in self._latest_at.items():
            if call.fact.waiting and position.startswith(f"{outer}."):
                self.drop(call)

    def complete(self, call: LoggedCall, at: float, result: object) -> None:
        self._end(call, Fact("completed", call.joined, at=at, result=result))

    def undo(self, position: str) -> None:
        call = self._latest_at.get(position)
        if call and call.undone == _NEVER:
            self._end(call, Fact("undone", call.joined))

    def calls(self, name: str, moment: Moment, but_for: str) -> list[LoggedCall]:
        """Leaves out this run's call at the position `but_for`."""
        if name not in self._joined:
            return []
        seen = moment.facts
        found = [c for c in self._joined[name] if c.joined < seen <= c.dropped]
        if but_for in self._latest_at:
            own = but_for, self._run_id
            return [c for c in found if (c.fact.position, c.fact.run) != own]
        return found

    def completed(self, name: str, moment: Moment) -> list[tuple[LoggedCall, Fact]]:
        """Each with the fact of its completion."""
        seen = moment.facts
        ended = self._completed.get(name, ())
        return [
            (c, self.facts[index]) for index, c in ended if index < seen <= c.undone
        ]
