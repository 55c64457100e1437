"""Checks what the host passes to `Runtime` and `for_run`, and names each slip."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, TypeVar

from ..declared.declarations import Declaration, declaration_of
from ..errors import SetupError
from ..events import Event
from ..provider import Provider
from ..running.callables import is_async
from ..running.setup import Handler
from ..sources import PACKAGE
from ..tb.agents import Agent
from ..values import TEXT, Mismatch

V = TypeVar("V")
V_co = TypeVar("V_co", covariant=True)

GRANTS = (
    "network",
    "network_local",
    "filesystem_read",
    "filesystem_write",
    "process",
    "external_api",
    "secret_read",
    "human_approval",
    "memory_read",
    "memory_write",
)
_LONGEST_ID = 200
# By option: a method that its value must have, and what to call such a value.
_SHAPES = {
    **dict.fromkeys(("handlers", "host_may_call"), ("__iter__", "a list")),
    **dict.fromkeys(("human", "show"), ("__call__", "a callable")),
    **dict.fromkeys(("secrets", "labels", "inputs"), ("get", "a mapping from names")),
    **dict.fromkeys(
        ("providers", "agent_secrets", "history"),
        ("items", "a mapping from agent classes"),
    ),
    "limits": ("lowest", "Limits(...)"),
    "store": ("resume", "a store, such as SqliteStore(path)"),
}


class ByAgent(Protocol[V_co]):
    """A mapping from agent classes. Unlike `Mapping`, it takes any key subclass."""

    def items(self) -> Iterable[tuple[type[Agent[object]], V_co]]: ...


def declared(option: str, target: object, *kinds: str) -> Declaration:
    try:
        if (declaration := declaration_of(target)).kind in kinds:
            return declaration
    except TypeError:
        pass
    wanted = " or ".join(kinds)
    raise SetupError(f"{option}: {target!r} is no {wanted} of the package {PACKAGE}")


def shaped(option: str, given: V) -> V:
    """The option, if it is left out or is the kind of thing that it takes."""
    method, wanted = _SHAPES[option]
    if given is not None and not hasattr(given, method):
        raise SetupError(f"{option} takes {wanted}, not {type(given).__name__}")
    return given


def by_agent(option: str, mapping: ByAgent[V] | None) -> dict[Declaration, V]:
    pairs = () if mapping is None else shaped(option, mapping).items()
    return {declared(option, agent, "agent"): value for agent, value in pairs}


def handlers(given: Iterable[Handler]) -> dict[Declaration, Handler]:
    bound: dict[Declaration, Handler] = {}
    for handler in shaped("handlers", given):
        if isinstance(handler, list | tuple):
            raise SetupError("handlers: one of them is a list; put * before it")
        if not isinstance(handler, Handler):
            raise SetupError(
                f"handlers: {handler!r} is not bound to a tool of the package "
                f"{PACKAGE}; decorate it with @ItsTool.handler"
            )
        if bound.setdefault(handler.tool, handler) is not handler:
            raise SetupError(f"handlers: {handler.tool!r} has two")
    return bound


def names(option: str, given: Iterable[str]) -> frozenset[str]:
    if isinstance(given, str):
        raise SetupError(f"{option} takes a list of names: write [{given!r}]")
    return frozenset(given)


def grants(given: Iterable[str]) -> frozenset[str]:
    labels = names("grants", given)
    if unknown := sorted(labels.difference(GRANTS)):
        raise SetupError(f"grants: {unknown[0]!r} is not one of {', '.join(GRANTS)}")
    return labels


def provider(given: Provider | None) -> Provider | None:
    if isinstance(given, str):
        raise SetupError("a provider is no text: make one with providers.named(...)")
    if isinstance(given, type):
        raise SetupError(f"a provider is no class: write {given.__name__}(...)")
    if given is not None and not callable(getattr(given, "complete", None)):
        kind = type(given).__name__
        raise SetupError(
            f"a provider has `async complete(request)`, and {kind} has not"
        )
    return given


def sinks(trace: Any) -> tuple[Callable[[Event], object], ...]:
    if trace is None:
        return ()
    several = isinstance(trace, list | tuple) and not callable(trace)
    given = tuple(trace) if several else (trace,)
    if not all(callable(sink) and not is_async(sink) for sink in given):
        raise SetupError(
            "trace takes a plain callable, or a list of them; to handle events "
            "asynchronously, pass a queue's put_nowait"
        )
    return given


def text(option: str, value: object) -> str:
    try:
        return TEXT.check(value)
    except Mismatch as mismatch:
        raise SetupError(mismatch.invalid(option).message) from None


def labels(
    given: Mapping[str, str], beside: Mapping[str, str] | None = None
) -> dict[str, str]:
    checked = {**beside} if beside else {}
    if type(given) is not dict:
        shaped("labels", given)
    try:
        for key, value in given.items():
            if type(key) is type(value) is str and key.isascii() and value.isascii():
                checked[key] = value
            else:
                checked[TEXT.check(key)] = TEXT.check(value)
    except Mismatch as mismatch:
        where = f"labels.{text('labels', key)}"
        raise SetupError(mismatch.invalid(where).message) from None
    return checked


def identifier(of: str, given: str) -> str:
    if not (0 < len(text("id", given)) <= _LONGEST_ID and given.isprintable()):
        raise SetupError(f"a {of}'s id is 1 to {_LONGEST_ID} printable characters")
    return given
