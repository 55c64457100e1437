"""The support library that travels inside every generated package.

This module is the host's interface. Generated code uses `tb` instead.
"""

from .declared.limits import Limits, Usage
from .errors import (
    AuthorityError,
    BudgetExceeded,
    BusinessError,
    CallerNotAllowed,
    CapabilityNotAllowed,
    CodeChanged,
    DecisionRefused,
    Diverged,
    HandlerError,
    InvalidValue,
    OutcomeUnknown,
    Paused,
    ProviderError,
    RunBudgetSpent,
    RunConflict,
    RunFailed,
    SecretNotAllowed,
    SetupError,
    Stopped,
    StoreError,
    TbError,
    UnknownRun,
)
from .events import AnyEvent, Event
from .hosting.runtime import Run, Runtime
from .requests import Answer, Approve, HumanRequest, Reject
from .running.handling import CurrentCall, current_call
from .running.setup import Handler
from .values.codecs import Some
from .values.json_form import from_json, to_json
from .values.records import Approval, Failure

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
    "CurrentCall",
    "DecisionRefused",
    "Diverged",
    "Event",
    "Failure",
    "Handler",
    "HandlerError",
    "HumanRequest",
    "InvalidValue",
    "Limits",
    "OutcomeUnknown",
    "Paused",
    "ProviderError",
    "Reject",
    "Run",
    "RunBudgetSpent",
    "RunConflict",
    "RunFailed",
    "Runtime",
    "SecretNotAllowed",
    "SetupError",
    "Some",
    "Stopped",
    "StoreError",
    "TbError",
    "UnknownRun",
    "Usage",
    "current_call",
    "from_json",
    "to_json",
]
