"""What has happened so far: the log behind `calls(X)` and `completed(X)`.

The log only grows, so what a read saw is told by the log's length at that moment. That
one number is all that a replay needs, in whatever order its branches then run.
"""

from collections.abc import Callable, Mapping, Sequence
from sys import maxsize
from types import MappingProxyType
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
    """A call that joined, with the index in the log of each thing that befell it."""

    joined: int
    name: str
    run: str
    position: str
    at: float
    arguments: dict[str, Any]
    waiting: bool  # at a gate
    # If it holds values, and not their JSON forms: what was called.
    target: Declaration | None = None
    completed: int = _NEVER
    dropped: int = _NEVER
    undone: int = _NEVER
    put_off: bool = False  # dropped by a halt: if it goes on, it must be checked again
    in_doubt: bool = False  # it repeats a try that may have acted
    ending: Fact | None = None  # that of its completion
    decoded: Mapping[type, Any] = MappingProxyType(
        {}
    )  # by the record that a reader wants

    def replace(self, earlier: "LoggedCall") -> None:
        """Stand for an earlier try at the same position."""
        if earlier.dropped == _NEVER:
            earlier.dropped = self.joined
            self.in_doubt = earlier.in_doubt or not earlier.waiting


class Ledger:
    """Of a run in memory. Its facts are never written out, so it only counts them."""

    def __init__(self, run_id: str, keeps_results: bool) -> None:
        self.length = 0
        self.keeps_results = keeps_results
        self._run_id = run_id
        self._first_own = 0  # an id cannot tell, since a pruned run's may come again
        self._latest_at: dict[str, LoggedCall] = {}  # this run's, by position
        self._joined: dict[str, list[LoggedCall]] = {}
        self._completed: dict[str, list[LoggedCall]] = {}

    def join(
        self,
        moment: Moment,
        target: Declaration,
        position: str,
        arguments: Arguments,
        waiting: bool,
    ) -> LoggedCall:
        index, name = self.length, target.qualified
        call = LoggedCall(
            index, name, self._run_id, position, moment.time, arguments, waiting, target
        )
        if position in self._latest_at:
            call.replace(self._latest_at[position])
        self._latest_at[position], self.length = call, index + 1
        self._joined.setdefault(name, []).append(call)
        return call

    def _end(self, call: LoggedCall, fact: Fact) -> None:
        if fact.kind == "completed":
            call.completed, call.ending = self.length, fact
            self._completed.setdefault(call.name, []).append(call)
        elif fact.kind == "undone":
            call.undone = self.length
        else:
            call.dropped, call.put_off = self.length, fact.waiting
        self.length += 1

    def is_new(self, call: LoggedCall) -> bool:
        """Whether it joined in this attempt, so that no earlier one began it."""
        return True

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
            if call.waiting and position.startswith(f"{outer}."):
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
            own = self._first_own
            return [c for c in found if c.position != but_for or c.joined < own]
        return found

    def completed(self, name: str, moment: Moment) -> list[LoggedCall]:
        seen, ended = moment.facts, self._completed.get(name, ())
        return [c for c in ended if c.completed < seen <= c.undone]


class StoredLedger(Ledger):
    """Each change is made once, so a replay can ask for them all again."""

    def __init__(
        self,
        run_id: str,
        reach: Reach,
        facts: Sequence[Fact],
        earlier: int,
        store: Callable[[Fact], None],
    ) -> None:
        """`facts` begin with so many of the session's `earlier` runs."""
        super().__init__(run_id, keeps_results=True)  # later code may read them
        self._store, self._first_own = store, earlier
        self._loaded: dict[int, LoggedCall] = {}  # by index
        self._tries: dict[str, list[LoggedCall]] = {}  # this run's, by position
        self.length = 0 if reach.reads_calls else earlier
        for fact in facts[self.length :]:
            self._load(fact)

    def _load(self, fact: Fact) -> None:
        earlier = None if fact.of is None else self._loaded[fact.of]
        if earlier and fact.kind != "joined":
            return super()._end(earlier, fact)
        call = self._loaded[self.length] = LoggedCall(
            self.length,
            fact.name,
            fact.run,
            fact.position,
            fact.at,
            fact.arguments,
            fact.waiting,
        )
        self.length += 1
        if earlier:
            call.replace(earlier)
        if call.joined >= self._first_own:
            self._latest_at[fact.position] = call
            self._tries.setdefault(fact.position, []).append(call)
        elif fact.waiting and not call.in_doubt:
            return  # its run has ended, so it will never start
        self._joined.setdefault(fact.name, []).append(call)

    def join(
        self,
        moment: Moment,
        target: Declaration,
        position: str,
        arguments: Arguments,
        waiting: bool,
    ) -> LoggedCall:
        """A replay finds the join that followed its moment.

        That is the very next fact, unless code that kept no log took the moment.
        """
        tries = self._tries.setdefault(position, [])
        for earlier in tries:
            if earlier.joined >= moment.facts or earlier.ending:  # as when supplied
                return earlier
        replaced = self._latest_at.get(position)
        as_json: Arguments = {**target.arguments_json(arguments)}
        call = super().join(moment, target, position, as_json, waiting)
        tries.append(call)
        call.target, of = None, replaced.joined if replaced else None
        self._store(
            Fact("joined", of, call.name, call.run, position, call.at, as_json, waiting)
        )
        return call

    def _end(self, call: LoggedCall, fact: Fact) -> None:
        super()._end(call, fact)
        self._store(fact)

    def is_new(self, call: LoggedCall) -> bool:
        return call.joined not in self._loaded
