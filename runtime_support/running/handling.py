"""Runs one handler, and checks all that comes back out of it."""

import asyncio
import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, TypeVar

from ..errors import (
    BusinessError,
    HandlerError,
    InvalidValue,
    OutcomeUnknown,
    SecretNotAllowed,
    SetupError,
    TbError,
)
from ..values.json_form import json_text
from ..values.scalars import Mismatch
from .frames import Frame
from .lanes import cancellation_behind
from .setup import Handler

T = TypeVar("T")

_current: ContextVar[Frame] = ContextVar("current tool call")


class CurrentCall:
    """What a handler may know of the call that it is serving."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        launch = frame.run.launch
        self.run_id: str = launch.id
        self.initiator: str | None = launch.initiator
        self.labels: Mapping[str, str] = dict(launch.labels)
        # The declared name of the innermost agent above the call, if there is one.
        self.agent: str | None = frame.agent.name if frame.agent else None

    @property
    def idempotency_key(self) -> str:
        """The same when this very call runs again, and different for any other."""
        from hashlib import sha256

        frame, tool = self._frame, self._frame.declaration
        arguments = sorted(tool.arguments_json(frame.arguments).items())
        identity = [self.run_id, frame.position, tool.qualified, arguments]
        return sha256(json_text(identity).encode()).hexdigest()[:32]

    def secret(self, name: str) -> str:
        """The value of a secret that the tool declares."""
        run, tool = self._frame.run, self._frame.declaration
        if name not in run.config.handlers[tool].tool.secrets:
            raise SecretNotAllowed(f"{tool!r} does not declare `secrets {name}`")
        return run.secrets.values[name]

    def context(self, kind: type[T] | Callable[..., T]) -> T:
        """The object that the host passed as `for_run(context=...)`."""
        # mypy takes an abstract class for a `Callable`, though not for a `type`.
        context: Any = self._frame.run.options.context
        fits = isinstance(kind, type) and isinstance(context, kind)
        if not fits:
            raise _NoContext(
                f"the handler of {self._frame.declaration!r} needs a context of type "
                f"{kind.__name__}, not {type(context).__name__}: pass it as "
                "for_run(context=...), also on resume"
            )
        found: T = context
        return found


class _NoContext(SetupError):
    """Unlike other exceptions in a handler, this one is the host's to fix."""


def current_call() -> CurrentCall:
    if (frame := _current.get(None)) is None:
        raise SetupError("current_call() works only inside a tool's handler")
    return CurrentCall(frame)


async def handle(frame: Frame) -> object:
    """Call the handler of the tool that `frame` stands for."""
    run, tool = frame.run, frame.declaration
    handler = run.config.handlers[tool]
    token = _current.set(frame)
    alarm, earlier = None, sys.exception()
    failure: BaseException
    try:
        if handler.timeout is None:
            result = await handler.invoke(**frame.arguments)
        else:
            async with asyncio.timeout(handler.timeout) as alarm:
                result = await handler.invoke(**frame.arguments)
    except (Exception, asyncio.CancelledError) as error:
        if cancellation := cancellation_behind(error, earlier):
            run.cut_short.append(tool)
            failure = cancellation
        elif alarm is not None and alarm.expired():
            failure = _cut_short(handler, f"did not finish in {handler.timeout} s")
        else:
            failure = _failure(frame, error)
    else:
        return checked_result(frame, result)
    finally:
        _current.reset(token)
    # Raised out here, so that Python chains nothing that may hold a secret.
    if isinstance(failure, TbError):
        failure.positions = (frame.position,)
    raise failure


def checked_result(frame: Frame, result: object) -> object:
    tool, secrets = frame.declaration, frame.run.secrets
    try:
        result = tool.result.check(result)
        if not (secret := secrets.found_in(tool.result, result)):
            return result
        problem = f"holds the secret {secret}"
    except Mismatch as mismatch:
        problem = f"is not of its type: {mismatch.invalid().message}"
    except InvalidValue as error:
        problem = f"has no JSON form: {error.message}"
    failure = HandlerError(secrets.scrub(f"the result of {tool!r} {problem}"))
    failure.positions = (frame.position,)
    raise failure


def _cut_short(handler: Handler, how: str) -> TbError:
    message = f"{handler.tool!r} {how}"
    if handler.idempotent:
        return HandlerError(message)
    return OutcomeUnknown(f"{message}, and may have acted")


def _failure(frame: Frame, error: BaseException) -> TbError:
    secrets = frame.run.secrets
    tainted = secrets.taint(error)
    if isinstance(error, BusinessError) and not isinstance(error, InvalidValue):
        return BusinessError(secrets.scrub(error.message)) if tainted else error
    if isinstance(error, OutcomeUnknown):  # say, a connection lost after a POST
        handler = frame.run.config.handlers[frame.declaration]
        return _cut_short(handler, secrets.scrub(f"was cut short: {error.message}"))
    if isinstance(error, SecretNotAllowed):
        return SecretNotAllowed(secrets.scrub(error.message))
    if isinstance(error, _NoContext):
        return SetupError(error.message)
    # A line number would make the message differ after an edit to a comment.
    text = error.message if isinstance(error, TbError) else str(error)
    raised = f"{type(error).__name__}: {text}" if text else type(error).__name__
    message = secrets.scrub(f"the handler of {frame.declaration!r} raised {raised}")
    failure = HandlerError(message)
    failure.__cause__ = None if tainted else error
    return failure
