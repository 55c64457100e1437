"""All that generated code may use. A host needs none of it."""

from ..declared.limits import Limits
from ..declared.terms import Gate, Terms
from ..declared.triggers import Payload, Route, Schedule
from ..errors import AuthorityError, BusinessError, HandlerError, ProviderError, Stopped
from ..running.branching import branch, parallel
from ..running.control import Loop, caught, each
from ..running.frames import Caller
from ..running.reading import calls, completed, initiator, label, now
from ..running.undoing import undoing
from ..running.waits import approve, ask, review, show
from ..values import generated
from ..values.generated import *  # noqa: F403
from .agents import Agent
from .modules import Module
from .tools import handled_by_host

__all__ = [
    "Agent",
    "AuthorityError",
    "BusinessError",
    "Caller",
    "Gate",
    "HandlerError",
    "Limits",
    "Loop",
    "Module",
    "Payload",
    "ProviderError",
    "Route",
    "Schedule",
    "Stopped",
    "Terms",
    "approve",
    "ask",
    "branch",
    "calls",
    "caught",
    "completed",
    "each",
    "handled_by_host",
    "initiator",
    "label",
    "now",
    "parallel",
    "review",
    "show",
    "undoing",
]
__all__ += generated.__all__
