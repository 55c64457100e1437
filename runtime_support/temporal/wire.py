"""What passes through Temporal. These shapes, as JSON, are in every run's history."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from hashlib import sha256
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from ..declared.limits import Limits
from ..durable.encoding import decode, encode
from ..durable.pins import Pin
from ..durable.records import Commit, Record, Status
from ..errors import StoreError, TbError
from ..requests import HumanRequest, Settlement
from ..stored_errors import StoredError

T = TypeVar("T")

# Raise this when a workflow would issue other commands for the same history.
VERSION = 1
WORKFLOW = "tb.run"
PREPARE, PERFORM = "tb.prepare", "tb.perform"
DECIDE, RESUME, SUPPLY = "decide", "resume", "supply"
EVENTS = "events"
# The keys of a workflow's memo.
ABOUT, STATUS, ENTRY = "about", "status", "entry"
CANCELLED = "cancelled through tbc"

_MIB = 1024 * 1024
_LONGEST_MESSAGE = 10_000


class ServerLimits(msgspec.Struct, frozen=True, kw_only=True):
    """The server's limits, which a run keeps clear of. These are its defaults."""

    payload_bytes: int = 2 * _MIB
    history_bytes: int = 50 * _MIB
    history_events: int = 51_200

    @property
    def largest(self) -> int:
        """The most JSON in one payload. The rest is for its envelope and a codec."""
        return self.payload_bytes * 95 // 100

    def too_large(self, what: str, value: RawValue, share: int = 1) -> str | None:
        if size(value) <= (most := self.largest // share):
            return None
        return (
            f"{what} would take {size(value):,} bytes, and Temporal's payload limit "
            f"allows {most:,}: keep large data elsewhere, and pass a reference to it"
        )


class LimitReached(StoreError):
    """Going on would break one of the server's limits, so the run fails."""


class Start(msgspec.Struct, frozen=True):
    version: int
    pin: Pin
    limits: ServerLimits
    retry_for: float


class About(msgspec.Struct, frozen=True):
    """Enough to list a run without reading its history."""

    entry: str
    labels: dict[str, str]


class Prepared(msgspec.Struct, frozen=True):
    """The parts of a pin that the workers settle, since they have the providers."""

    code: dict[str, str]
    guided: tuple[str, ...]
    limits: Limits


class Preparation(msgspec.Struct, frozen=True):
    pin: Pin
    first: bool
    code: dict[str, str]  # what the worker must have


class Excerpt(msgspec.Struct, frozen=True):
    """The messages of the agent call at `talk`, from index `start` on."""

    talk: str
    start: int
    messages: list[Any]


class Job(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An activity's input. A turn carries only the messages that are new."""

    position: str
    asked: Record
    code: str
    agent: str | None = None
    excerpt: Excerpt | None = None
    attempt: int = 0
    closing: bool = False


class Reply(msgspec.Struct, frozen=True, omit_defaults=True):
    """The result of an activity. Our errors travel as data, so that a
    payload codec covers them and no traceback enters the history."""

    result: Any = None
    error: StoredError | None = None


class Entry(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Something that a workflow did, other than to run an activity."""

    status: Status | None = None
    commit: Commit | None = None
    prepared: Prepared | None = None
    opened: tuple[HumanRequest, str, str] | None = None  # and its declaration and lane
    decided: Decision | None = None
    withdrawn: tuple[str, ...] = ()
    answered: tuple[str, Excerpt] | None = None  # an agent, and how its talk ended


class Decision(msgspec.Struct, frozen=True, omit_defaults=True):
    position: str
    settlement: Settlement | None = None
    error: StoredError | None = None  # a `human=` callable was refused too often


class Resumption(msgspec.Struct, frozen=True):
    # How often the run had broken off, so that two orders do not make two retries.
    after: int
    retry: bool
    code: dict[str, str] | None = None  # to accept in place of the run's
    # With other code: the deadlines that people were given, which it may compute anew.
    deadlines: dict[str, datetime | None] = {}


class Supplied(msgspec.Struct, frozen=True):
    position: str
    result: Any


def pack(value: object) -> RawValue:
    data = encode(value).encode()
    return RawValue(Payload(metadata={"encoding": b"json/plain"}, data=data))


def unpack(value: RawValue, kind: type[T]) -> T:
    return decode(value.payload.data, kind)


def start_of(value: RawValue) -> Start:
    start = unpack(value, Start)
    if start.version > VERSION:
        raise StoreError(
            f"run {start.pin.id} was started by a package from a newer tbc: build this "
            "one again with that"
        )
    return start


def size(value: RawValue) -> int:
    return len(value.payload.data)


def stored(error: TbError) -> StoredError:
    whole = StoredError.of(error)
    if len(whole.message) <= _LONGEST_MESSAGE:
        return whole
    return replace(whole, message=f"{whole.message[:_LONGEST_MESSAGE]}...")


def digest(code: Mapping[str, str]) -> str:
    return sha256(encode(sorted(code.items())).encode()).hexdigest()[:16]
