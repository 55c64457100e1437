"""All that generated code may use. A host needs none of it."""

from ..declared.limits import Limits
from ..declared.terms import Gate
from ..declared.triggers import Payload, Route, Schedule
from ..errors import AuthorityError, BusinessError, HandlerError, ProviderError, Stopped
from ..running.branching import branch, parallel
from ..running.control import Loop, caught, each
from ..running.frames import Caller
from ..running.undoing import undoing
from ..running.waits import approve, ask, review, show
from ..values.codecs import Some
from ..values.constraints import Field
from ..values.operations import (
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
from ..values.records import Approval, Failure, Record
from .agents import Agent
from .modules import Module
from .tools import handled_by_host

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
    "handled_by_host",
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
    "undoing",
    "widen",
    "widen_inside",
]
