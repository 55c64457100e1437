"""What is stored of a run. These shapes, as JSON, are the format.

Reading them needs none of the run's own modules.
"""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import msgspec
from msgspec.structs import asdict, replace

from ..declared.limits import Usage
from ..errors import DecisionRefused, OutcomeUnknown, RunBudgetSpent, StoreError
from ..events import AnyEvent
from ..requests import HumanRequest, Settlement
from ..running.budget import Budget
from ..running.clock import SYSTEM_CLOCK
from ..running.effects import Owed
from ..running.ledger import Fact
from .encoding import decode, encode
from .launches import Move, StoredLaunch
from .stored_errors import StoredError

FORMAT = 2

Status: TypeAlias = Literal[
    "accepted",  # stored, and never driven
    "running",
    "interrupted",  # by a kill, a cancelled caller, a set-up fault or an outage
    "paused",
    "held",  # it waits for code that fits it
    "unknown",  # a tool call may have acted, and waits for an operator
    "done",
    "failed",
    "stopped",
    "cancelled",
]
ENDED: tuple[Status, ...] = ("done", "failed", "stopped", "cancelled")
FINAL: tuple[Status, ...] = ("done", "stopped", "cancelled")  # a failure can be retried
OPEN: tuple[Status, ...] = (
    "accepted",
    "running",
    "interrupted",
    "paused",
    "held",
    "unknown",
)
RequestState: TypeAlias = Literal["open", "settled", "withdrawn"]


class StoredEffect(msgspec.Struct, frozen=True, omit_defaults=True):
    """What was asked, and once it has `ended`, what came of it.

    A tool call that has an error and has not ended failed in a way that may have acted.
    """

    kind: Literal["tool", "turn", "human", "show", "moment"]
    name: str  # the tool, the agent, or where the statement is
    asked: Any
    lane: str = ""
    ended: bool = False
    result: Any = None
    error: StoredError | None = None
    read_only: bool = False
    began_ms: float | None = None  # of run time, for a call under `max_run_ms`

    @property
    def is_unknown(self) -> bool:
        return self.kind == "tool" and not (self.ended or self.read_only)


class Chained(msgspec.Struct, frozen=True, omit_defaults=True):
    """The digests of the chains that hold a launch's `history` and `facts`."""

    history: dict[str, str] = {}
    facts: str | None = None
    # Whether the entry's conversation is the session's, and not one that the host gave.
    continues_session: bool = False


class Commit(msgspec.Struct, omit_defaults=True):
    """One row of a journal: what changed since the row before. `None` voids."""

    pin: StoredLaunch | None = None
    chained: Chained | None = None
    move: Move | None = None
    build: str | None = None  # the latest that has driven the run
    records: dict[str, StoredEffect | None] = {}  # by position
    retried: dict[str, StoredError] = {}  # why each of those was voided
    failures: dict[str, StoredError | None] = {}  # by the position of the branch
    owed: dict[str, Owed | None] = {}
    facts: list[Fact] = []
    credits: dict[str, list[int]] = {}  # by lane
    usage: Usage | None = None
    # How an attempt ended. These last only until the next row.
    result: Any = None
    error: StoredError | None = None
    outage_since: float | None = None  # a worker is to try the failure again
    abandoned: bool = False  # by its caller, so no worker may go on with it


class StoredRequest(msgspec.Struct, frozen=True):
    request: HumanRequest
    state: RequestState = "open"
    settlement: Settlement | None = None
    closed: float | None = None  # when it was withdrawn

    def still_open(self) -> HumanRequest:
        """The request, or `DecisionRefused` if it can no longer be decided."""
        name = f"request {self.request.id}"
        if earlier := self.settlement:
            how = "has" if earlier.decision == "expired" else "was already"
            raise DecisionRefused(f"{name} {how} {earlier.decision}")
        if self.state != "open":
            raise DecisionRefused(f"{name} was withdrawn: its run no longer waits")
        return self.request


class RunSummary(msgspec.Struct, kw_only=True, gc=False):
    id: str
    status: Status
    entry: str
    labels: dict[str, str]
    trigger: str | None
    created: float  # seconds since the epoch
    updated: float  # when it last started or stopped being driven
    session: str | None = None
    reason: str | None = None  # why it is held

    def summary(self) -> "RunSummary":
        """A copy, without the fields of a subclass."""
        return RunSummary(
            id=self.id,
            status=self.status,
            entry=self.entry,
            labels=self.labels,
            trigger=self.trigger,
            created=self.created,
            updated=self.updated,
            session=self.session,
            reason=self.reason,
        )

    def summary_fields(self) -> dict[str, Any]:
        return asdict(self.summary())


class ShownRun(msgspec.Struct, kw_only=True):
    """A summary as the command line and the server give it."""

    id: str
    status: Status
    entry: str
    labels: dict[str, str]
    trigger: str | None
    created: datetime
    updated: datetime
    session: str | None
    reason: str | None


def run_fields(run: RunSummary) -> dict[str, Any]:
    """The fields of a `ShownRun`."""
    fields = run.summary_fields()
    for name in ("created", "updated"):
        fields[name] = datetime.fromtimestamp(int(fields[name]), UTC)
    return fields


