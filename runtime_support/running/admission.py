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

    frame: Frame
    terms: Conditions
    act: Start
    ledger: Ledger | None  # if this call belongs in it
    logged: LoggedCall | None = None

    def check(self, first_gate: int = 0) -> bool:
        """Pass the checks, find the gate that comes next, and join `calls`.

        It says whether anything is left for `perform` to see to.
        """
        frame, terms = self.frame, self.terms
        try:
            terms.check(frame, (frame.parent or frame).arguments, frame.arguments)
        except BusinessError as error:
            if not self._goes_on_after(error):
                raise
            self.objection, first_gate = error, len(terms.gates)
        waiting = self.is_held(first_gate) if terms.gates else False
        if self.ledger is None:
            self.through = not waiting
            return waiting or self.objection is not None
        call = self.ledger.join(
            self.moment or frame.moment(),
            frame.declaration,
            frame.position,
            frame.arguments,
            waiting,
        )
        if call.put_off:  # others may have taken its place under a cap
            self.logged, self.moment = call, None
            return self.check(first_gate)
        self.logged, self.through = call, not waiting
        return True

    def _goes_on_after(self, refusal: BusinessError) -> bool:
        """A retry of an unknown call is not made, but counts and can be supplied."""
        frame = self.frame
        frame.trace(
            events.Refusal,
            frame.position,
            refusal.source,
            target=frame.declaration.name,
            reason="a check failed",
            detail=refusal.message,
        )
        return frame.run.effects.was_unknown(frame)

    def is_held(self, first_gate: int) -> bool:
        """Whether this gate or a later one applies. See `gates`."""
        return False

    async def pass_gates(self) -> None:
        """Wait until the call `is_held` no more."""

    async def perform(self, frame: Frame) -> object:
        try:
            if not self.through:
                await self.pass_gates()
            result = await self.act(frame)
        except Exception as error:
            self.failed(error)
            raise
        call, ledger = self.logged, self.ledger
        if ledger and ledger.keeps_results and call and call.completed is None:
            kept = result_json(frame, result) if ledger.is_stored else result
            ledger.complete(call, frame.run.effects.clock.now(), kept)
        if not self.edited:
            frame.passage = None  # or the two would wait for the garbage collector
        return result

    def failed(self, error: Exception, begun: bool = True) -> None:
        """Leave `calls`, if this error shows that the call certainly did nothing."""
        frame, ledger, call = self.frame, self.ledger, self.logged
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
