"""Everything that a run can raise.

TbError
├── SetupError ── UnknownRun
├── RunConflict ── CodeChanged ── Diverged
├── DecisionRefused, StoreError, Paused
├── Stopped ── RunCancelled
├── OutcomeUnknown ── each of the last five here, which is also of its own family
└── RunFailed
    ├── BusinessError ── InvalidValue (also a ValueError)
    ├── AuthorityError ── CallerNotAllowed, CapabilityNotAllowed, SecretNotAllowed,
    │                     BudgetExceeded ── RunBudgetSpent
    ├── ProviderError ── ContextTooLong, UnreadableFile
    ├── HandlerError ── Unavailable
    └── UndoFailed
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from . import sources
from .requests import HumanRequest


class TbError(Exception):
    """`message` says what happened and `source` where, as `file.tb:line`."""

    # Providers serve any package, so their errors are known by this, not by class.
    family: ClassVar[str] = ""
    # The effects whose failure this is. Retrying a stored run repeats exactly these.
    positions: tuple[str, ...] = ()
    _source: str | None = None

    def __init__(self, message: str = "", *, source: str | None = None) -> None:
        super().__init__(message)
        # It may become a Text, which cannot hold half a surrogate pair.
        self.message = str(message).encode(errors="backslashreplace").decode()
        self._source = source

    @cached_property
    def message(self) -> str:
        """For a host's subclass, such as a dataclass, that skips our `__init__`."""
        return type(self).__name__

    @property
    def source(self) -> str | None:
        return self._source or sources.raised_at(self.__traceback__)

    def __str__(self) -> str:
        source = self.source
        return f"{source}: {self.message}" if source else self.message


class SetupError(TbError):
    """The host has not provided what the run needs. `problems` lists all of it."""

    family = "setup"

    def __init__(self, *problems: str, source: str | None = None) -> None:
        listed = "".join(f"\n  - {problem}" for problem in problems)
        summary = f"the run's set-up has {len(problems)} problems:{listed}"
        super().__init__(problems[0] if len(problems) == 1 else summary, source=source)
        self.problems = problems


class UnknownRun(SetupError):
    """The store has no run with this id."""


class RunConflict(TbError):
    """The run id belongs to a different run, or to one that is running now."""


class CodeChanged(RunConflict):
    """A stored run began on other code. Nothing was run."""


class Diverged(CodeChanged):
    """The code does not do what the run's journal says that it did."""


class DecisionRefused(TbError):
    """A decision or an answer was not accepted, and changed nothing."""


class StoreError(TbError):
    """The store could not be read or written. Whatever it had committed is intact."""


class Paused(TbError):
    """The run is stored, and goes on when its `requests` are settled."""

    def __init__(self, run_id: str, requests: Sequence[HumanRequest] = ()) -> None:
        count = len(requests)
        waits = "1 request" if count == 1 else f"{count} requests"
        super().__init__(f"run {run_id} is paused, waiting on {waits}")
        self.run_id = run_id
        self.requests = tuple(requests)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.run_id, self.requests), vars(self)


class Stopped(TbError):
    """A `stop`, or a rejection or expiry that nothing handled, ended the run."""

    def __init__(
        self, message: str = "the run was stopped", *, source: str | None = None
    ) -> None:
        super().__init__(message, source=source)


class RunCancelled(Stopped):
    """The host cancelled the run. Unlike any other stop, this runs no undo."""


class OutcomeUnknown(TbError):
    """A tool call may have acted. `positions` says which. No fallback follows."""


class RunFailed(TbError):
    """One of the four families that `on failure` can name, or `UndoFailed`."""


class UndoFailed(RunFailed):
    """The run failed, and so did an `undo` of what it had done."""


class BusinessError(RunFailed):
    """The request cannot be met. A model that chose the call is told why."""

    family = "business"


class InvalidValue(BusinessError, ValueError):
    """A value is not of its declared type, or breaks a constraint."""

    # Stands in for the source when Python, not `.tb` code, made the value.
    declared_at: str | None = None

    @property
    def source(self) -> str | None:
        return super().source or self.declared_at


class AuthorityError(RunFailed):
    family = "authority"


class CallerNotAllowed(AuthorityError):
    """The caller is not in the agent's `callable_by`."""


class CapabilityNotAllowed(AuthorityError):
    """The target is not in the caller's `uses`, or needs a scope that it lacks."""


class SecretNotAllowed(AuthorityError):
    """The tool does not declare the secret, or the agent is not scoped to it."""


class BudgetExceeded(AuthorityError):
    """A limit was reached: on an agent's steps, a loop, the depth, or the run."""


class RunBudgetSpent(BudgetExceeded):
    """A limit on the whole run was reached. No `on failure` catches this."""


class Transient(RunFailed):
    """A failure that may be over in `retry_after` seconds."""

    def __init__(
        self,
        message: str = "",
        *,
        retry_after: float | None = None,
        source: str | None = None,
    ) -> None:
        super().__init__(message, source=source)
        self.retry_after = retry_after


class ProviderError(Transient):
    """The model could not be reached or gave no usable reply."""

    family = "provider"
    too_long: ClassVar[bool] = False
    unavailable: bool | None = None  # True if it may pass, False if the request is bad


class ContextTooLong(ProviderError):
    """The conversation does not fit the model, however it is shortened."""

    too_long = True


class UnreadableFile(ProviderError):
    """A model cannot be shown a file. The message is fit for whoever sent it."""

    unavailable = False


class HandlerError(RunFailed):
    """A handler raised an exception or returned something that it must not."""

    family = "handler"


class Unavailable(HandlerError, Transient):
    """A handler raises this to say "I did nothing; try later"."""


class HandlerOutcomeUnknown(OutcomeUnknown, HandlerError):
    """The handler of a tool that can act went wrong, perhaps after acting."""


class SecretOutcomeUnknown(HandlerOutcomeUnknown, SecretNotAllowed):
    """It asked for a secret that its tool does not declare."""


class SetupOutcomeUnknown(HandlerOutcomeUnknown, SetupError):
    """It asked for a context that the host did not pass."""


class BudgetOutcomeUnknown(OutcomeUnknown, RunBudgetSpent):
    """`max_run_ms` cut short a call that may have acted."""


class CheckOutcomeUnknown(OutcomeUnknown, BusinessError):
    """A check forbids the retry of a call that may have acted."""
