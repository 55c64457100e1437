"""All that the host has said about how runs should go, in checked form."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING

import msgspec

from .limits import NO_LIMITS, Limits

if TYPE_CHECKING:
    from .clock import Clock
    from .declared.declarations import Declaration
    from .declared.tools import Handler
    from .events import Event
    from .humans import HumanRequest
    from .provider import Json, Message, Provider
    from .running.preflight import Plan
    from .running.runs import RunState
    from .stores import Store


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    # From `Runtime(...)`.
    handlers: Mapping[Declaration, Handler]
    provider: Provider | None
    providers: Mapping[Declaration, Provider | None]
    grants: frozenset[str]
    secrets: Mapping[str, str]
    agent_secrets: Mapping[Declaration, frozenset[str]]
    limits: Limits
    human: Callable[[HumanRequest], object] | None
    show: Callable[[str], object] | None
    store: Store | None
    sinks: tuple[Callable[[Event], object], ...]
    trace_payloads: bool
    stream: bool
    host_may_call: frozenset[Declaration]
    clock: Clock
    # A cache. Whoever replaces one of the above that a plan reads must replace it too.
    plans: dict[Declaration, Plan] = {}

    # From `for_run(...)`.
    run_limits: Limits = NO_LIMITS
    run_sinks: tuple[Callable[[Event], object], ...] = ()  # these are in `sinks` too
    initiator: str | None = None
    labels: Mapping[str, str] = {}
    inputs: Mapping[str, Json] = {}
    history: Mapping[str, Sequence[Message]] = {}  # by the agent's qualified name
    context: object = None
    # Told of each attempt as it starts, so that its usage can be read afterwards.
    watch: Callable[[RunState], None] | None = None
    # Entered around each new tool call and turn of a journal, so a server can halt it.
    brake: Callable[[], AbstractAsyncContextManager[object]] = nullcontext

    def __repr__(self) -> str:
        return "<settings>"  # they hold secrets
