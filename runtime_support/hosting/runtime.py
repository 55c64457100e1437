"""`Runtime`: what the host provides to runs, and its way in."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from copy import copy, deepcopy
from typing import TYPE_CHECKING, Any, Self, TypedDict, TypeVar, Unpack

from msgspec.structs import replace

from ..deciding.showing import shown_by_name
from ..declared.declarations import Arguments, Declaration
from ..declared.limits import NO_LIMITS, Limits, Usage
from ..errors import CallerNotAllowed, ProviderError, RunCancelled, SetupError
from ..events import AnyEvent
from ..provider import KeptMessage, Provider
from ..requests import Decider, HumanRequest, Response
from ..running.clock import SYSTEM_CLOCK, Clock
from ..running.failures import ends_for_good
from ..running.frames import Caller
from ..running.live import InMemory
from ..running.runs import Attempt, launch_of
from ..running.setup import Config, Handler, Launch, Setup, Watcher
from ..tb.agents import Agent
from ..values import to_json
from . import checks
from .checks import ByAgent, shaped

if TYPE_CHECKING:
    from ..durable.store import OpenContext, Store, Worker

    class WorkerOptions(TypedDict, total=False):
        context: OpenContext | None
        max_concurrency: int
        retry_outages_for: float


R = TypeVar("R")
Sink = Callable[[AnyEvent], object]


_IN_MEMORY = InMemory(SYSTEM_CLOCK)


def _new_run_id() -> str:
    return os.urandom(12).hex()


class Runtime(Caller):
    """Serves any number of runs, from any thread or event loop.

    Nothing is allowed by default: a tool needs its handler, its `requires` in `grants`,
    and under an agent its secrets in `agent_secrets`.
    """

    _id_is_new = True  # of the latest launch

    def __init__(
        self,
        *,
        handlers: Iterable[Handler] = (),
        provider: Provider | None = None,
        providers: ByAgent[Provider | None] | None = None,
        grants: Iterable[str] = (),
        secrets: Mapping[str, str] | None = None,
        agent_secrets: ByAgent[Iterable[str]] | None = None,
        limits: Limits | None = None,
        human: Callable[[HumanRequest], Response | Awaitable[Response]] | None = None,
        show: Callable[[str], object] | None = None,
        store: Store | None = None,
        trace: Sink | Sequence[Sink] | None = None,
        trace_payloads: bool = False,
        host_may_call: Iterable[type[Agent[object]] | Callable[..., object]] = (),
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        own = checks.by_agent("providers", providers)
        scoped = checks.by_agent("agent_secrets", agent_secrets)
        self.store = shaped("store", store)
        config = Config(
            handlers=checks.handlers(handlers),
            provider=checks.provider(provider),
            providers={agent: checks.provider(own[agent]) for agent in own},
            grants=checks.grants(grants),
            secrets=os.environ if secrets is None else shaped("secrets", secrets),
            agent_secrets={a: checks.names("agent_secrets", scoped[a]) for a in scoped},
            limits=shaped("limits", limits) or NO_LIMITS,
            human=shaped("human", human),
            show=shaped("show", show),
            keeps_runs=store is not None,
            sinks=checks.sinks(trace),
            trace_payloads=trace_payloads,
            host_may_call=frozenset(
                checks.declared("host_may_call", a, "agent", "skill")
                for a in shaped("host_may_call", host_may_call)
            ),
            clock=clock,
        )
        self.setup = Setup(config)

    def changed(self, *, store: Store | None = None, **config: object) -> Self:
        """A runtime like this one, but for its store or these fields of `Config`."""
        other = copy(self)
        other.store = store or self.store
        keeps_runs = other.store is not None
        changed = replace(self.setup.config, keeps_runs=keeps_runs, **config)
        other.setup = Setup(changed, self.setup.options)
        return other

    def for_run(
        self,
        *,
        id: str | None = None,
        limits: Limits | None = None,
        trace: Sink | Sequence[Sink] | None = None,
        stream: bool = False,
        initiator: str | None = None,
        labels: Mapping[str, str] | None = None,
        inputs: Mapping[str, object] | None = None,
        history: ByAgent[Sequence[Mapping[str, object]]] | None = None,
        context: object = None,
        session: str | None = None,
        provider: Provider | None = None,
    ) -> Run:
        """The runtime to pass for one particular run.

        `limits` can only lower this runtime's, and `trace` is a sink beside its own.
        `stream` adds each piece of a Text answer to the trace.
        """
        base = self.setup.options
        changes: dict[str, object] = {}
        if trace is not None:
            changes["sinks"] = base.sinks + checks.sinks(trace)
        if stream:
            changes["stream"] = True
        if limits is not None:
            changes["limits"] = base.limits.lowest(shaped("limits", limits))
        if initiator is not None:
            changes["initiator"] = checks.text("initiator", initiator)
        if labels:
            changes["labels"] = checks.labels(labels, base.labels)
        if inputs:
            changes["inputs"] = data = to_json(shaped("inputs", inputs))
            shown = shown_by_name(inputs)
            changes["inputs_shown"] = None if shown.data == data else shown
        if history is not None:
            from ..deciding.history import checked_history

            changes["history"] = {
                agent.qualified: checked_history(agent.name, messages)
                for agent, messages in checks.by_agent("history", history).items()
            }
        if context is not None:
            changes["context"] = context
        if session is not None:
            if self.store is None:
                raise SetupError("a session needs a store: pass Runtime(store=...)")
            changes["session"] = checks.identifier("session", session)
        if provider is not None:
            changes["provider"] = checks.provider(provider)
        return Run(self, None if id is None else checks.identifier("run", id), changes)

    def _id_for(self, entry: Declaration, arguments: Arguments) -> str:
        return _new_run_id()

    def call(self, entry: Declaration, arguments: Arguments) -> Awaitable[object]:
        setup, launch = self.setup, self.launch(entry, arguments)
        if self.store is not None:
            return self._call_stored(self.store, launch, self._id_is_new)
        clock = setup.config.clock
        effects = _IN_MEMORY if clock is SYSTEM_CLOCK else InMemory(clock)
        return Attempt(setup, launch, effects).equip().drive()

    def _call_stored(
        self, store: Store, launch: Launch, new: bool
    ) -> Awaitable[object]:
        return store.call(self.setup, launch, new=new)

    def launch(self, target: Declaration, arguments: Arguments) -> Launch:
        """A run of `target`, if Python may call it with these arguments."""
        if target.callable_by or target.kind == "tool":
            self._admit(target)
        arguments = target.from_host(arguments)
        return launch_of(self.setup, self._id_for(target, arguments), target, arguments)

    def _admit(self, target: Declaration) -> None:
        if target.kind == "tool":
            raise CallerNotAllowed(
                f"Python cannot call {target!r}: call a skill or strategy that uses it",
                source=target.source,
            )
        if target.callable_by and target not in self.setup.config.host_may_call:
            raise CallerNotAllowed(
                f"Python is not in the `callable_by` of {target!r}: go through "
                f"{' or '.join(target.callable_by)}, or pass "
                f"Runtime(host_may_call=[{target.python}])",
                source=target.source,
            )

    def _store(self) -> Store:
        if self.store is None:
            raise SetupError("this runtime keeps no runs: pass Runtime(store=...)")
        return self.store

    async def start(
        self,
        entry: Callable[..., Awaitable[object]] | type[Agent[object]],
        /,
        **arguments: object,
    ) -> str:
        """Store a run for a worker or a server to drive, and give its id."""
        target = checks.declared("start", entry, "strategy", "skill", "agent")
        launch = self.launch(target, arguments)
        await self._store().start(self.setup, launch)
        return launch.id

    async def resume(
        self,
        entry: Callable[..., Awaitable[R]] | type[Agent[R]],
        run_id: str,
        *,
        retry: bool = False,
        accept_changes: bool = False,
    ) -> R:
        """Continue a stored run, or repeat its outcome.

        `retry` runs again the tool call that failed it, or whose outcome is unknown.
        `accept_changes` lets it move to an earlier build, if the journal replays there.
        """
        target = checks.declared("resume", entry, "strategy", "skill", "agent")
        self._admit(target)
        # A store checks that the run began at this entry, so the type is the entry's.
        outcome: Awaitable[Any] = self._store().resume(
            self.setup, target, run_id, retry=retry, accept_changes=accept_changes
        )
        result: R = await outcome
        return result

    async def requeue(
        self, run_id: str, *, retry: bool = False, accept_changes: bool = False
    ) -> None:
        """As `resume`, but leave the driving to a worker."""
        await self._store().requeue(
            self.setup, run_id, retry=retry, accept_changes=accept_changes
        )

    def worker(self, **options: Unpack[WorkerOptions]) -> Worker:
        """What drives this store's runs in the background."""
        return self._store().worker(self.setup, **options)

    async def decide(self, request_id: str, response: Response) -> None:
        """Settle one open request, or raise `DecisionRefused` and change nothing."""
        await self._store().decide(self.setup, request_id, response)

    async def requests(
        self,
        *,
        labels: Mapping[str, str] | None = None,
        run_id: str | None = None,
        decider: Decider | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Sequence[HumanRequest]:
        """The open requests, oldest first, of the runs that have all these labels."""
        return await self._store().requests(
            self.setup.config.clock.now(),
            labels=checks.labels(labels or {}),
            run_id=run_id,
            decider=decider,
            after=after,
            limit=limit,
        )

    async def request(self, request_id: str) -> HumanRequest:
        return (await self._store().request(request_id)).request

    async def supply(self, run_id: str, position: str, result: object) -> None:
        """Say what a tool call returned, when `OutcomeUnknown` names its position."""
        await self._store().supply(self.setup, run_id, position, result)

    async def cancel(self, run_id: str) -> None:
        """End a stored run for good, and withdraw its open requests."""
        await self._store().cancel(self.setup, run_id)

    async def aclose(self) -> None:
        config = self.setup.config
        for part in (config.provider, *config.providers.values(), self.store):
            if aclose := getattr(part, "aclose", None):
                await aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


def _can_go_on(error: BaseException) -> bool:
    """Whether calling again would take further the stored run that raised this."""
    if isinstance(error, ProviderError):
        return bool(error.positions)
    return not (ends_for_good(error) or isinstance(error, RunCancelled))


class Run(Runtime):
    """The runtime for one run, which can be asked about it afterwards."""

    def __init__(self, base: Runtime, id: str | None, options: dict[str, object]):
        # Apart from this object, or each would wait for the garbage collector.
        self._latest = options["watcher"] = Watcher(id or _new_run_id())
        self.setup = Setup(base.setup.config, replace(base.setup.options, **options))
        self.store = base.store
        self.is_named = id is not None
        self._used = False
        # The calls whose stored runs can still go on, by the id of each.
        self._unfinished: dict[str, tuple[Declaration, Arguments]] = {}

    @property
    def id(self) -> str:
        """Of its latest run, or else of its first."""
        return self._latest.run_id

    def _id_for(self, entry: Declaration, arguments: Arguments) -> str:
        """Without a name, each call is a run of its own. To share an id would share
        idempotency keys, and a payment service would drop the second payment."""
        latest, self._id_is_new = self._latest, not self.is_named
        for id in self._unfinished:
            if self._unfinished[id] == (entry, arguments):
                del self._unfinished[id]
                latest.run_id, self._id_is_new = id, False
                break
        if self._used and self._id_is_new:
            latest.run_id = _new_run_id()
        self._used = True
        return latest.run_id

    async def _call_stored(self, store: Store, launch: Launch, new: bool) -> object:
        try:
            return await super()._call_stored(store, launch, new)
        except BaseException as error:
            # To try this again must go on with the stored run, or it would pay twice.
            if _can_go_on(error):
                self._unfinished[launch.id] = launch.entry, launch.arguments
            raise

    async def resume(
        self,
        entry: Callable[..., Awaitable[R]] | type[Agent[R]],
        run_id: str,
        *,
        retry: bool = False,
        accept_changes: bool = False,
    ) -> R:
        call = self._unfinished.pop(run_id, None)
        try:
            return await super().resume(
                entry, run_id, retry=retry, accept_changes=accept_changes
            )
        except BaseException as error:
            if call and _can_go_on(error):
                self._unfinished[run_id] = call
            raise

    async def cancel(self, run_id: str) -> None:
        await super().cancel(run_id)
        self._unfinished.pop(run_id, None)

    @property
    def usage(self) -> Usage:
        """What the run has used so far, also when it failed."""
        budget = self._latest.budget
        return budget.usage() if budget else Usage()

    def messages(self, agent: type[Agent[object]]) -> list[KeptMessage]:
        """The agent's conversation so far, as JSON, for `history`."""
        target = checks.declared("messages", agent, "agent")
        if launch := self._latest.launch:
            return deepcopy(list(launch.messages(target, self._latest.conversations)))
        return deepcopy(list(self.setup.options.history.get(target.qualified, ())))
