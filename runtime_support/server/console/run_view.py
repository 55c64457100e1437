"""What a reader is shown of a run: what its timeline draws, and what can be done."""

from typing import Any

from msgspec.structs import replace

from ...durable.code import declaration_named
from ...durable.records import FINAL, StoredEffect, StoredRequest, StoredRun
from ...durable.recovery import is_over
from ...durable.stored_errors import StoredError
from ...errors import CodeChanged
from ...running.waits import schema_of
from .. import views
from ..principals import Principal

_WITHHELD = (
    "Only an operator is shown this message, since it may quote the host's data."
)
# Of a run that is being driven, every call under way has no outcome yet.
_AT_REST = ("unknown", "cancelled", "held")


def run_view(run: StoredRun, reader: Principal) -> dict[str, Any]:
    def told(error: StoredError | None) -> StoredError | None:
        if error and views.RunError.of(error, reader).message is None:
            return replace(error, message=_WITHHELD)
        return error

    operates = "operate" in reader.may
    unknown = run.unknown_calls if operates and run.status in _AT_REST else {}
    is_broken = run.status in ("failed", "unknown")
    return {
        **views.listed(run, reader),
        **_schemas(run.entry),
        "initiator": run.pin.initiator,
        "arguments": run.pin.arguments,
        "result": run.result,
        "usage": run.usage,
        "commits": run.commits,
        "error": told(run.error),
        "failures": {at: told(error) for at, error in run.failures.items()},
        "retried": {at: list(map(told, tries)) for at, tries in run.retried.items()},
        "records": {
            at: {
                "kind": effect.kind,
                "ended": effect.ended,
                "error": told(effect.error),
            }
            for at, effect in run.records.items()
            if effect.error or not effect.ended
        },
        "owed": {at: {"tool": undo.tool} for at, undo in run.owed.items()},
        "requests": list(map(_without_values, run.requests)),
        "unknown_calls": [_unknown_call(at, call) for at, call in unknown.items()],
        "can_retry": operates and is_broken and not is_over(run, retry=True),
        "can_cancel": operates and run.status not in FINAL,
    }


def _without_values(stored: StoredRequest) -> StoredRequest:
    request = replace(stored.request, context=None, summary=None, schema=None)
    settlement = stored.settlement and replace(stored.settlement, value=None)
    return replace(stored, request=request, settlement=settlement)


def _unknown_call(position: str, call: StoredEffect) -> dict[str, Any]:
    return {
        **_schemas(call.name),
        "position": position,
        "tool": call.name,
        "arguments": call.asked,
        "why": call.error and call.error.message,
    }


def _schemas(qualified: str) -> dict[str, Any]:
    try:
        declared = declaration_named(qualified)
    except CodeChanged:  # a run of other code: its values are shown by their shape
        return {}
    return {
        "takes": schema_of(declared.parameters),
        "gives": schema_of(declared.result),
    }
