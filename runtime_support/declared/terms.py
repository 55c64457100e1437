"""Terms: the pins, checks and gates under which a call may start.

A term is a generated function. After `rt` it takes the parameters that it reads: the
agent's by position, and the call's own as keywords.

    def _within_limit(rt, limit, *, amount): ...
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

DistinctFrom: TypeAlias = Literal["initiator", "previous", "initiator_and_previous"]
Term: TypeAlias = Callable[..., Any]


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


class Conditions(NamedTuple):
    """All the terms that hold when one declaration calls another, in their order."""

    pins: Mapping[str, Term]
    checks: Sequence[Term]
    gates: Sequence[Gate]
    reads_completed: bool


NO_CONDITIONS = Conditions({}, (), (), False)


def conditions(*written: Terms | None) -> Conditions:
    if not (found := [terms for terms in written if terms]):
        return NO_CONDITIONS
    return Conditions(
        {path: pin for terms in found for path, pin in terms.pins.items()},
        [terms.check for terms in found if terms.check],
        [gate for terms in found for gate in terms.gates],
        any(terms.reads_completed for terms in found),
    )


@cache
def _reads(term: Term) -> tuple[Sequence[str], Sequence[str]]:
    code = term.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return names[1 : code.co_argcount], names[code.co_argcount :]


def evaluate(
    term: Term, rt: object, agents: Mapping[str, object], own: Mapping[str, object]
) -> Any:
    """`agents` and `own` are the arguments of the agent and of the call."""
    of_agent, of_call = _reads(term)
    if not (of_agent or of_call):
        return term(rt)
    keywords = {name: own[name] for name in of_call}
    return term(rt, *map(agents.__getitem__, of_agent), **keywords)
