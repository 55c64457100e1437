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


class Terms(msgspec.Struct, frozen=True, kw_only=True):
    """Those written in one place: in a tool or skill, or under an agent's `uses`."""

    pins: Mapping[str, Term] = {}  # by path, such as "order.id"
    check: Term | None = None
    gates: Sequence[Gate] = ()
    reads_completed: bool = False


class Conditions(msgspec.Struct, frozen=True):
    """All the terms that hold when one declaration calls another, in their order."""

    pins: Mapping[str, BoundTerm]
    checks: Sequence[BoundTerm]
    gates: Sequence[Gate]
    reads_completed: bool


NO_CONDITIONS = Conditions({}, (), (), False)


def conditions(*written: Terms | None) -> Conditions:
    if not (found := [terms for terms in written if terms]):
        return NO_CONDITIONS
    return Conditions(
        {path: bound(pin) for terms in found for path, pin in terms.pins.items()},
        [bound(terms.check) for terms in found if terms.check],
        [gate for terms in found for gate in terms.gates],
        any(terms.reads_completed for terms in found),
    )


@cache
def bound(term: Term) -> BoundTerm:
    """Straight-line code: picking a term's arguments in a loop costs more than it."""
    code = term.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    of_agent = (f"agents[{name!r}]" for name in names[1 : code.co_argcount])
    of_call = (f"{name}=own[{name!r}]" for name in names[code.co_argcount :])
    passed = ", ".join(("rt", *of_agent, *of_call))
    adapter: BoundTerm = eval(f"lambda rt, agents, own: term({passed})", {"term": term})
    return adapter
