"""A run as its activities and entries leave it.

The workflow and those who read its history both keep one, so they cannot disagree.
"""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime

from msgspec.structs import replace

from ..durable.pins import Pin
from ..durable.playback import asked_of_person
from ..durable.records import Record, StoredRequest, StoredRun
from ..errors import DecisionRefused, ProviderError, RunFailed
from ..requests import HumanRequest
from ..stored_errors import StoredError
from .wire import Decision, Entry, Reply


class Ledger:
    def __init__(self, pin: Pin, now: float) -> None:
        self.run = StoredRun.new(pin, now)
        self.run.status = "accepted"
        self.requests: dict[str, StoredRequest] = {}  # by position
        self.prepared = False
        self.breaks = 0  # how many attempts have ended in an error

    @property
    def open_requests(self) -> list[HumanRequest]:
        return [each.request for each in self.requests.values() if each.state == "open"]

    def request(self, position: str) -> StoredRequest:
        if found := self.requests.get(position):
            return found
        raise DecisionRefused(f"the store has no request '{self.run.id}:{position}'")

    def apply(self, entry: Entry) -> None:
        run = self.run
        if entry.commit:
            why = run.error  # belongs to the status, and lasts as long
            run.apply(entry.commit)
            run.error = why
        if entry.status:
            run.status = entry.status
            run.error = entry.commit.error if entry.commit else None
            self.breaks += run.error is not None
        if prepared := entry.prepared:
            self.prepared = True
            run.pin = replace(
                run.pin,
                code=prepared.code,
                guided=prepared.guided,
                limits=prepared.limits,
            )
        if entry.opened:
            request, name, lane = entry.opened
            self.requests[request.position] = StoredRequest(request)
            asked = Record("human", name, asked_of_person(request), lane)
            run.records[request.position] = asked
        if entry.decided:
            self._decide(entry.decided)
        for position in entry.withdrawn:
            self._withdraw(position)

    def _decide(self, decision: Decision) -> None:
        position, settlement = decision.position, decision.settlement
        request, records = self.requests[position].request, self.run.records
        self.requests[position] = StoredRequest(
            request, "settled" if settlement else "withdrawn", settlement
        )
        records[position] = replace(
            records[position], ended=True, result=settlement, error=decision.error
        )

    def _withdraw(self, position: str) -> None:
        self.requests[position] = replace(self.requests[position], state="withdrawn")

    def withdraw_all(self) -> None:
        for request in self.open_requests:
            self._withdraw(request.position)

    def deadlines(self) -> dict[str, datetime | None]:
        waiting = (each for each in self.requests.values() if each.state != "settled")
        return {each.request.position: each.request.deadline for each in waiting}

    def restore(self, deadlines: Mapping[str, datetime | None]) -> None:
        for position in deadlines.keys() & self.requests.keys():
            known = self.requests[position]
            request = replace(known.request, deadline=deadlines[position])
            self.requests[position] = replace(known, request=request)

    def began(self, position: str, asked: Record) -> None:
        self.run.records[position] = replace(asked, ended=asked.kind == "show")

    def ended(self, position: str, reply: Reply) -> None:
        records, error = self.run.records, reply.error
        if error is None or isinstance(error.revive(), RunFailed):
            records[position] = replace(
                records[position], ended=True, result=reply.result, error=error
            )
        elif error.kind != "OutcomeUnknown":  # a fault in the set-up: nothing was done
            del records[position]

    def lost(self, position: str, why: str) -> Reply:
        """The reply that stands in for one that never came."""
        record = self.run.records[position]
        if record.kind == "show":
            return Reply()
        message = f"no reply came from the worker that had {record.name} ({why})"
        if record.kind == "turn":
            error = ProviderError.__name__
            return Reply(error=StoredError(error, message, None, (position,), 0.0))
        message += ", and it may have acted"
        return Reply(error=StoredError("OutcomeUnknown", message, None, (position,)))
