"""`current_call()`: what a handler may know of the call that it is serving."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, TypeVar

from ..errors import SecretNotAllowed, SetupError
from ..values import json_text
from .frames import Frame

T = TypeVar("T")

serving: ContextVar[Frame] = ContextVar("current tool call")
begin_serving, end_serving = serving.set, serving.reset


class NoContext(SetupError):
    """Unlike other exceptions in a handler, this one is the host's to fix."""


class CurrentCall:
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

    def conceal(self, text: str) -> None:
        """Keep this out of the run's errors too: a fetched token, an encoded login."""
        self._frame.run.concealed.append(text)

    def scrub(self, text: str) -> str:
        """For text that is to be cut short: half a secret would not be found."""
        return self._frame.run.scrubber().scrub(text)

    def context(self, kind: type[T] | Callable[..., T]) -> T:
        """The object that the host passed as `for_run(context=...)`."""
        # mypy takes an abstract class for a `Callable`, though not for a `type`.
        context: Any = self._frame.run.options.context
        fits = isinstance(kind, type) and isinstance(context, kind)
        if not fits:
            raise NoContext(
                f"the handler of {self._frame.declaration!r} needs a context of type "
                f"{kind.__name__}, not {type(context).__name__}: pass it as "
                "for_run(context=...), also on resume"
            )
        found: T = context
        return found


def current_call() -> CurrentCall:
    if (frame := serving.get(None)) is None:
        raise SetupError("current_call() works only inside a tool's handler")
    return CurrentCall(frame)
