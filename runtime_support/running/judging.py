"""Whether a person's response counts, and what it settles."""

from datetime import UTC, datetime

from ..errors import DecisionRefused
from ..requests import Answer, Approve, HumanRequest, Reject, Settlement
from ..values.scalars import TEXT, Mismatch, describe


def _timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")


def expiry(request: HumanRequest) -> Settlement:
    assert request.deadline is not None
    return Settlement(decision="expired", at=_timestamp(request.deadline))


def _same_person(one: str, other: str) -> bool:
    return one.strip().casefold() == other.strip().casefold()


def _text(value: object, what: str) -> str:
    try:
        return TEXT.check(value)
    except Mismatch as mismatch:
        raise DecisionRefused(mismatch.invalid(what).message) from None


def judge(request: HumanRequest, response: object, now: float) -> Settlement:
    """The settlement that a response makes at this moment, or `DecisionRefused`."""
    if request.overdue(now):
        raise DecisionRefused(f"request {request.id} expired at {expiry(request).at}")
    at = _timestamp(datetime.fromtimestamp(now, UTC))
    if request.kind == "ask":
        if not isinstance(response, Answer):
            raise DecisionRefused(
                f"an `ask` takes Answer(...), not {describe(response)}"
            )
        who = None if response.by is None else _text(response.by, "by")
        return Settlement(
            decision="answered", at=at, by=who, text=_text(response.text, "text")
        )
    if not isinstance(response, Approve | Reject):
        raise DecisionRefused(
            f"`human.{request.kind}` takes Approve(...) or Reject(...), "
            f"not {describe(response)}"
        )
    if not (by := _text(response.by, "by")).strip():
        raise DecisionRefused("a decision must say who made it")
    if not isinstance(response.roles, list | tuple | set | frozenset):
        raise DecisionRefused(f"roles must be a list, not {describe(response.roles)}")
    roles = tuple(_text(role, "roles") for role in response.roles)
    if request.role is not None and request.role not in roles:
        raise DecisionRefused(f"{by!r} does not have the role {request.role!r}")
    if any(_same_person(by, other) for other in request.excluded):
        raise DecisionRefused(
            f"{by!r} started this run or approved earlier: someone else must decide"
        )
    return Settlement(
        decision="approved" if isinstance(response, Approve) else "rejected",
        at=at,
        by=by,
        roles=roles,
        text=None if response.comment is None else _text(response.comment, "comment"),
    )
