"""Terms: the pins, checks and gates under which a call may start.

A term is a generated function. After `rt` it takes the parameters that it reads: the
agent's by position, and the call's own as keywords.

    def _within_limit(rt, limit, *, amount): ...
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, Literal, TypeAlias

import msgspec

DistinctFrom: TypeAlias = Literal["initiator", "previous", "initiator_and_previous"]
Term: TypeAlias = Callable[..., Any]
# It takes `rt`, all of the agent's arguments, and all of the call's.
BoundTerm: TypeAlias = Callable[[Any, Mapping[str, object], Mapping[str, object]], Any]


class Gate(msgspec.Struct, frozen=True, kw_only=True):
    """Who must approve, of which calls, and for how long they may take."""

    when: Term | None = None
    role: str | Term | None = None
    person: str | Term | None = None
    context: str | Term | None = None
    approvers: int = 1
    timeout_ms: int | None = None
    distinct_from: DistinctFrom | None = None
    editable: Sequence[str] = ()
    on_rejected: Term | None = None
    on_expired: Term | None = None

    @property
    def excludes_initiator(self) -> bool:
        return self.distinct_from in ("initiator", "initiator_and_previous")

    @property
    def excludes_previous(self) -> bool:
        return self.distinct_from in ("previous", "initiator_and_previous")


class Label(msgspec.Struct, frozen=True):
    """The commonest pin, which needs no function: one of the run's labels."""

    name: str


class Terms(msgspec.Struct, frozen=True, kw_only=True):
    """Those written in one place: in a tool or skill, or under an agent's `uses`."""

    pins: Mapping[str, Term | Label] = {}  # by path, such as "order.id"
    check: Term | None = None
    gates: Sequence[Gate] = ()
    reads_completed: bool = False


class Conditions(msgspec.Struct, frozen=True):
    """All the terms that hold when one declaration calls another, in their order."""

    pins: Sequence[str]  # their paths
    pinned: BoundTerm  # gives their values, by path; it takes the run's labels last
    check: BoundTerm
    gates: Sequence[Gate]
    reads_completed: bool


NO_CONDITIONS = Conditions((), lambda *_: {}, lambda *_: None, (), False)


def conditions(*written: Terms | None) -> Conditions:
    if not (found := [terms for terms in written if terms]):
        return NO_CONDITIONS
    pins = {path: pin for terms in found for path, pin in terms.pins.items()}
    checks = [terms.check for terms in found if terms.check]
    entries = ", ".join(f"{path!r}: {{}}" for path in pins)
    return Conditions(
        tuple(pins),
        _calling("{{" + entries + "}}", *pins.values()),
        _calling(", ".join("{}" for _ in checks), *checks),
        [gate for terms in found for gate in terms.gates],
        any(terms.reads_completed for terms in found),
    )


def bound(term: Term) -> BoundTerm:
    return _calling("{}", term)


@cache
def _calling(expression: str, *terms: Term | Label) -> BoundTerm:
    """The expression, with a term's value for each `{}`.

    Straight-line code: picking a term's arguments in a loop costs more than it.
    """
    named = {f"term{index}": term for index, term in enumerate(terms)}
    values = (
        (
            f"own[{term.name!r}]"
            if isinstance(term, Label)
            else f"{name}({_passed_to(term)})"
        )
        for name, term in named.items()
    )
    adapter: BoundTerm = eval(
        f"lambda rt, agents, own: ({expression.format(*values)})", named
    )
    return adapter


def _passed_to(term: Term) -> str:
    code = term.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    of_agent = (f"agents[{name!r}]" for name in names[1 : code.co_argcount])
    of_call = (f"{name}=own[{name!r}]" for name in names[code.co_argcount :])
    return ", ".join(("rt", *of_agent, *of_call))