class StoredRun(RunSummary, kw_only=True, gc=True):
    """A whole run. `result` is JSON-shaped, and `error` is why it last broke off."""

    format: int = FORMAT
    pin: StoredLaunch
    build: str | None = None
    result: Any = None
    error: StoredError | None = None
    outage_since: float | None = None
    abandoned: bool = False
    usage: Usage = Usage()
    records: dict[str, StoredEffect] = {}
    # By position: how the tries ended that a retry has replaced, oldest first.
    retried: dict[str, list[StoredError]] = {}
    # The unknown calls among those, as they were asked, until they have an outcome.
    repeating: dict[str, StoredEffect] = {}
    failures: dict[str, StoredError] = {}
    owed: dict[str, Owed] = {}  # the undos that have been neither run nor dropped
    facts: list[Fact] = []
    credits: dict[str, list[int]] = {}
    requests: list[StoredRequest] = []
    events: list[AnyEvent] = []
    commits: int = 0

    def apply(self, commit: Commit) -> None:
        self.pin = commit.pin or self.pin
        if commit.move:
            self.pin = replace(self.pin, **asdict(commit.move))
        self.build = commit.build or self.build
        self.usage = commit.usage or self.usage
        self.result, self.error = commit.result, commit.error
        self.outage_since, self.abandoned = commit.outage_since, commit.abandoned
        self.credits |= commit.credits
        self.facts += commit.facts
        for position, error in commit.retried.items():
            self.retried.setdefault(position, []).append(error)
            if (record := self.records.get(position)) and record.is_unknown:
                self.repeating[position] = record
        _merge(self.records, commit.records)
        for position in list(self.repeating):
            record = self.records.get(position)
            is_waived = not self.retried[position][-1].is_a(OutcomeUnknown)
            if is_waived or (record and record.ended):
                del self.repeating[position]
        _merge(self.failures, commit.failures)
        _merge(self.owed, commit.owed)

    @property
    def open_requests(self) -> list[HumanRequest]:
        """Those past their deadline too, until a resume finds them expired."""
        return [stored.request for stored in self.requests if stored.state == "open"]

    @property
    def unknown_calls(self) -> dict[str, StoredEffect]:
        """By position, the tool calls that may have acted and have no outcome."""
        calls = {p: record for p, record in self.records.items() if record.is_unknown}
        return calls | self.calls_to_repeat if self.status == "cancelled" else calls

    @property
    def calls_to_repeat(self) -> dict[str, StoredEffect]:
        """The unknown calls that a retry has voided, and has not yet begun again."""
        return {p: call for p, call in self.repeating.items() if p not in self.records}

    def timeout(self) -> RunBudgetSpent | None:
        """The error that `max_run_ms` ends it in, if it has no time left."""
        limits = self.pin.limits
        if limits.max_run_ms and self.usage.run_ms >= limits.max_run_ms:
            return Budget(limits, SYSTEM_CLOCK).spent("max_run_ms")
        return None

    def to_text(self) -> str:
        return encode(self) + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the run to a file that only its owner can read."""
        try:
            with open(path, "w", encoding="utf-8", opener=open_private) as file:
                if os.path.isfile(path):  # it may have been there already
                    os.chmod(path, 0o600)
                file.write(self.to_text())
        except OSError as error:
            raise StoreError(f"cannot write {path}: {error.strerror}") from error

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            data = Path(path).read_bytes()
            check_format(path, decode(data, _Versioned).format)
            return decode(data, cls)
        except OSError as error:
            raise StoreError(f"cannot read {path}: {error.strerror}") from error
        except (ValueError, RecursionError) as error:
            raise StoreError(f"{path} is not an exported run: {error}") from None


class Session(msgspec.Struct, frozen=True, kw_only=True):
    """What its runs have said and done. A run's part joins it when that run ends."""

    id: str
    labels: dict[str, str]
    initiator: str | None
    last_run: str
    conversations: dict[str, list[Any]]  # by qualified agent, the latest to speak last
    facts: list[Fact]

    @property
    def messages(self) -> list[Any]:
        return next(reversed(self.conversations.values()), [])


class Totals(msgspec.Struct, frozen=True):
    runs: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0  # None if a model with no price is among them

    @classmethod
    def of(cls, usage: Usage) -> Self:
        return cls(1, usage.input_tokens, usage.output_tokens, usage.cost)

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            self.runs + other.runs,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


class Counts(msgspec.Struct, frozen=True):
    runs: dict[Status, int]  # for each status in `OPEN`
    open_requests: int  # not overdue


class Bulletin(NamedTuple):
    """A short-lived text that the processes on a store share."""

    topic: str  # printable; one that is a run's id is deleted with that run
    number: int  # from 0 to 2**53; it replaces its topic's bulletin of that number
    text: str  # ASCII
    until: float  # from then on it is not read, and any post may delete it


class Erased(msgspec.Struct, frozen=True):
    runs: int
    sessions: int


class _Versioned(msgspec.Struct):
    format: int


def check_format(where: object, found: int) -> None:
    if found > FORMAT:
        raise StoreError(
            f"{where} is in format {found}, and this package reads up to {FORMAT}: "
            "build it again with a newer tbc"
        )


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def within(position: str, outer: str) -> bool:
    return position == outer or position.startswith(f"{outer}.")


def around(position: str) -> str:
    """The position of the call or group that this one is directly inside."""
    return position.rpartition(".")[0]


def enclosing(position: str) -> list[str]:
    """The position and all that it is within, innermost first."""
    found = []
    while position:
        found.append(position)
        position = around(position)
    return found


def _merge(into: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if value is None:
            into.pop(key, None)
        else:
            into[key] = value
