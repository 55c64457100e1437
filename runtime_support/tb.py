"""All that generated code may use. A host needs none of it."""

from .agents import Agent
from .branching import branch, parallel
from .codecs import Some
from .constraints import Field
from .control import Loop, caught, each
from .errors import AuthorityError, BusinessError, HandlerError, ProviderError, Stopped
from .frames import Caller
from .limits import Limits
from .modules import Module
from .operations import (
    all_finite,
    divide,
    finite,
    float_text,
    frozen,
    int_text,
    multiply,
    number_failure,
    parse_date,
    quotient,
    remainder,
    total,
    widen,
    widen_inside,
)
from .records import Approval, Failure, Record
from .triggers import Payload, Route, Schedule
from .waits import Gate, approve, ask, review, show

__all__ = [
    "Agent",
    "Approval",
    "AuthorityError",
    "BusinessError",
    "Caller",
    "Failure",
    "Field",
    "Gate",
    "HandlerError",
    "Limits",
    "Loop",
    "Module",
    "Payload",
    "ProviderError",
    "Record",
    "Route",
    "Schedule",
    "Some",
    "Stopped",
    "all_finite",
    "approve",
    "ask",
    "branch",
    "caught",
    "divide",
    "each",
    "finite",
    "float_text",
    "frozen",
    "int_text",
    "multiply",
    "number_failure",
    "parallel",
    "parse_date",
    "quotient",
    "remainder",
    "review",
    "show",
    "total",
    "widen",
    "widen_inside",
]
