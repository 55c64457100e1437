"""Effects that are just done: all of a run in memory, and what is new to a store."""

import sys
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from ..deciding.exchange import CheckedReply, TurnRequest
from ..declared.reach import Reach
from ..errors import SetupError
from ..requests import HumanRequest, Settlement
from .callables import as_async
from .completing import complete
from .effects import Effects
from .frames import Frame
from .handling import handle
from .lanes import Halted
from .ledger import Ledger, Moment

if TYPE_CHECKING:
    from .judging import Vet


class LiveEffects(Effects[Frame]):
    def tool(self, frame: Frame) -> Awaitable[object]:
        return handle(frame)

    def turn(self, frame: Frame, request: TurnRequest) -> Awaitable[CheckedReply]:
        return complete(frame, request)

    async def back_off(self, frame: Frame, after: str, seconds: float) -> None:
        await frame.lane.interruptible(self.clock.sleep(seconds))

    async def human(
        self, frame: Frame, request: HumanRequest, vet: "Vet | None"
    ) -> Settlement:
        from .asking import ask_inline

        return await frame.lane.away(ask_inline(frame, request, vet))

    async def show(self, frame: Frame, position: str, message: str) -> None:
        if (show := frame.run.config.show) is None:
            from .terminal import plain

            print(plain(message), file=sys.stderr)
            return
        try:
            await as_async(show)(message)
        except (Exception, SystemExit) as error:
            raise SetupError(f"the `show` callable raised {error!r}") from error

    def moment(self, frame: Frame) -> Moment:
        # A body may go on reading: it has yet to owe the undo of its last call.
        if frame.lane.halted and frame.passage and not frame.passage.through:
            raise Halted
        return self.present(frame)

    def present(self, frame: Frame) -> Moment:
        ledger = frame.run.ledger
        return Moment(self.clock.now(), ledger.length if ledger else len(self.facts))


class InMemory(LiveEffects):
    """It holds nothing of a run, so one serves all of a runtime's."""

    tool, turn = staticmethod(handle), staticmethod(complete)

    def ledger(self, run_id: str, reach: Reach) -> Ledger:
        return Ledger(run_id, reach.reads_results)
