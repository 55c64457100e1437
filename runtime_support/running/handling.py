"""Runs a tool's handler, and decides what each way out of it means.

A call that may have acted is never treated as one that did not. Only a result or a
`BusinessError` says what happened, and only `Unavailable` says that nothing did.
"""

import asyncio

from ..declared.declarations import ToolDeclaration
from ..errors import (
    BusinessError,
    HandlerError,
    HandlerOutcomeUnknown,
    InvalidValue,
    OutcomeUnknown,
    SecretNotAllowed,
    SecretOutcomeUnknown,
    SetupError,
    SetupOutcomeUnknown,
    TbError,
    Unavailable,
)
from ..provider import Json
from ..values import Mismatch, work
from .callables import is_interruption, said_by, wait_asked_by
from .current import NoContext, begin_serving, end_serving
from .frames import Frame
from .lanes import cancellation_behind

_FIRST_BACK_OFF = 0.2  # seconds; each later one is four times the last
_LONGEST_BACK_OFF = 30.0
_ADVICE = (
    "If the tool changes nothing, mark it `read_only`; if its handler knows that it "
    "did nothing, raise `Unavailable`"
)
_UNKNOWN_TOO: dict[type[TbError], type[OutcomeUnknown]] = {
    HandlerError: HandlerOutcomeUnknown,
    SecretNotAllowed: SecretOutcomeUnknown,
    SetupError: SetupOutcomeUnknown,
}


async def handle(frame: Frame, may_have_acted: bool = False) -> object:
    """Make the tool call `frame`, in as many attempts as its handler is given.

    `may_have_acted` says so of an earlier try at this very call, before a resume.
    """
    run = frame.run
    handler = run.config.handlers[frame.declaration]
    if run.launch.with_context and run.options.context is None:
        _refuse_without_context(frame, may_have_acted)
    invoke = handler.for_timed_attempts() if handler.timeout else handler.invoke
    attempt, alarm = 1, None
    failure: BaseException
    while True:
        if handler.acts:
            # Whatever cuts this call short finds it here for as long as it's unsettled.
            run.unsettled[frame.position] = handler.tool
        token = begin_serving(frame)
        if metered := work.current_meter():
            work.pause()
        try:
            if handler.timeout is None:
                result = await invoke(**frame.arguments)
            else:
                async with asyncio.timeout(handler.timeout) as alarm:
                    result = await invoke(**frame.arguments)
        except BaseException as error:
            if is_interruption(error):
                raise
            failure = _failure(frame, error, bool(alarm and alarm.expired()))
        else:
            try:
                if type(result) is not handler.record or run.secrets.values:
                    result = checked_result(frame, result)
                if handler.acts:
                    del run.unsettled[frame.position]
                return result
            except HandlerError as error:
                result, failure = None, error  # a report may show this frame's locals
        finally:
            end_serving(token)
            if metered:
                work.begin()

        # All is raised out here, so that Python chains nothing that may hold a secret.
        if not isinstance(failure, TbError):
            raise failure
        may_have_acted = (
            handler.acts
            and not isinstance(failure, BusinessError)
            and (may_have_acted or not isinstance(failure, Unavailable))
        )
        if not may_have_acted:
            run.unsettled.pop(frame.position, None)
        again = isinstance(failure, Unavailable) or (
            isinstance(failure, OutcomeUnknown) and handler.repeatable
        )
        if not again or attempt == handler.attempts:
            try:
                failure = _concluded(frame, failure, may_have_acted)
                if frame.passage:
                    frame.passage.handler_failed(frame, failure)
                raise failure
            finally:
                del failure  # its traceback holds this frame, and so the whole run
        await run.effects.before_another_attempt(frame, _back_off(failure, attempt))
        attempt += 1


def _refuse_without_context(frame: Frame, may_have_acted: bool) -> None:
    """A handler might act, and only then find out that its context is missing."""
    if not (may_have_acted or frame.run.config.handlers[frame.declaration].repeatable):
        raise SetupError(
            f"the run began with a context, which the handler of {frame.declaration!r} "
            "may need: pass it as for_run(context=...), also on resume"
        )


