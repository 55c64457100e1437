"""The statements that involve a person: `show`, `ask`, `approve` and `review`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

from .. import events, sources
from ..declared.terms import DistinctFrom, Gate
from ..errors import Stopped
from ..provider import Json
from ..requests import HumanRequest, RequestKind, Settlement
from ..values.json_form import to_json
from ..values.records import Approval
from .budget import STEP
from .frames import Caller, Frame, running

_ANYONE = Gate()


async def show(rt: Caller, message: str) -> None:
    frame = running(rt)
    frame.spend(STEP)
    position = frame.next_position()
    frame.trace(events.Show, text=message)
    await frame.run.effects.show(frame, position, message)


async def ask(rt: Caller, prompt: str) -> str:
    _, settlement = await _wait(running(rt), "ask", prompt, _ANYONE)
    return settlement.text or ""


class HumanStep:
    """`approve` or `review`. They differ only in what the person is told."""

    def __init__(self, kind: RequestKind) -> None:
        self.kind = kind

    async def __call__(
        self,
        rt: Caller,
        context: object,
        *,
        role: str | None = None,
        timeout_ms: int | None = None,
        distinct_from: DistinctFrom | None = None,
        handles: Sequence[Literal["rejected", "expired"]] = (),
    ) -> Approval:
        """Wait for a decision. A no that the caller does not handle stops the run."""
        gate = Gate(role=role, timeout_ms=timeout_ms, distinct_from=distinct_from)
        request, settled = await _wait(running(rt), self.kind, to_json(context), gate)
        if settled.decision != "approved" and settled.decision not in handles:
            raise _stop(f"`human.{self.kind}`", settled)
        return Approval(
            decision=settled.decision,
            request_id=request.id,
            run_id=request.run_id,
            accepted_at=settled.at,
            subject_ref=settled.by,
            comment=settled.text,
            attested_roles=settled.roles,
        )


approve, review = HumanStep("approve"), HumanStep("review")


async def pass_gate(frame: Frame, gate: Gate) -> None:
    """Wait for approval of the exact arguments of the tool call `frame`."""
    tool = frame.declaration
    arguments = tool.arguments_json(frame.arguments)
    _, settlement = await _wait(frame, "approve", arguments, gate)
    if settlement.decision != "approved":
        raise _stop(f"the approval of {tool.name}", settlement)


def _stop(what: str, settlement: Settlement) -> Stopped:
    # Who decided is left out: a model may be told this, and it sees no identities.
    verdict = "expired" if settlement.decision == "expired" else "was rejected"
    comment = f": {settlement.text}" if settlement.text else ""
    return Stopped(f"{what} {verdict}{comment}")


async def _wait(
    frame: Frame, kind: RequestKind, context: Json, gate: Gate
) -> tuple[HumanRequest, Settlement]:
    run, lane, declaration = frame.run, frame.lane, frame.declaration
    frame.spend(STEP)
    position = frame.next_position()
    excluded: set[str] = set()
    if gate.distinct_from in ("previous", "initiator_and_previous"):
        excluded.update(lane.approvers)
    if gate.checks_initiator and run.launch.initiator:
        excluded.add(run.launch.initiator)
    deadline = None
    if gate.timeout_ms:
        ends = run.effects.clock.now() + gate.timeout_ms / 1000
        deadline = datetime.fromtimestamp(ends, UTC)
    gates_tool = declaration.kind == "tool"
    request = HumanRequest(
        id=f"{run.launch.id}:{position}",
        run_id=run.launch.id,
        position=position,
        kind=kind,
        context=context,
        tool=declaration.qualified if gates_tool else None,
        role=gate.role(**frame.arguments) if callable(gate.role) else gate.role,
        excluded=tuple(sorted(excluded)),
        deadline=deadline,
        labels=dict(run.launch.labels),
        source=declaration.source if gates_tool else sources.call_site(),
    )
    frame.trace(
        events.Wait,
        position,
        request.source,
        request_id=request.id,
        waits_for=kind,
        role=request.role,
        context=context,
    )
    settlement = await run.effects.human(frame, request, None)
    frame.trace(
        events.Settled,
        position,
        request.source,
        request_id=request.id,
        decision=settlement.decision,
        by=settlement.by,
    )
    if settlement.decision == "approved" and settlement.by:
        lane.approvers |= {settlement.by}
    return request, settlement
