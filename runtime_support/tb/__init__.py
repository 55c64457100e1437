"""All that generated code may use. A host needs none of it."""

from .._sources import USED
from ..declared.limits import Limits
from ..declared.terms import Gate, Label, Terms
from ..errors import AuthorityError, BusinessError, HandlerError, ProviderError, Stopped
from ..running.frames import Caller
from ..values import generated
from ..values.generated import *  # noqa: F403
from .agents import Agent
from .modules import Module
from .tools import handled_by_host


def _uses(*names: str) -> bool:
    """A module's `__getattr__` would load as little, but slow down every `tb.NAME`."""
    return USED is None or any(name in USED for name in names)


if _uses("Payload", "Route", "Schedule"):
    from ..declared.triggers import Payload, Route, Schedule
if _uses("branch", "parallel"):
    from ..running.branching import branch, parallel
if _uses("Loop", "caught", "each"):
    from ..running.control import Loop, caught, each
if _uses("calls", "completed", "initiator", "label", "now"):
    from ..running.reading import calls, completed, initiator, label, now
if _uses("undoing"):
    from ..running.undoing import undoing
if _uses("approve", "ask", "review", "show"):
    from ..running.waits import approve, ask, review, show
if _uses("Approval", "Failure"):
    from ..values.outcomes import Approval, Failure

__all__ = [
    "Agent",
    "Approval",
    "AuthorityError",
    "BusinessError",
    "Caller",
    "Failure",
    "Gate",
    "HandlerError",
    "Label",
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