def checked_result(frame: Frame, result: object) -> object:
    tool, secrets = frame.declaration, frame.run.secrets
    try:
        result = tool.result.check(result)
        if not (secrets.values and (secret := secrets.found_in(result, tool.result))):
            return result
        problem = f"holds the secret {secret}"
    except Mismatch as mismatch:
        problem = f"is not of its type: {mismatch.invalid().message}"
    except Exception as error:  # a value's own methods are the handler's code
        problem = f"cannot be read: {said_by(error)}"
    result, problem = None, frame.run.scrubber().scrub(problem)
    raise HandlerError(f"the result of {tool!r} {problem}")


def result_json(frame: Frame, result: object) -> Json:
    """To keep of a call that has ended. As a `business` failure, one that cannot be
    kept would say that a tool had not acted."""
    tool = frame.declaration
    try:
        return tool.result.encode(result)
    except InvalidValue as error:
        if not isinstance(tool, ToolDeclaration):
            raise
        kind = HandlerError if tool.read_only else HandlerOutcomeUnknown
        failure = kind(f"the result of {tool!r} has no JSON form: {error.message}")
        failure.positions = (frame.position,)
        raise failure from None


def _failure(frame: Frame, error: BaseException, timed_out: bool) -> BaseException:
    """What an attempt ended in: one of our errors, or this task's cancellation."""
    run, tool = frame.run, frame.declaration
    if cancellation := cancellation_behind(error, run.handled):
        tainted = run.scrubber().taint(cancellation)
        return asyncio.CancelledError() if tainted else cancellation
    if timed_out:
        seconds = run.config.handlers[tool].timeout
        return OutcomeUnknown(f"{tool!r} did not finish in {seconds} s")
    return _translated(frame, error)


def _translated(frame: Frame, error: BaseException) -> TbError:
    """What a handler raised, as one of ours that holds no secret."""
    tool, secrets = frame.declaration, frame.run.scrubber()
    tainted = secrets.taint(error)
    failure: TbError
    match error:
        case BusinessError() if not isinstance(error, InvalidValue):
            return BusinessError(secrets.scrub(error.message)) if tainted else error
        case OutcomeUnknown():  # say, a connection lost after a POST
            said = f"{tool!r} was cut short: {error.message}"
            failure = OutcomeUnknown(secrets.scrub(said))
        case Unavailable():
            said = f"{tool!r} is unavailable: {error.message}"
            failure = Unavailable(secrets.scrub(said), retry_after=wait_asked_by(error))
        case SecretNotAllowed():
            failure = SecretNotAllowed(secrets.scrub(error.message))
        case NoContext():
            failure = SetupError(error.message)
        case _:
            said = f"the handler of {tool!r} raised {said_by(error)}"
            failure = HandlerError(secrets.scrub(said))
    failure.__cause__ = None if tainted else error
    return failure


def _concluded(frame: Frame, last: TbError, may_have_acted: bool) -> TbError:
    """The call's outcome, when its last attempt has failed so."""
    failure, repeatable = last, frame.run.config.handlers[frame.declaration].repeatable
    if isinstance(last, SetupError) and repeatable and not may_have_acted:
        return last
    if not may_have_acted:
        if isinstance(last, OutcomeUnknown):
            failure = HandlerError(last.message)
    elif kind := _UNKNOWN_TOO.get(type(last)):
        failure = kind(f"{last.message}; it may have acted. {_ADVICE}")
    else:
        earlier = "an earlier attempt" if isinstance(last, Unavailable) else "it"
        failure = OutcomeUnknown(f"{last.message}, and {earlier} may have acted")
    failure.__cause__ = last.__cause__
    failure.positions = (frame.position,)
    return failure


def _back_off(failure: TbError, attempt: int) -> float:
    from random import uniform

    asked = wait_asked_by(failure)
    own = _FIRST_BACK_OFF * 4.0 ** min(attempt - 1, 8) * uniform(0.75, 1)
    return min(own if asked is None else asked, _LONGEST_BACK_OFF)
