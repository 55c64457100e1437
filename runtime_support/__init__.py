"""The support library that travels inside every generated package.

This module is the host's interface. Generated code uses `tb` instead.
"""

from typing import TYPE_CHECKING

from .declared.limits import Limits, Usage
from .errors import (
    AuthorityError,
    BudgetExceeded,
    BusinessError,
    CallerNotAllowed,
    CapabilityNotAllowed,
    CodeChanged,
    ContextTooLong,
    DecisionRefused,
    Diverged,
    HandlerError,
    InvalidValue,
    OutcomeUnknown,
    Paused,
    ProviderError,
    RunBudgetSpent,
    RunCancelled,
    RunConflict,
    RunFailed,
    SecretNotAllowed,
    SetupError,
    Stopped,
    StoreError,
    TbError,
    Unavailable,
    UndoFailed,
    UnknownRun,
    UnreadableFile,
)
from .events import AnyEvent, Event
from .hosting.blocking import run_sync
from .hosting.runtime import Run, Runtime
from .requests import Answer, Approve, Decider, HumanRequest, Reject
from .running.current import CurrentCall, current_call
from .running.setup import Handler
from .values import AnyJson as Json
from .values import File, Some, from_json, to_json

if TYPE_CHECKING:
    from .values.outcomes import Approval, Failure
else:

    def __getattr__(name: str) -> object:
        if name not in ("Approval", "Failure"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .values import outcomes

        return getattr(outcomes, name)


__all__ = [
    "Answer",
    "AnyEvent",
    "Approval",
    "Approve",
    "AuthorityError",
    "BudgetExceeded",
    "BusinessError",
    "CallerNotAllowed",
    "CapabilityNotAllowed",
    "CodeChanged",
    "ContextTooLong",
    "CurrentCall",
    "Decider",
    "DecisionRefused",
    "Diverged",
    "Event",
    "Failure",
    "File",
    "Handler",
    "HandlerError",
    "HumanRequest",
    "InvalidValue",
    "Json",
    "Limits",
    "OutcomeUnknown",
    "Paused",
    "ProviderError",
    "Reject",
    "Run",
    "RunBudgetSpent",
    "RunCancelled",
    "RunConflict",
    "RunFailed",
    "Runtime",
    "SecretNotAllowed",
    "SetupError",
    "Some",
    "Stopped",
    "StoreError",
    "TbError",
    "Unavailable",
    "UndoFailed",
    "UnknownRun",
    "UnreadableFile",
    "Usage",
    "current_call",
    "from_json",
    "run_sync",
    "to_json",
]
