"""What the host has given, in checked form: of all its runs, and of one."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, TypeAlias

import msgspec

from ..deciding.closing import closed
from ..deciding.showing import Shown
from ..declared.declarations import Arguments, Declaration, ToolDeclaration
from ..declared.limits import NO_LIMITS, Limits
from ..errors import SetupError
from ..events import Event
from ..provider import Json, KeptMessage, Provider
from ..requests import HumanRequest
from ..values import RecordCodec
from .budget import Budget
from .callables import Rejoining, as_async, is_async
from .clock import SYSTEM_CLOCK, Clock

Conversations: TypeAlias = Mapping[Declaration, Sequence[KeptMessage]]


class Handler:
    """A tool bound to the host's code, ready for `Runtime(handlers=[...])`."""

    def __init__(
        self,
        tool: ToolDeclaration,
        function: Callable[..., object],
        *,
        timeout: float | None,
        idempotent: bool,
        attempts: int,
    ) -> None:
        names = [slot.python for slot in tool.parameters.slots]
        try:
            inspect.signature(function).bind(**dict.fromkeys(names))
        except (TypeError, ValueError) as error:
            raise SetupError(
                f"a handler for {tool!r} must take ({', '.join(names)}) by name: "
                f"{error}",
                source=tool.source,
            ) from None
        if timeout is not None and not timeout > 0:
            raise SetupError(f"the timeout of {tool!r} must be positive, in seconds")
        if type(attempts) is not int or attempts < 1:
            raise SetupError(
                f"the attempts of {tool!r} must be a positive whole number"
            )
        self.tool = tool
        self._function = function
        self.invoke = as_async(function)
        self.timeout = timeout
        self.idempotent = idempotent
        self.acts = not tool.read_only
        # A result of this class checked itself when it was made.
        self.record = tool.result.held_as if type(tool.result) is RecordCodec else None
        self.repeatable = idempotent or tool.read_only
        self.attempts = attempts

    def for_timed_attempts(self) -> Callable[..., Awaitable[object]]:
        """What the attempts of one call invoke. Only reads may overlap."""
        if self.tool.read_only or is_async(self._function):
            return self.invoke
        return Rejoining(self._function)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        """The function as it was written, outside any run, as a unit test wants it."""
        return self._function(*args, **kwargs)


class Config(msgspec.Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """From `Runtime(...)`."""

    handlers: Mapping[Declaration, Handler] = {}
    provider: Provider | None = None
    providers: Mapping[Declaration, Provider | None] = {}
    grants: frozenset[str] = frozenset()
    secrets: Mapping[str, str] = {}
    agent_secrets: Mapping[Declaration, frozenset[str]] = {}
    limits: Limits = NO_LIMITS
    human: Callable[[HumanRequest], object] | None = None
    show: Callable[[str], object] | None = None
    keeps_runs: bool = False  # there is a store, so a run can pause
    sinks: tuple[Callable[[Event], object], ...] = ()
    trace_payloads: bool = False
    host_may_call: frozenset[Declaration] = frozenset()
    clock: Clock = SYSTEM_CLOCK

    def __repr__(self) -> str:
        return "<config>"  # it holds secrets

    @cached_property
    def plans(self) -> dict[Declaration, Any]:
        """`preflight`'s, by entry. A changed copy begins with none."""
        return {}


class Watcher(msgspec.Struct, eq=False):
    """What the host can read of its latest attempt, during it and afterwards."""

    run_id: str
    launch: "Launch | None" = None
    budget: Budget | None = None
    conversations: Conversations = MappingProxyType({})  # each agent's latest


class RunOptions(msgspec.Struct, frozen=True, kw_only=True):
    """From `for_run(...)`, and from whatever drives the run for the host."""

    limits: Limits = NO_LIMITS
    sinks: tuple[Callable[[Event], object], ...] = ()  # beside the runtime's
    stream: bool = False
    initiator: str | None = None
    labels: Mapping[str, str] = {}
    inputs: Mapping[str, Json] = {}
    inputs_shown: Shown | None = None  # if that is not just as they are
    history: Mapping[str, Sequence[KeptMessage]] = {}  # by the agent's qualified name
    context: object = None
    session: str | None = None
    provider: Provider | None = None  # in place of the runtime's default one
    watcher: Watcher | None = None


class Setup(msgspec.Struct, frozen=True):
    config: Config
    options: RunOptions = RunOptions()

    def untraced(self) -> "Setup":
        config = msgspec.structs.replace(self.config, sinks=())
        return Setup(
            config, msgspec.structs.replace(self.options, sinks=(), stream=False)
        )

    def with_options(self, **changes: object) -> "Setup":
        return Setup(self.config, msgspec.structs.replace(self.options, **changes))


class Launch(msgspec.Struct, frozen=True, gc=False):
    """All that decides what a run does, apart from its effects. A store pins it."""

    id: str
    entry: Declaration
    arguments: Arguments
    inputs: Mapping[str, Json]
    initiator: str | None
    labels: Mapping[str, str]
    history: Mapping[str, Sequence[KeptMessage]]
    limits: Limits
    with_model: frozenset[str]  # the agents that have a provider, by qualified name
    session: str | None = None
    with_context: bool = False
    inputs_shown: Shown | None = None

    def messages(
        self, agent: Declaration, conversations: Conversations
    ) -> Sequence[KeptMessage]:
        """The agent's latest conversation, or its history if it has had none."""
        if messages := conversations.get(agent):
            return closed(messages)
        return self.history.get(agent.qualified, ())
