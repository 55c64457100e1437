"""A call that a gate may hold: checks, then gates, then the checks again."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from types import MappingProxyType

from msgspec.structs import replace

from ..declared.declarations import Arguments
from ..declared.terms import Gate, Term, bound
from ..errors import DecisionRefused, RunFailed
from ..provider import Json
from ..requests import HumanRequest, Settlement
from ..values import Mismatch, annotations_of, at_path, to_json
from .admission import Admission
from .frames import Frame
from .judging import barred
from .ledger import Moment
from .waits import (
    approval_of,
    no_longer_fits,
    request_for,
    schema_of,
    stop_after,
    wait_for,
)

_NOT_HELD: Mapping[int, datetime | None] = MappingProxyType({})


class GatedAdmission(Admission):
    next_gate: int | None = None
    # The gates that have held the call, by index, each with its first deadline.
    held_by: Mapping[int, datetime | None] = _NOT_HELD

    def is_held(self, frame: Frame, first_gate: int) -> bool:
        self.next_gate = self._gate_from(frame, first_gate)
        return self.next_gate is not None

    def _value(
        self, frame: Frame, term: str | Term | None, arguments: Arguments
    ) -> object:
        if not callable(term):
            return term
        return bound(term)(frame, (frame.parent or frame).arguments, arguments)

    def _gate_from(self, frame: Frame, first: int) -> int | None:
        for index, gate in enumerate(self.terms.gates[first:], first):
            if gate.when is None or index in self.held_by:
                return index
            if self._value(frame, gate.when, frame.arguments):
                # A rejection would say that a call which may have acted did not.
                return None if frame.run.effects.was_let_through(frame) else index
        return None

    async def pass_gates(self, frame: Frame) -> None:
        gates = self.terms.gates
        approvers_before = frame.lane.approvers
        editors: Mapping[int, Settlement] = {}  # of the present arguments, by gate
        while (index := self.next_gate) is not None:
            request = self._request(frame, index)
            settled = await self._decision(frame, request, editors.get(index))
            self.held_by, self.moment = {**self.held_by, index: settled.deadline}, None
            if settled.decision == "edited":
                self._apply(frame, request, settled.value)
                frame.lane.approvers = approvers_before
                editors = {index: replace(settled, decision="approved", value=None)}
                self.check(frame)
            elif settled.decision != "approved":
                self._refuse(frame, gates[index], request, settled)
            elif (following := self._gate_from(frame, index + 1)) is not None:
                self.next_gate = following
            else:
                self.check(frame, first_gate=len(gates))

    def _request(self, frame: Frame, index: int) -> HumanRequest:
        gate = self.terms.gates[index]
        target, arguments = frame.declaration, frame.arguments
        kind = (
            annotations_of(gate.context)["return"] if callable(gate.context) else None
        )
        return request_for(
            frame,
            gate,
            "approve",
            target.arguments_json(arguments),
            tool=target.qualified,
            schema=schema_of(target.parameters),
            summary=to_json(self._value(frame, gate.context, arguments), kind),
            role=self._value(frame, gate.role, arguments),
            person=self._value(frame, gate.person, arguments),
            deadline=self.held_by.get(index),
        )

    async def _decision(
        self, frame: Frame, request: HumanRequest, editor: Settlement | None
    ) -> Settlement:
        """Whoever corrected the arguments has approved of them, if they still may."""
        if editor and editor.by and not barred(request, editor.by, editor.roles):
            if request.approvers == 1:
                frame.lane.approvers |= {editor.by}
                return editor
            request = replace(request, approvals=(editor,))
        arguments = frame.declaration.named(frame.arguments)
        return await wait_for(frame, request, arguments, partial(self._vet, frame))

    def _vet(self, frame: Frame, edits: Mapping[str, object]) -> Json:
        """The edits that change something, if the call could go on with them."""
        run = frame.run
        target, recorded = frame.declaration, self.moment
        try:
            edited = target.parameters.edit(frame.arguments, edits)
            # Unrecorded: the run checks again when it takes the edits up.
            facts = run.ledger.length if run.ledger else 0
            self.moment = Moment(run.effects.clock.now(), facts)
            self.terms.check(frame, (frame.parent or frame).arguments, edited)
        except Mismatch as mismatch:
            raise DecisionRefused(mismatch.invalid().message) from None
        except RunFailed as error:
            raise DecisionRefused(f"the edit fails a check: {error.message}") from None
        finally:
            self.moment = recorded
        old, new = map(target.arguments_json, (frame.arguments, edited))
        return {p: at_path(new, p) for p in edits if at_path(new, p) != at_path(old, p)}

    def _apply(
        self, frame: Frame, request: HumanRequest, edits: Mapping[str, Json]
    ) -> None:
        try:
            frame.arguments = frame.declaration.parameters.edit(frame.arguments, edits)
        except Mismatch as mismatch:
            raise no_longer_fits(request, mismatch) from None
        self.edited = tuple(dict.fromkeys((*self.edited, *edits)))

    def _refuse(
        self, frame: Frame, gate: Gate, request: HumanRequest, settled: Settlement
    ) -> None:
        block = gate.on_expired if settled.decision == "expired" else gate.on_rejected
        approval = approval_of(request, settled)
        self._value(
            frame,
            block,
            {"approval": approval, **frame.arguments, "approval_": approval},
        )
        self.turned_down = True
        raise stop_after(f"the approval of {frame.declaration.name}", settled)
