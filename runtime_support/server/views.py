"""The bodies of the routes for runs and requests. OpenAPI is made from these too."""

from typing import Any

import msgspec

from ..declared.limits import Usage
from ..durable.records import ShownRun, StoredRun, run_fields
from ..durable.stored_errors import StoredError
from ..errors import AuthorityError, BusinessError, Stopped
from ..requests import HumanRequest


class Accepted(msgspec.Struct):
    run_id: str
    repeated: bool


class Problem(msgspec.Struct):
    error: str
    field: str = ""


class RunError(msgspec.Struct):
    kind: str
    message: str | None
    source: str | None

    @classmethod
    def of(cls, error: StoredError, for_operator: bool) -> "RunError":
        # The other messages quote the host's own exceptions and set-up.
        own_words = isinstance(error.revive(), BusinessError | AuthorityError | Stopped)
        message = error.message if own_words or for_operator else None
        return cls(error.kind, message, error.source)


class Run(ShownRun, kw_only=True):
    initiator: str | None
    arguments: dict[str, Any]
    result: Any
    error: RunError | None
    usage: Usage
    requests: list[HumanRequest]

    @classmethod
    def of(cls, run: StoredRun, for_operator: bool) -> "Run":
        return cls(
            **run_fields(run),
            initiator=run.pin.initiator,
            arguments=run.pin.arguments,
            result=run.result,
            error=RunError.of(run.error, for_operator) if run.error else None,
            usage=run.usage,
            requests=run.open_requests,
        )


class Decided(msgspec.Struct):
    request_id: str
    run_id: str
