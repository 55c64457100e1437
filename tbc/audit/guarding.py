"""For each declaration, the terms between its start and each thing that it runs.

Each body is read on its own. A call counts for what every return from its callee has
passed, which for a cycle of calls is found by iterating until nothing changes.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Literal, assert_never

from msgspec import Struct

from tbc.audit.guards import NO_PATH, OPEN, Approval, Guard
from tbc.audit.sources import Sources
from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check.types import Ref
from tbc.check.walk import blocks_of
from tbc.diagnostics import Span


class Term(Struct, frozen=True):
    """A pin, a check or an approval, which is written in `owner`."""

    kind: Literal["pin", "check", "approval"]
    text: str
    owner: Ref
    span: Span


class Guarding:
    """`calls[a][b]` guards all of a's calls of b, and `own[b]` is b's own terms."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.program = program = sources.program
        self._terms: list[Term] = []  # by their bits in a `Guard`
        self._bits: dict[Term, int] = {}
        self.own: dict[Ref, Guard] = {}
        self.calls: dict[Ref, dict[Ref, Guard]] = {}
        for ref, callees in program.graph.calls.items():
            self.calls[ref] = dict.fromkeys(callees, OPEN)
            owner = program[ref]
            if isinstance(owner, p.Tool | p.Skill):
                self.own[ref] = self._of_terms(owner.terms, ref, owner.kind)
            elif isinstance(owner, p.Agent):
                for use in owner.uses:
                    guard = self._of_terms(use.terms, ref, use.kind)
                    self.calls[ref][use.target] = guard
        # What is not here passes none for sure: an agent may answer at once, and a
        # tool's gate releases that call alone.
        self._returns: dict[Ref, Guard] = {}
        for component in program.graph.order:
            self._settle(component)

    def terms_in(self, guard: Guard) -> Iterator[tuple[Term, bool]]:
        """Each with whether every path has passed it."""
        bits = guard.some
        while bits:
            lowest = bits & -bits
            yield self._terms[lowest.bit_length() - 1], bool(guard.every & lowest)
            bits ^= lowest

    def return_from(self, ref: Ref) -> Guard:
        return self._returns.get(ref, OPEN)

    def of_check(self, check: s.Check, owner: Ref) -> Guard:
        text = f"{'present ' * bool(check.present)}{self._quote(check.condition)}"
        return self._guard(Term("check", text, owner, check.span))

    def of_step(self, step: s.Human, owner: Ref) -> Guard:
        approval = self._approval(step.gate, each_call=False)
        return self._guard(Term("approval", str(approval), owner, step.span), approval)

    def _of_terms(self, terms: p.Terms, owner: Ref, on: s.CallableKind) -> Guard:
        guard = OPEN
        for pin in terms.pins:
            text = f"{'.'.join(pin.path)} as {self._quote(pin.value)}"
            guard = guard.then(self._guard(Term("pin", text, owner, pin.span)))
        for check in terms.checks:
            guard = guard.then(self.of_check(check, owner))
        for gate in terms.gates:
            approval = self._approval(gate.gate, each_call=on == "tool")
            text = str(approval)
            if gate.when:
                text += f", when {self._quote(gate.when)}"
            if gate.editable:
                text += f", may edit {', '.join(map('.'.join, gate.editable))}"
            term = Term("approval", text, owner, gate.span)
            guard = guard.then(self._guard(term, None if gate.when else approval))
        return guard

    def _guard(self, term: Term, approval: Approval | None = None) -> Guard:
        if term not in self._bits:
            self._bits[term] = 1 << len(self._terms)
            self._terms.append(term)
        ways = frozenset({(approval,)}) if approval else OPEN.ways
        return Guard(ways, self._bits[term], self._bits[term])

    def _approval(self, gate: s.Gate, each_call: bool) -> Approval:
        role = gate.role and self.sources.resolved(gate.role)
        is_named = isinstance(role, e.Literal)
        return Approval(
            role=str(role.value) if isinstance(role, e.Literal) else None,
            computed_role="" if is_named else self._quote(role),
            person=self._quote(gate.person),
            approvers=gate.approvers,
            distinct_from=gate.excluded,
            timeout_ms=gate.timeout_ms or 0,
            each_call=each_call,
        )

    def _quote(self, value: e.Expression | None) -> str:
        return self.sources.quote(value.span) if value else ""

    def _settle(self, component: list[Ref]) -> None:
        bodies: dict[Ref, p.Skill | p.Strategy] = {}
        callers: dict[Ref, list[Ref]] = defaultdict(list)
        for ref in reversed(component):
            if isinstance(owner := self.program[ref], p.Skill | p.Strategy):
                bodies[ref] = owner
                self._returns[ref] = NO_PATH
                for target in self.calls[ref]:
                    callers[target].append(ref)
        pending, waiting = deque(bodies), set(bodies)
        while pending:
            waiting.remove(ref := pending.popleft())
            body = _Body(self, bodies[ref])
            # What is listed but never run counts as run first, which claims least.
            listed = [*self.calls[ref], *(use.target for use in bodies[ref].uses)]
            self.calls[ref] = {t: body.calls.get(t, body.start) for t in listed}
            known = self._returns[ref]
            if not known.allows(body.returns):
                self._returns[ref] = known.either(body.returns)
                stale = [caller for caller in callers[ref] if caller not in waiting]
                pending += stale
                waiting.update(stale)


class _Body:
    def __init__(self, guarding: Guarding, owner: p.Skill | p.Strategy) -> None:
        self._guarding = guarding
        self._owner = owner.ref
        self.start = guarding.own.get(owner.ref, OPEN)
        self.calls: dict[Ref, Guard] = {}
        self.returns = NO_PATH
        self._give(self._block(owner.body, self.start))
        for recovery in owner.on_failure if isinstance(owner, p.Skill) else ():
            if recovery.fallback:
                # The body may have failed before its first approval.
                self._give(self._call(recovery.fallback.target, self.start))

    def _give(self, guard: Guard) -> None:
        self.returns = self.returns.either(guard)

    def _call(self, target: Ref, guard: Guard) -> Guard:
        if guard is not NO_PATH:
            self.calls[target] = self.calls.get(target, NO_PATH).either(guard)
        return guard.then(self._guarding.return_from(target))

    def _block(self, block: s.Block, guard: Guard) -> Guard:
        for statement in block:
            guard = self._after(statement, guard)
        return guard

    def _after(self, node: s.Statement, guard: Guard) -> Guard:
        match node:
            case s.Call():
                guard = self._call(node.target, guard)
                if node.undo:
                    self._call(node.undo.target, guard)
                return guard
            case s.Parallel():
                # There may be no items, and no branch sees a sibling's approvals.
                return guard.either(self._call(node.target, guard))
            case s.For() | s.While():
                # There may be no pass, and the first has the fewest approvals.
                return guard.either(self._block(node.body, guard))
            case s.If() | s.Match() | s.MatchUnion():
                merged = NO_PATH
                for block in blocks_of(node):
                    merged = merged.either(self._block(block, guard))
                return merged
            case s.Human():
                # No path goes on from these blocks; without one the run stops.
                for block in blocks_of(node):
                    self._block(block, guard)
                return guard.then(self._guarding.of_step(node, self._owner))
            case s.Check():
                return guard.then(self._guarding.of_check(node, self._owner))
            case s.Give():
                self._give(guard)
                return NO_PATH
            case s.Stop() | s.Fail():
                return NO_PATH
            case s.Bind() | s.Show() | s.Ask():
                return guard
            case _:
                assert_never(node)
