"""What passes through Temporal. These shapes, as JSON, are in every history."""

from typing import Any, TypeVar

import msgspec
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from ..durable.encoding import decode, encode
from ..errors import SetupError

T = TypeVar("T")

# The types of workflow. The index can be searched by type, and not by memo.
RUN, HELD_RUN, FORMAT_1_RUN = "tb.run.v2", "tb.run.held", "tb.run"
SESSION, SHELF = "tb.session", "tb.shelf"
REGISTER, TOTALS = "tb.register", "tb.totals"
PART, ID_CLAIM, BOARD = "tb.part", "tb.id", "tb.board"
APPEND, FIND_SECRET = "append", "find_secret"
ATTEMPT, ARCHIVE = "tb.attempt", "tb.archive"
LISTING = "listing"  # the one key of a memo

_MIB = 1024 * 1024


class ServerLimits(msgspec.Struct, frozen=True, kw_only=True):
    """The server's limits, which a run keeps clear of. These are its defaults.

    A history is continued when a quarter full. The rest is room for the calls that are
    under way then, each of which adds two entries of at most `inline_bytes`.
    """

    payload_bytes: int = 2 * _MIB
    history_bytes: int = 50 * _MIB
    history_events: int = 51_200

    def __post_init__(self) -> None:
        if min(self.payload_bytes, self.history_bytes, self.history_events) < 1:
            raise SetupError("each of ServerLimits must be positive")

    @property
    def part_bytes(self) -> int:
        """The most data in one payload. At a quarter of the limit, the SDK warns."""
        return min(self.payload_bytes // 5, self.history_bytes // 2)

    @property
    def inline_bytes(self) -> int:
        return min(self.part_bytes // 4, self.history_bytes // 1024)

    @property
    def calls_at_once(self) -> int:
        return max(1, min(self.history_events // 32, self.history_bytes // 16384, 256))

    def is_long(self, events: int, size: int) -> bool:
        return 4 * events > self.history_events or 4 * size > self.history_bytes


class Parted(msgspec.Struct, frozen=True):
    """Data that is kept in parts, outside the history that names it."""

    name: str
    parts: int


class Standing(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that a workflow needs to know of what its log means."""

    wake: float | None = None  # when a worker should next make an attempt
    held: bool = False
    # For the memo and the index. None leaves each as it is.
    listing: Any = None
    keywords: list[str] | None = None


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """Of the entries that are sent with one number, the first is the log's."""

    number: int
    token: str  # by which its writer knows it
    standing: Standing
    update: Any = None
    parted: Parted | None = None  # holds the update instead, if that is large


class Archive(msgspec.Struct, frozen=True):
    """The entries from the archive before up to the number `end`."""

    end: int
    entries: Parted


class Start(msgspec.Struct, frozen=True):
    """A workflow's input: the log so far."""

    limits: ServerLimits
    standing: Standing  # with no keywords, the workflow never has any
    archives: list[Archive]
    entries: list[Entry]


class Ending(msgspec.Struct, frozen=True, omit_defaults=True):
    """How a workflow closes. A cause stays in the log, where a codec covers it."""

    result: Any = None
    failed_with: str | None = None


def pack(value: object) -> RawValue:
    data = encode(value).encode()
    return RawValue(Payload(metadata={"encoding": b"json/plain"}, data=data))


def unpack(value: RawValue, kind: type[T]) -> T:
    return decode(value.payload.data, kind)


def size(value: object) -> int:
    return len(encode(value).encode())
