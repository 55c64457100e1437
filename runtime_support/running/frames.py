"""The call tree of a run. Every call passes the guards here, whoever chose it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

import msgspec

from .. import events, sources
from ..declared.declarations import (
    AgentDeclaration,
    Arguments,
    Declaration,
    Routine,
    ToolDeclaration,
)
from ..declared.limits import Usage
from ..declared.terms import Term, bound
from ..errors import (
    AuthorityError,
    BudgetExceeded,
    BusinessError,
    CallerNotAllowed,
    CapabilityNotAllowed,
    SecretNotAllowed,
    SetupError,
)
from ..provider import KeptMessage, Provider
from .budget import Budget
from .effects import Effects
from .lanes import Lane
from .ledger import Ledger, Moment
from .secrecy import NO_SECRETS, Secrets
from .setup import Launch, Setup, Watcher
from .tracer import Tracer

NOTHING_LENT: Mapping[str, object] = MappingProxyType({})
_SUFFIXES = [f".{n}" for n in range(100)]  # a third of the cost of formatting one
_NO_PROVIDERS: Mapping[Declaration, Provider] = MappingProxyType({})


class Caller:
    """Who is making a call: the host through a `Runtime`, or a call under way."""

    __slots__ = ()

    def call(self, entry: Declaration, arguments: Arguments) -> Awaitable[object]:
        """Begin a run, which only the host does."""
        raise NotImplementedError


def not_a_runtime(given: object, callee: str) -> SetupError:
    return SetupError(
        f"the first argument of {callee} must be a Runtime from "
        f"{sources.PACKAGE}.runtime, not {given!r}"
    )


class Undo(NamedTuple):
    body: Frame
    tool: Declaration
    arguments: Arguments
    undoes: str  # the position of that call


class Passage(msgspec.Struct, kw_only=True, eq=False):
    """How far a call has come through its terms. See `admission`."""

    through: bool = False  # past every check and gate
    objection: BusinessError | None = None  # of a check, to a retry of an unknown call
    turned_down: bool = False  # by a gate of its own
    edited: Sequence[str] = ()  # the paths that approvers corrected
    moment: Moment | None = None  # the one that all terms read until the next wait

    def succeeded(self, frame: Frame, result: object) -> None:
        """Join `completed`, unless it has."""

    def failed(self, frame: Frame, error: Exception, begun: bool = True) -> None:
        """Leave `calls`, if this error shows that the call certainly did nothing."""

    def handler_failed(self, frame: Frame, error: Exception) -> None:
        """The same, from where no back end has yet had its say on the error."""


class RunState:
    """What the frames of one attempt at a run share."""

    handled: BaseException | None = None  # by the host, when it began this attempt

    def __init__(
        self,
        setup: Setup,
        launch: Launch,
        effects: Effects[Frame],
        budget: Budget | None = None,
    ) -> None:
        self.config = config = setup.config
        self.options = options = setup.options
        self.launch = launch
        self.effects = effects
        self.budget = budget or Budget(launch.limits, effects.clock)
        self.providers = _NO_PROVIDERS
        self.secrets = NO_SECRETS
        self.concealed: list[str] = []
        # Each agent's latest.
        self.conversations: dict[Declaration, list[KeptMessage]] = {}
        # By position: the tool calls that may have acted, and have no outcome.
        self.unsettled: dict[str, Declaration] = {}
        self.owed: dict[str, Undo] = {}  # by position
        self.ledger: Ledger | None = None  # if anything may read it
        self.logged: Collection[Declaration] = ()  # whose calls belong in that
        self.tracer = None
        if config.sinks or options.sinks or effects.keeps_events:
            sinks = config.sinks + options.sinks
            self.tracer = Tracer(launch.id, sinks, config.trace_payloads, effects)

    @property
    def run_id(self) -> str:
        return self.launch.id

    def scrubber(self) -> Secrets:
        return self.secrets.beside(set(self.concealed))  # a thread may be adding

    def usage(self) -> Usage:
        return self.budget.usage()

    def show_to(self, watcher: Watcher) -> None:
        watcher.run_id, watcher.launch = self.launch.id, self.launch
        watcher.budget, watcher.conversations = self.budget, self.conversations

    def messages(self, agent: Declaration) -> Sequence[KeptMessage]:
        return self.launch.messages(agent, self.conversations)


class Frame(msgspec.Struct, Caller, eq=False):
    """One call under way: what generated code knows as `rt`.

    Its position is its parent's, a dot, and an ordinal that counts the parent's calls
    and effects in program order. The entry's is "0".
    """

    run: RunState
    lane: Lane
    parent: Frame | None
    position: str
    declaration: Declaration
    arguments: Arguments
    lent: Mapping[str, object] = NOTHING_LENT
    depth: int = 1
    agent: AgentDeclaration | None = None  # the innermost: this, or the nearest above
    passage: Passage | None = None
    ordinal: int = 0
    latest_call: int = 0  # of a body: its ordinal

    def __repr__(self) -> str:
        return f"<{self.declaration!r} at {self.position}>"

    def next_position(self) -> str:
        self.ordinal += 1
        return self.latest_position()

    def latest_position(self) -> str:
        return f"{self.position}.{self.ordinal}"

    def spend(self, unit: int) -> None:
        lane = self.lane
        if (spent := lane.spent[unit]) < lane.free[unit]:
            lane.spent[unit] = spent + 1
        elif limit := lane.reserve(unit):
            raise self.out_of(limit)

    def out_of(self, limit: str) -> BudgetExceeded:
        return self.exceeded(self.run.budget.spent(limit), limit)

    def exceeded(self, error: BudgetExceeded, limit: str) -> BudgetExceeded:
        self.trace(events.BudgetSpent, limit=limit)
        return error

    def trace(
        self,
        kind: type[events.Event],
        position: str | None = None,
        source: str | None = None,
        /,
        **fields: object,
    ) -> None:
        if tracer := self.run.tracer:
            tracer.emit(
                kind,
                position=position or self.latest_position(),
                name=self.declaration.qualified,
                source=source or self.statement() or self.declaration.source,
                **fields,
            )

    def statement(self) -> str | None:
        """The line of this frame's body that called the runtime just now."""
        return sources.call_site() if type(self.declaration) is Routine else None

    def moment(self) -> Moment:
        """What `now`, `calls` and `completed` see, and will see again on replay."""
        passage = self.passage
        if passage and passage.moment and not passage.through:
            return passage.moment
        self.ordinal += 1
        moment = self.run.effects.moment(self)
        if passage:
            passage.moment = moment
        return moment

    def check_answer(self, check: Term, answer: object) -> None:
        bound(check)(self, self.arguments, {"result": answer})

    def guard(self, target: Declaration) -> None:
        """Raise unless this frame's declaration may run `target`."""
        caller = self.declaration
        if target not in caller.uses:
            raise CapabilityNotAllowed(
                f"{caller!r} may not run {target!r}: it is not in its `uses`"
            )
        if not target.is_restricted:
            return
        if target.callable_by is not None and caller.title not in target.callable_by:
            raise CallerNotAllowed(
                f"{caller!r} is not in the `callable_by` of {target!r}"
            )
        if type(target) is ToolDeclaration:
            self._guard_scopes(target)

    def _guard_scopes(self, tool: ToolDeclaration) -> None:
        agent = self.agent
        for scope in sorted(tool.memory):
            for holder in (self.declaration, agent):
                if holder and scope not in holder.memory:
                    raise CapabilityNotAllowed(
                        f"{tool!r} needs `memory {scope}`, which {holder!r} lacks"
                    )
        for secret in tool.secrets:
            if agent and secret not in self.run.config.agent_secrets.get(agent, ()):
                raise SecretNotAllowed(
                    f"{tool!r} needs the secret {secret}, which is not scoped to "
                    f"{agent!r}"
                )

    def guard_and_trace(self, target: Declaration) -> None:
        try:
            self.guard(target)
        except AuthorityError as error:
            self.trace(events.Refusal, target=target.name, reason=error.message)
            raise

    def child(
        self,
        target: Declaration,
        arguments: Arguments,
        lent: Mapping[str, object] = NOTHING_LENT,
    ) -> Frame:
        """The frame of a call that has passed `guard`."""
        self.ordinal = n = self.ordinal + 1
        return Frame(
            self.run,
            self.lane,
            self,
            self.position + (_SUFFIXES[n] if n < 100 else f".{n}"),
            target,
            arguments,
            lent,
            self.depth + 1,
            self.agent,
        )

    def child_in(self, lane: Lane, target: Declaration, arguments: Arguments) -> Frame:
        """The frame of a call that has a lane to itself, named for its position."""
        depth, agent = self.depth + 1, self.agent
        return Frame(
            self.run, lane, self, lane.key, target, arguments, depth=depth, agent=agent
        )


# `calls.start`. What it dispatches to is handed it, to make calls in turn.
Start: TypeAlias = Callable[[Frame], Awaitable[object]]


def running(rt: Caller) -> Frame:
    """The frame behind `rt`, which in a body is never the host's runtime."""
    assert isinstance(rt, Frame)
    return rt
