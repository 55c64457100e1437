"""The Effects seam: all that a run does which is not pure.

Every effect has a position in the call tree, which is the same each time the program
runs with the same outcomes. `LiveEffects` just does each thing, and a durable back end
records or replays it. That of a turn or a moment is its frame's `latest_position`.

The guards and budgets stand above the seam: an effect's units are reserved before its
method is called. A replay gets them free through `Budget.credits`. So a back end that
finds no record for an effect, a `moment` apart, raises `Halted` if `frame.lane.halted`.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec

from ..deciding.exchange import CheckedReply, TurnRequest
from ..declared.reach import Reach
from ..errors import TbError
from ..events import Event
from ..requests import HumanRequest, Settlement
from .clock import Clock
from .ledger import Fact, Ledger, Moment

if TYPE_CHECKING:
    from .judging import Vet

F = TypeVar("F")  # a `Frame`, which in turn holds its run's effects


class Owed(msgspec.Struct, frozen=True):
    """An `undo` that has yet to be run or dropped."""

    tool: str
    arguments: dict[str, Any]


class Effects(ABC, Generic[F]):
    # Whether `note` wants events even when the host has no sink.
    keeps_events = False
    # How many events the run had before this attempt.
    earlier_events = 0
    # The lane of each unknown call that a retry has yet to repeat, by position.
    to_repeat: Mapping[str, str] = MappingProxyType({})

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        # A store puts the session's here, and then this run's, before the run begins.
        self.facts: list[Fact] = []

    @abstractmethod
    def tool(self, frame: F) -> Awaitable[object]:
        """The checked result of the tool call that `frame` stands for."""

    def was_unknown(self, frame: F) -> bool:
        """Whether an operator has retried this call when its outcome was unknown."""
        return False

    def refusal(self, frame: F, spent: TbError) -> TbError:
        """What a tool call ends in when a budget forbids it."""
        return spent

    async def before_another_attempt(self, frame: F, seconds: float) -> None:
        """Wait, within one tool call, to run its handler again."""
        await self.clock.sleep(seconds)

    @abstractmethod
    def turn(self, frame: F, request: TurnRequest) -> Awaitable[CheckedReply]:
        """One attempt to get a reply for the agent that `frame` stands for."""

    @abstractmethod
    async def back_off(self, frame: F, after: str, seconds: float) -> None:
        """Wait before trying again the turn that failed at the position `after`."""

    @abstractmethod
    async def human(
        self, frame: F, request: HumanRequest, vet: "Vet | None"
    ) -> Settlement:
        """How the request was settled. A back end that can store it raises `Paused`."""

    @abstractmethod
    async def show(self, frame: F, position: str, message: str) -> None: ...

    @abstractmethod
    def moment(self, frame: F) -> Moment:
        """The time and the ledger's length. Like the next two, it need only be durable
        by the time that another effect begins."""

    @abstractmethod
    def ledger(self, run_id: str, reach: Reach) -> Ledger: ...

    def owe(self, position: str, owed: Owed | None) -> None:
        """An undo is owed, or no longer is. A replay says so again."""

    def overtime(self, undos: Sequence[str]) -> TbError | None:
        """How a stored run's time ran out, if it then began one of these undos."""
        return None

    def was_let_through(self, frame: F) -> bool:
        """Whether it repeats an unknown call, which no further gate had held."""
        return False

    def went_past(self, frame: F) -> bool:
        """Whether a stored run did no more within this call, and went on after it."""
        return False

    def failures(self, group: str) -> Mapping[int, TbError]:
        """The branches of a `parallel` that had failed or stopped before a resume."""
        return {}

    async def branch_ended(
        self, group: str, index: int, error: Exception | None
    ) -> None:
        """Called as each branch ends. This is where `failures` come from."""

    async def withdraw(self, group: str) -> None:
        """Close the open requests under a group that failed or stopped."""

    def note(self, event: Event) -> bool:
        """Whether the event is news, and not the replay of an earlier one."""
        return True
