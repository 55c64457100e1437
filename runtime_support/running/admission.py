"""A call's way through its terms, and into the log behind `calls`.

Checking a call and logging it is one step with no `await` in it, so branches of a
`parallel` cannot pass a cap together.
"""

from .. import events
from ..declared.declarations import ToolDeclaration
from ..declared.terms import Conditions
from ..errors import BusinessError, RunBudgetSpent, RunCancelled, Unavailable
from .failures import ends_for_good
from .frames import Frame, Passage, Start
from .handling import result_json
from .lanes import Halted
from .ledger import Ledger, LoggedCall


class Admission(Passage):
    """Make one, and await `perform` if `check` says so."""

    terms: Conditions
    act: Start
    ledger: Ledger | None  # if this call belongs in it
    logged: LoggedCall | None = None

    def check(self, frame: Frame, first_gate: int = 0) -> bool:
        """Pass the checks, find the gate that comes next, and join `calls`.

        It says whether a gate or a result is left for `perform` to see to.
        """
        terms, ledger = self.terms, self.ledger
        try:
            terms.check(frame, (frame.parent or frame).arguments, frame.arguments)
        except BusinessError as error:
            if not _goes_on_after(frame, error):
                raise
            self.objection, first_gate = error, len(terms.gates)
        waiting = self.is_held(frame, first_gate) if terms.gates else False
        if ledger is not None:
            self.logged = call = ledger.join(
                self.moment or frame.moment(),
                frame.declaration,
                frame.position,
                frame.arguments,
                waiting,
            )
            if call.put_off:  # others may have taken its place under a cap
                self.moment = None
                return self.check(frame, first_gate)
        self.through = not waiting
        return waiting or (ledger is not None and ledger.keeps_results)

    def is_held(self, frame: Frame, first_gate: int) -> bool:
        """Whether this gate or a later one applies. See `gates`."""
        return False

    async def pass_gates(self, frame: Frame) -> None:
        """Wait until the call `is_held` no more."""

    async def perform(self, frame: Frame) -> object:
        try:
            if not self.through:
                await self.pass_gates(frame)
            result = await self.act(frame)
        except Exception as error:
            self.failed(frame, error)
            raise
        self.succeeded(frame, result)
        return result

    def succeeded(self, frame: Frame, result: object) -> None:
        call, ledger = self.logged, self.ledger
        if ledger and ledger.keeps_results and call and not call.ending:
            kept = result if call.target else result_json(frame, result)
            ledger.complete(call, frame.run.effects.clock.now(), kept)

    def failed(self, frame: Frame, error: Exception, begun: bool = True) -> None:
        ledger, call = self.ledger, self.logged
        if not (ledger and call):
            return
        if not self.through:
            if ends_for_good(error):
                ledger.drop(call)
        elif not begun or isinstance(frame.declaration, ToolDeclaration):
            match error:
                case Halted():
                    ledger.drop(call, put_off=True)
                case RunCancelled():
                    if (
                        ledger.is_new(call)
                        and frame.position not in frame.run.unsettled
                    ):
                        ledger.drop(call)
                case BusinessError() if ends_for_good(error):
                    ledger.settle(call)
                case Unavailable() | RunBudgetSpent() if ends_for_good(error):
                    ledger.drop(call)

    def handler_failed(self, frame: Frame, error: Exception) -> None:
        if self.ledger and not self.ledger.keeps_results:  # or `perform` will hear
            self.failed(frame, error)


def _goes_on_after(frame: Frame, refusal: BusinessError) -> bool:
    """A retry of an unknown call is not made, but counts and can be supplied."""
    frame.trace(
        events.Refusal,
        frame.position,
        refusal.source,
        target=frame.declaration.name,
        reason="a check failed",
        detail=refusal.message,
    )
    return frame.run.effects.was_unknown(frame)
