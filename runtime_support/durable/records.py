"""What is stored of a run. These shapes, as JSON, are the format.

Reading them needs none of the run's own modules.
"""

from __future__ import annotations

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec

from ..declared.limits import Usage
from ..errors import DecisionRefused, StoreError
from ..events import AnyEvent
from ..requests import HumanRequest, Settlement
from ..stored_errors import StoredError
from .encoding import decode, encode
from .pins import Pin

FORMAT = 1

Status: TypeAlias = Literal[
    "accepted",  # stored, and never driven
    "running",
    "interrupted",  # by a kill, a cancelled caller, a set-up fault or the store
    "paused",
    "unknown",  # a tool call may have acted, and waits for an operator
    "done",
    "failed",
    "stopped",
    "cancelled",
]
ENDED: tuple[Status, ...] = ("done", "failed", "stopped", "cancelled")


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """One effect: what was asked, and once it has `ended`, what came of it."""

    kind: Literal["tool", "turn", "human", "show"]
    name: str  # the tool, the agent, or where the statement is
    asked: Any
    lane: str = ""
    ended: bool = False
    result: Any = None
    error: StoredError | None = None


class Commit(msgspec.Struct, omit_defaults=True):
    """One row of a journal: what changed since the row before. `None` voids."""

    pin: Pin | None = None
    records: dict[str, Record | None] = {}  # by position
    failures: dict[str, StoredError | None] = {}  # by the position of the branch
    credits: dict[str, list[int]] = {}  # by lane
    usage: Usage | None = None
    result: Any = None
    error: StoredError | None = None


class StoredRequest(msgspec.Struct, frozen=True):
    request: HumanRequest
    state: Literal["open", "settled", "withdrawn"] = "open"
    settlement: Settlement | None = None

    def still_open(self) -> HumanRequest:
        """The request, or `DecisionRefused` if it can no longer be decided."""
        name = f"request {self.request.id}"
        if earlier := self.settlement:
            how = "has" if earlier.decision == "expired" else "was already"
            raise DecisionRefused(f"{name} {how} {earlier.decision}")
        if self.state != "open":
            raise DecisionRefused(f"{name} was withdrawn: its run no longer waits")
        return self.request


class RunSummary(msgspec.Struct, kw_only=True):
    id: str
    status: Status
    entry: str
    labels: dict[str, str]
    trigger: str | None
    created: float  # seconds since the epoch
    updated: float  # when it last started or stopped being driven


class ShownRun(msgspec.Struct, kw_only=True):
    """A summary as the command line and the server give it."""

    id: str
    status: Status
    entry: str
    labels: dict[str, str]
    trigger: str | None
    created: datetime
    updated: datetime


def run_fields(run: RunSummary) -> dict[str, Any]:
    """The fields of a `ShownRun`."""
    fields = {name: getattr(run, name) for name in ShownRun.__struct_fields__}
    for name in ("created", "updated"):
        fields[name] = datetime.fromtimestamp(int(fields[name]), UTC)
    return fields


class StoredRun(RunSummary, kw_only=True):
    """A whole run. `result` is JSON-shaped, and `error` is why it last broke off."""

    format: int = FORMAT
    pin: Pin
    result: Any = None
    error: StoredError | None = None
    usage: Usage = Usage()
    records: dict[str, Record] = {}
    failures: dict[str, StoredError] = {}
    credits: dict[str, list[int]] = {}
    requests: list[StoredRequest] = []
    events: list[AnyEvent] = []
    commits: int = 0

    @classmethod
    def new(cls, pin: Pin, now: float) -> StoredRun:
        return cls(
            id=pin.id,
            status="running",
            entry=pin.entry,
            labels=pin.labels,
            trigger=None,
            created=now,
            updated=now,
            pin=pin,
        )

    def apply(self, commit: Commit) -> None:
        self.pin = commit.pin or self.pin
        self.usage = commit.usage or self.usage
        self.result, self.error = commit.result, commit.error
        self.credits |= commit.credits
        _merge(self.records, commit.records)
        _merge(self.failures, commit.failures)

    @property
    def open_requests(self) -> list[HumanRequest]:
        """Those past their deadline too, until a resume finds them expired."""
        return [stored.request for stored in self.requests if stored.state == "open"]

    @property
    def unknown_calls(self) -> dict[str, Record]:
        """The tool calls that started and did not end, by position."""
        return {
            position: record
            for position, record in self.records.items()
            if record.kind == "tool" and not record.ended
        }

    def to_text(self) -> str:
        return encode(self) + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the run to a file that only its owner can read."""
        try:
            with open(path, "w", encoding="utf-8", opener=open_private) as file:
                file.write(self.to_text())
        except OSError as error:
            raise StoreError(f"cannot write {path}: {error.strerror}") from error

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> StoredRun:
        try:
            data = Path(path).read_bytes()
            check_format(path, decode(data, _Versioned).format)
            return decode(data, cls)
        except OSError as error:
            raise StoreError(f"cannot read {path}: {error.strerror}") from error
        except (ValueError, RecursionError) as error:
            raise StoreError(f"{path} is not an exported run: {error}") from None


class _Versioned(msgspec.Struct):
    format: int


def check_format(path: object, found: int) -> None:
    if found > FORMAT:
        raise StoreError(
            f"{path} is in format {found}, and this package reads up to {FORMAT}: "
            "build it again with a newer tbc"
        )


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def within(position: str, outer: str) -> bool:
    return position == outer or position.startswith(f"{outer}.")


def enclosing(position: str) -> list[str]:
    """The position and all that it is within, innermost first."""
    found = []
    while position:
        found.append(position)
        position = position.rpartition(".")[0]
    return found


def _merge(into: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if value is None:
            into.pop(key, None)
        else:
            into[key] = value
