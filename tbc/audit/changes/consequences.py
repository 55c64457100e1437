"""Where a declaration's failure can go, and so what a change to it can do."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from tbc.audit.changes.wording import Wording
from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check.types import RecordType, Ref
from tbc.check.walk import calls_in, expressions_of, statements_of, within


class Exposure(NamedTuple):
    """What can come of a failure at some place. The default is that it only fails."""

    business: bool = False  # A fallback may catch a `business` failure,
    authority: bool = False  # or an `authority` one.
    values: bool = False  # The message may be passed on, in a `Failure`,
    words: bool = False  # and some code takes such a message apart.


class Consequences:
    def __init__(self, program: p.Program) -> None:
        self._program = program
        self._business = self._under(lambda r: r.family == "business")
        self._authority = self._under(lambda r: r.family == "authority", of_models=True)
        self._passed_on = self._under(_passes_the_message)
        self.wording = Wording(program)
        self._called: set[Ref] = set()  # by anything but a trigger
        self._logged: set[Ref] = set()  # that `calls` or `completed` reads
        self._made_under_fallback: set[Ref] = set()
        for own in program.declarations.values():
            if not isinstance(own, p.Trigger):
                self._note(own)
        tools = (
            r for r, own in program.declarations.items() if isinstance(own, p.Tool)
        )
        self.reach_tools = self._reaching(tools)
        self._reach_logged = self._reaching(self._logged)

    def of_call(self, callee: Ref) -> Exposure:
        """For what fails a whole call: its terms, or a parameter's constraint."""
        is_passed_on = callee in self._passed_on
        return Exposure(
            callee in self._business,
            callee in self._authority,
            is_passed_on,
            is_passed_on and self.wording.messages_decide,
        )

    def inside(self, own: p.Declaration) -> Exposure:
        """For a body, or for what an agent's model would be told."""
        outer = self.of_call(own.ref)
        if _needs_a_model(own):
            return Exposure(authority=outer.authority)
        caught = _fallbacks(own)
        is_passed_on = outer.values or any(map(_passes_the_message, caught))
        return Exposure(
            outer.business or any(each.family == "business" for each in caught),
            outer.authority or any(each.family == "authority" for each in caught),
            is_passed_on,
            is_passed_on and self.wording.messages_decide,
        )

    def is_made_under_fallback(self, record: Ref) -> bool:
        return record in self._made_under_fallback

    def ends_the_run(self, own: p.Declaration) -> bool:
        """Whether no tool can be called once its body has ended, in any way.

        What `calls` and `completed` read bears on a later run of its session.
        """
        if own.ref in self._called or own.ref in self._reach_logged or _fallbacks(own):
            return False
        return not any(isinstance(x, s.Call) and x.undo for x in statements_of(own))

    def _reaching(self, ends: Iterable[Ref]) -> set[Ref]:
        found, graph = set(ends), self._program.graph
        for component in graph.order:
            if any(not found.isdisjoint(graph.calls[ref]) for ref in component):
                found.update(component)
        return found

    def _under(
        self, catches: Callable[[p.Recovery], bool], *, of_models: bool = False
    ) -> set[Ref]:
        """All whose failure may reach such a fallback. A model absorbs some kinds."""
        pending: list[Ref] = []
        for own in self._program.declarations.values():
            if isinstance(own, p.Skill) and any(map(catches, _fallbacks(own))):
                body = own.body[own.opening :]
                guarded = replace(own, body=body, on_failure=(), terms=p.Terms())
                pending += [callee for callee, _ in calls_in(guarded)]
        found: set[Ref] = set()
        while pending:
            if (ref := pending.pop()) not in found:
                found.add(ref)
                if of_models or not _needs_a_model(self._program[ref]):
                    pending += self._program.graph.calls[ref]
        return found

    def _note(self, own: p.Declaration) -> None:
        self._called.update(self._program.graph.calls.get(own.ref, ()))
        is_guarded = self.inside(own).business
        for each in within(expressions_of(own)):
            if isinstance(each, e.PastCalls):
                self._logged.add(each.entry.ref)
            elif isinstance(each, e.NewRecord | e.Copy) and is_guarded:
                assert isinstance(each.type, RecordType)
                self._made_under_fallback.add(each.type.ref)


def _needs_a_model(own: p.Declaration) -> bool:
    return isinstance(own, p.Agent) and len(own.uses) != 1


def _fallbacks(own: p.Declaration) -> list[p.Recovery]:
    recoveries: Iterable[p.Recovery] = (
        own.on_failure if isinstance(own, p.Skill) else ()
    )
    return [each for each in recoveries if each.fallback]


def _passes_the_message(recovery: p.Recovery) -> bool:
    fallback = recovery.fallback
    return recovery.family == "business" and bool(
        fallback and fallback.failure_parameters
    )
