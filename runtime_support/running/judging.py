"""Whether a person's response counts, and what it settles."""

from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeAlias

from msgspec.structs import replace

from ..errors import DecisionRefused
from ..provider import Json
from ..requests import Answer, Approve, HumanRequest, Reject, Response, Settlement
from ..values import TEXT, Mismatch, describe

# Checks a typed answer or a set of edits against the step or gate that is waiting.
# It gives their JSON form, or raises `DecisionRefused`.
Vet: TypeAlias = Callable[[Any], Json]


def _timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")


def expiry(request: HumanRequest) -> Settlement:
    assert request.deadline is not None
    return Settlement(decision="expired", at=_timestamp(request.deadline))


def same_person(one: str, other: str) -> bool:
    return one.strip().casefold() == other.strip().casefold()


def _text(value: object, what: str) -> str:
    try:
        return TEXT.check(value)
    except Mismatch as mismatch:
        raise DecisionRefused(mismatch.invalid(what).message) from None


def barred(request: HumanRequest, by: str | None, roles: Collection[str]) -> str | None:
    """Why this person may not respond to the request, if they may not."""
    who = "an answer from nobody" if by is None else repr(by)
    if request.role is not None and request.role not in roles:
        return f"{who} does not have the role {request.role!r}"
    if request.person is not None and not (by and same_person(by, request.person)):
        return f"only {request.person!r} may decide this, not {who}"
    if by and any(same_person(by, other) for other in request.excluded):
        return f"{who} started this run or approved earlier: someone else must decide"
    return None


def needs_vetting(request: HumanRequest, response: object) -> bool:
    """Whether `judge` needs the `Vet` of the step or gate that made the request."""
    if request.kind == "ask":
        return request.schema is not None
    return bool(request.editable and isinstance(response, Approve) and response.edits)


def judge(
    request: HumanRequest, response: object, now: float, vet: Vet | None = None
) -> Settlement | HumanRequest:
    """What a response makes of a request at this moment, or `DecisionRefused`.

    A request that needs more approvers comes back still open, with this approval.
    """
    if request.overdue(now):
        raise DecisionRefused(f"request {request.id} expired at {expiry(request).at}")
    response = _of_the_right_kind(request, response)
    by, roles = _responder(response)
    if reason := barred(request, by, roles):
        raise DecisionRefused(reason)
    at = _timestamp(datetime.fromtimestamp(now, UTC))
    made = partial(Settlement, at=at, by=by, roles=roles)
    if isinstance(response, Answer):
        if request.schema is None:
            return made(decision="answered", text=_text(response.value, "text"))
        assert vet, "see `needs_vetting`"
        return made(decision="answered", value=vet(response.value))

    comment = None if response.comment is None else _text(response.comment, "comment")
    if isinstance(response, Reject):
        return made(decision="rejected", text=comment)
    made = partial(made, text=comment, deadline=request.deadline)
    if edits := _edits(request, response, vet):
        return made(decision="edited", value=edits)
    earlier = tuple(approval.by or "" for approval in request.approvals)
    if any(same_person(by or "", other) for other in earlier):
        raise DecisionRefused(f"{by!r} has approved already: someone else must too")
    if len(earlier) + 1 < request.approvers:
        approvals = (*request.approvals, made(decision="approved"))
        return replace(request, approvals=approvals, refusal=None)
    return made(decision="approved", also_by=earlier)


def _of_the_right_kind(request: HumanRequest, response: object) -> Response:
    if request.kind == "ask":
        if isinstance(response, Answer):
            return response
        wanted = "an `ask` takes Answer(...)"
    elif isinstance(response, Approve | Reject):
        return response
    else:
        wanted = f"`human.{request.kind}` takes Approve(...) or Reject(...)"
    raise DecisionRefused(f"{wanted}, not {describe(response)}")


def _responder(response: Response) -> tuple[str | None, tuple[str, ...]]:
    is_answer = isinstance(response, Answer)
    by = None if is_answer and response.by is None else _text(response.by, "by")
    if not (is_answer or (by and by.strip())):
        raise DecisionRefused("a decision must say who made it")
    if not isinstance(response.roles, list | tuple | set | frozenset):
        raise DecisionRefused(f"roles must be a list, not {describe(response.roles)}")
    return by, tuple(_text(role, "roles") for role in response.roles)


def _edits(request: HumanRequest, approval: Approve, vet: Vet | None) -> Json:
    """Those that change something. With none, it is a plain approval."""
    if not approval.edits:
        return None
    if not isinstance(approval.edits, Mapping):
        raise DecisionRefused(
            f"edits must be an object, not {describe(approval.edits)}"
        )
    for path in approval.edits:
        if path not in request.editable:
            raise DecisionRefused(
                f"{describe(path).removeprefix('the text ')} cannot be edited "
                f"(what can: {', '.join(request.editable) or 'nothing'})"
            )
    assert vet, "see `needs_vetting`"
    return vet(approval.edits)
