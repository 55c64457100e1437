"""The statements that involve a person: `show`, `ask`, `approve` and `review`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any, Literal, TypeVar, overload

from .. import events, sources
from ..declared.terms import DistinctFrom, Gate
from ..errors import DecisionRefused, Diverged, Stopped
from ..provider import Json
from ..requests import HumanRequest, RequestKind, Settlement
from ..values import (
    Codec,
    Mismatch,
    Record,
    Type,
    codec_for,
    json_schema,
    to_json,
    work,
)
from ..values.outcomes import Approval
from .budget import STEP
from .frames import Caller, Frame, running
from .judging import Vet

T = TypeVar("T")

schema_of = cache(json_schema)


async def show(rt: Caller, message: str) -> None:
    frame = running(rt)
    frame.spend(STEP)
    position = frame.next_position()
    frame.trace(events.Show, text=message)
    await frame.run.effects.show(frame, position, message)


@overload
async def ask(
    rt: Caller, prompt: str, *, role: str | None = None, person: str | None = None
) -> str: ...
@overload
async def ask(
    rt: Caller,
    prompt: str,
    *,
    gives: Type[T],
    role: str | None = None,
    person: str | None = None,
) -> T: ...
async def ask(
    rt: Caller,
    prompt: str,
    *,
    gives: Type[T] | None = None,
    role: str | None = None,
    person: str | None = None,
) -> object:
    frame = running(rt)
    asked = partial(request_for, frame, Gate(), "ask", prompt, role=role, person=person)
    if gives is None:
        return (await wait_for(frame, asked(), prompt)).text or ""
    request = asked(schema=schema_of(gives.codec))
    settled = await wait_for(frame, request, prompt, partial(_fitting, gives.codec))
    try:
        return gives.codec.decode(settled.value)
    except Mismatch as mismatch:
        raise no_longer_fits(request, mismatch) from None


def _fitting(codec: Codec, answer: object) -> Json:
    try:
        return codec.encode(codec.decode(answer))
    except Mismatch as mismatch:
        raise DecisionRefused(mismatch.invalid("the answer").message) from None


class HumanStep:
    """`approve` or `review`. They differ only in what the person is told."""

    def __init__(self, kind: RequestKind) -> None:
        self.kind = kind

    async def __call__(
        self,
        rt: Caller,
        context: object,
        *,
        of: Type[Any] | None = None,
        role: str | None = None,
        person: str | None = None,
        approvers: int = 1,
        timeout_ms: int | None = None,
        distinct_from: DistinctFrom | None = None,
        handles: Sequence[Literal["rejected", "expired"]] = (),
    ) -> Approval:
        """Wait for a decision. A no that the caller does not handle stops the run.

        `of` is the context's type, where only that can give a union its tag.
        """
        frame = running(rt)
        gate = Gate(
            approvers=approvers, timeout_ms=timeout_ms, distinct_from=distinct_from
        )
        codec = codec_for(type(context)) if isinstance(context, Record) else None
        codec = of.codec if of else codec
        request = request_for(
            frame,
            gate,
            self.kind,
            codec.encode(context) if codec else to_json(context),
            role=role,
            person=person,
            schema=schema_of(codec) if codec else None,
        )
        settled = await wait_for(frame, request, context)
        if settled.decision != "approved" and settled.decision not in handles:
            raise stop_after(f"`human.{self.kind}`", settled)
        return approval_of(request, settled)


approve, review = HumanStep("approve"), HumanStep("review")


def request_for(
    frame: Frame, gate: Gate, kind: RequestKind, context: Json, **fields: Any
) -> HumanRequest:
    """The frame's next request, which costs a step."""
    run, launch = frame.run, frame.run.launch
    frame.spend(STEP)
    position, now = frame.next_position(), run.effects.clock.now()
    excluded = set(frame.lane.approvers if gate.excludes_previous else ())
    if gate.excludes_initiator and launch.initiator:
        excluded.add(launch.initiator)
    if gate.timeout_ms and not fields.get("deadline"):
        fields["deadline"] = datetime.fromtimestamp(now + gate.timeout_ms / 1000, UTC)
    is_gate = "tool" in fields
    return HumanRequest(
        id=f"{launch.id}:{position}",
        run_id=launch.id,
        position=position,
        kind=kind,
        context=context,
        excluded=tuple(sorted(excluded)),
        approvers=gate.approvers,
        editable=tuple(gate.editable),
        opened=datetime.fromtimestamp(now, UTC),
        labels=dict(launch.labels),
        source=frame.declaration.source if is_gate else sources.call_site(),
        **fields,
    )


async def wait_for(
    frame: Frame, request: HumanRequest, context: object, vet: Vet | None = None
) -> Settlement:
    """`context` is the request's as a value, from which a trace can leave Files out."""
    place = request.position, request.source
    frame.trace(
        events.Wait,
        *place,
        request_id=request.id,
        waits_for=request.kind,
        role=request.role,
        context=context,
    )
    work.pause()
    try:
        settled = await frame.run.effects.human(frame, request, vet)
    finally:
        work.begin()
    frame.trace(
        events.Settled,
        *place,
        request_id=request.id,
        decision=settled.decision,
        by=settled.by,
    )
    if settled.decision == "approved" and settled.by:
        frame.lane.approvers |= {settled.by, *settled.also_by}
    return settled


def approval_of(request: HumanRequest, settled: Settlement) -> Approval:
    return Approval(
        decision=settled.decision,
        request_id=request.id,
        run_id=request.run_id,
        accepted_at=settled.at,
        subject_ref=settled.by,
        comment=settled.text,
        attested_roles=settled.roles,
    )


def stop_after(what: str, settled: Settlement) -> Stopped:
    # Who decided is left out: a model may be told this, and it sees no identities.
    verdict = "expired" if settled.decision == "expired" else "was rejected"
    comment = f": {settled.text}" if settled.text else ""
    return Stopped(f"{what} {verdict}{comment}")


def no_longer_fits(request: HumanRequest, mismatch: Mismatch) -> Diverged:
    problem = mismatch.invalid().message
    return Diverged(f"what was said to request {request.id} no longer fits: {problem}")
