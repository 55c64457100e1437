"""The bodies of the routes for runs and requests. OpenAPI is made from these too."""

from typing import Any, Self

import msgspec

from ..cli.output import TOLD_TO_CALLERS
from ..declared.limits import Usage
from ..durable.records import (
    RequestState,
    RunSummary,
    ShownRun,
    StoredRequest,
    StoredRun,
    run_fields,
)
from ..durable.stored_errors import StoredError
from ..requests import HumanRequest
from .principals import Principal


class Accepted(msgspec.Struct, omit_defaults=True):
    run_id: str
    repeated: bool
    session: str | None = None  # as the caller names it


class RunError(msgspec.Struct):
    kind: str
    message: str | None
    source: str | None

    @classmethod
    def of(cls, error: StoredError, reader: Principal) -> Self:
        own_words = any(map(error.is_a, TOLD_TO_CALLERS))
        message = error.message if own_words or reader.sees_internals else None
        return cls(error.kind, message, error.source)


def listed(run: RunSummary, reader: Principal) -> dict[str, Any]:
    """The fields of a `ShownRun`. Why a run is held may quote its calls' arguments."""
    shown = reader.sees_internals and (not run.session or "operate" in reader.may)
    return {**run_fields(run), "reason": run.reason if shown else None}


class Run(ShownRun, kw_only=True):
    initiator: str | None
    arguments: dict[str, Any]
    result: Any
    error: RunError | None
    usage: Usage
    requests: list[HumanRequest]

    @classmethod
    def of(cls, run: StoredRun, reader: Principal) -> Self:
        return cls(
            **listed(run, reader),
            initiator=run.pin.initiator,
            arguments=run.pin.arguments,
            result=run.result,
            error=RunError.of(run.error, reader) if run.error else None,
            usage=run.usage,
            requests=[
                reader.view_of(r)
                for r in run.open_requests
                if reader.sees_request(r, "read")
            ],
        )


class Decided(msgspec.Struct):
    request_id: str
    run_id: str
    state: RequestState  # still open if it needs more approvers

    @classmethod
    def of(cls, stored: StoredRequest) -> Self:
        return cls(stored.request.id, stored.request.run_id, stored.state)
