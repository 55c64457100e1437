"""Where a declaration's failure can go, and so what a change to it can do."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, dropwhile
from typing import NamedTuple

from msgspec.structs import replace

from tbc.audit.changes.wording import Wording
from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check.never.paths import types_within
from tbc.check.types import RecordType, Ref
from tbc.check.walk import (
    calls_in,
    evaluated_by,
    expressions_in,
    expressions_of,
    statements_in,
    statements_of,
    within,
)


class Exposure(NamedTuple):
    """What can come of a failure at some place. The default is that it only fails."""

    business: bool = False  # A fallback may catch a `business` failure,
    authority: bool = False  # or an `authority` one.
    values: bool = False  # The message may be passed on, in a `Failure`,
    words: bool = False  # and some code takes such a message apart.
    stop: bool = False  # Even a `stop` may lead to another call, in a later run.

    def after_acting(self) -> Exposure:
        """In a call that `completed` counts, and that has acted.

        If it ends early it is not counted, so a cap would let it act again.
        """
        return self._replace(business=True, authority=True, stop=True)


class Consequences:
    def __init__(self, program: p.Program) -> None:
        self._program = program
        self._business = self._under(lambda r: r.family == "business")
        self._authority = self._under(lambda r: r.family == "authority", of_models=True)
        self._passed_on = self._under(_passes_the_message)
        self.wording = Wording(program)
        tools = [x for x in program.declarations.values() if isinstance(x, p.Tool)]
        self.reach_tools = program.graph.reaching(tool.ref for tool in tools)
        self._acting = program.graph.reaching(t.ref for t in tools if not t.read_only)
        read = {
            each.entry
            for own in program.declarations.values()
            for each in within(expressions_of(own))
            if isinstance(each, e.PastCalls)
        }
        self.reach_logged = program.graph.reaching(entry.ref for entry in read)
        completed = {entry.ref for entry in read if entry.completed}
        self._counted = self._below(completed) | self._acting_before_what_counts()
        tails = {ref: self._after_first_act(program[ref]) for ref in self._counted}
        self._cut_short = program.graph.reaching(ref for ref in tails if tails[ref])
        self._after_acting = self._below(
            [
                *called_in(*chain(*tails.values())),
                *self._undoing(completed),
                *self._halting(),
            ]
        )
        self.counts_steps = any(
            "max_steps" in m.limits for m in program.modules.values()
        )
        self._called: set[Ref] = set()  # by anything but a trigger
        self._called_by_code: set[Ref] = set()  # and not chosen by a model
        self._made_under_fallback = self._given_under_fallback(tools)
        for own in program.declarations.values():
            if not isinstance(own, p.Trigger):
                self._note(own)
        for ref in self._called:
            if program[ref].kind == "agent" and not _needs_a_model(program[ref]):
                self._called_by_code.update(program.graph.calls[ref])

    def of_call(self, callee: Ref) -> Exposure:
        """For what fails a whole call: its terms, or a parameter's constraint."""
        is_passed_on = callee in self._passed_on
        exposure = Exposure(
            callee in self._business,
            callee in self._authority,
            is_passed_on,
            is_passed_on and self.wording.messages_decide,
        )
        return exposure.after_acting() if callee in self._after_acting else exposure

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
            outer.stop,
        )

    def is_counted(self, ref: Ref) -> bool:
        """Whether ending it early could keep what it has done from a cap."""
        return ref in self._counted

    def may_act_uncounted(self, ref: Ref) -> bool:
        """Whether ending its run early could keep an act out of `completed`."""
        return ref in self._cut_short

    def acts(self, node: s.Statement) -> bool:
        """Whether it may call a tool that changes something."""
        return not self._acting.isdisjoint(called_in(node))

    def returns_to_code(self, ref: Ref) -> bool:
        """Whether more than a model or the host may go on from its having ended."""
        return ref in self._called_by_code or ref in self.reach_logged

    def is_made_under_fallback(self, record: Ref) -> bool:
        return record in self._made_under_fallback

    def ends_the_run(self, own: p.Declaration) -> bool:
        """Whether no tool can be called once its body has ended, in any way.

        What `calls` and `completed` read bears on a later run of its session.
        """
        if own.ref in self._called or own.ref in self.reach_logged or _fallbacks(own):
            return False
        return not any(isinstance(x, s.Call) and x.undo for x in statements_of(own))

    def _below(self, starts: Iterable[Ref]) -> set[Ref]:
        """These and what their code runs. A model can fail its agent at will anyway."""
        pending, found = list(starts), set[Ref]()
        while pending:
            own = self._program[pending.pop()]
            if not (own.ref in found or _needs_a_model(own)):
                found.add(own.ref)
                pending += self._program.graph.calls[own.ref]
        return found

    def _acting_before_what_counts(self) -> set[Ref]:
        """Those that act, and then make a call by which another is capped."""
        program = self._program
        counts = program.graph.reaching(
            each.entry.ref
            for own in program.declarations.values()
            for callee, values in _expressions_by_callee(own)
            for each in within(values)
            if isinstance(each, e.PastCalls) and each.entry.ref != callee
        )
        return {
            ref
            for ref in counts
            if not counts.isdisjoint(called_in(*self._after_first_act(program[ref])))
        }

    def _halting(self) -> Iterator[Ref]:
        """Branches whose failure could halt a sibling that has acted."""
        for own in self._program.declarations.values():
            for each in statements_of(own):
                if isinstance(each, s.Parallel) and each.target in self._cut_short:
                    yield each.target

    def _undoing(self, completed: set[Ref]) -> Iterator[Ref]:
        """The tools whose refusal would leave a call in `completed`."""
        undone = self._program.graph.reaching(completed)
        for own in self._program.declarations.values():
            for each in statements_of(own):
                if isinstance(each, s.Call) and each.undo and each.target in undone:
                    yield each.undo.target

    def _given_under_fallback(self, tools: list[p.Tool]) -> set[Ref]:
        """The records of results whose not fitting their type may lead to a call."""
        handled = self._under(lambda r: r.family == "handler", of_models=True)
        exposed = handled | self._business | self._after_acting
        results = (tool.gives for tool in tools if tool.gives and tool.ref in exposed)
        held = types_within(self._program, results)
        return {each.ref for each in held if isinstance(each, RecordType)}

    def _after_first_act(self, own: p.Declaration) -> s.Block:
        body = own.body if isinstance(own, p.Skill | p.Strategy) else ()
        tail = tuple(dropwhile(lambda each: not self.acts(each), body))
        return tail[1:] if tail and isinstance(tail[0], s.Call) else tail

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
        callees = self._program.graph.calls.get(own.ref, ())
        self._called.update(callees)
        if own.kind != "agent":
            self._called_by_code.update(callees)
        guarded: Iterable[e.Expression] = ()
        if self.inside(own).business:
            guarded = expressions_of(own)
        elif own.ref in self._counted:
            guarded = _evaluated_in(self._after_first_act(own))
        for each in within(guarded):
            if isinstance(each, e.NewRecord | e.Copy):
                assert isinstance(each.type, RecordType)
                self._made_under_fallback.add(each.type.ref)


def called_in(*block: s.Statement) -> Iterator[Ref]:
    """All that these statements run, at any depth."""
    for each in statements_in(block):
        if isinstance(each, s.Call | s.Parallel):
            yield each.target
    for value in within(_evaluated_in(block)):
        if isinstance(value, e.FunctionCall):
            yield value.target


def _expressions_by_callee(
    own: p.Declaration,
) -> Iterator[tuple[Ref | None, Iterable[e.Expression]]]:
    """Those of each set of terms, with their callee. Then those of its code."""
    if isinstance(own, p.Tool | p.Skill):
        yield own.ref, expressions_in(own.terms)
    if isinstance(own, p.Agent):
        yield from ((use.target, expressions_in(use.terms)) for use in own.uses)
        yield None, _evaluated_in(own.checks)
    if isinstance(own, p.Skill | p.Strategy):
        yield None, _evaluated_in(own.body)


def _evaluated_in(block: s.Block) -> Iterator[e.Expression]:
    return (value for each in statements_in(block) for value in evaluated_by(each))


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
