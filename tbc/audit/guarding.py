"""For each declaration, the approvals between its start and each thing that it runs.

Each body is read on its own. A call counts for the approvals that every return from
its callee has passed, which for a cycle of calls is found by iterating until no change.
"""

from __future__ import annotations

from collections import defaultdict, deque
from typing import assert_never

from tbc.audit.fingerprints import Fingerprints
from tbc.audit.guards import NO_PATH, OPEN, Approval, Guard
from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check.types import Ref
from tbc.check.walk import blocks_of, statements_in


class Guarding:
    """`calls[a][b]` guards all of a's own calls of b; `gates[tool]` is a tool's own.

    `steps` holds the terms of each approval in the source, by its bit in a `Guard`,
    and `forks` likewise each `if` or `match` that bears on what runs.
    """

    def __init__(self, program: p.Program) -> None:
        self.program = program
        self.steps: list[Approval] = []
        self.forks: list[s.If | s.Match | s.MatchUnion] = []
        self.gates: dict[Ref, Guard] = {}
        self.calls: dict[Ref, dict[Ref, Guard]] = {
            ref: dict.fromkeys(callees, OPEN)
            for ref, callees in program.graph.calls.items()
        }
        self.fingerprints = Fingerprints(program)
        self._forks: dict[int, Guard] = {}
        self._approvals: dict[int, Guard] = {}
        # What is not here passes none for sure: an agent may answer at once, and a
        # tool's gate releases that call alone.
        self._returns: dict[Ref, Guard] = {}
        for component in program.graph.order:
            self._settle(component)

    def approval(self, gate: s.Gate, *, each_call: bool = False) -> Guard:
        if id(gate) not in self._approvals:
            terms = self._terms(gate, each_call)
            guard = Guard(frozenset({(terms,)}), 1 << len(self.steps))
            self._approvals[id(gate)] = guard
            self.steps.append(terms)
        return self._approvals[id(gate)]

    def fork(self, node: s.If | s.Match | s.MatchUnion) -> Guard:
        if id(node) not in self._forks:
            self._forks[id(node)] = OPEN
            if any(map(_bears_on_tools, statements_in((node,)))):
                self._forks[id(node)] = Guard(OPEN.ways, 0, 1 << len(self.forks))
                self.forks.append(node)
        return self._forks[id(node)]

    def return_from(self, ref: Ref) -> Guard:
        return self._returns.get(ref, OPEN)

    def _terms(self, gate: s.Gate, each_call: bool) -> Approval:
        role = gate.role
        if isinstance(role, e.ConstantValue):
            constant = self.program[role.ref]
            assert isinstance(constant, p.Constant)
            role = constant.value
        named, computed = None, ""
        if isinstance(role, e.Literal):
            named = str(role.value)
        elif role is not None:
            computed = self.fingerprints.of(role)
        barred = tuple(gate.distinct_from.split("_and_")) if gate.distinct_from else ()
        return Approval(named, computed, barred, gate.timeout_ms or 0, each_call)

    def _settle(self, component: list[Ref]) -> None:
        bodies: dict[Ref, p.Skill | p.Strategy] = {}
        callers: dict[Ref, list[Ref]] = defaultdict(list)
        for ref in reversed(component):
            owner = self.program[ref]
            if isinstance(owner, p.Tool) and owner.terms.gates:
                gate = owner.terms.gates[0].gate
                self.gates[ref] = self.approval(gate, each_call=True)
            elif isinstance(owner, p.Skill | p.Strategy):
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
            self.calls[ref] = {t: body.calls.get(t, OPEN) for t in listed}
            known = self._returns[ref]
            if not known.allows(body.returns):
                self._returns[ref] = known.either(body.returns)
                stale = [caller for caller in callers[ref] if caller not in waiting]
                pending += stale
                waiting.update(stale)


class _Body:
    def __init__(self, guarding: Guarding, owner: p.Skill | p.Strategy) -> None:
        self._flow = guarding
        self.calls: dict[Ref, Guard] = {}
        self.returns = NO_PATH
        self._give(self._block(owner.body, OPEN))
        for recovery in owner.on_failure if isinstance(owner, p.Skill) else ():
            if recovery.fallback:
                # The body may have failed before its first approval.
                self._give(self._call(recovery.fallback.target, OPEN))

    def _give(self, guard: Guard) -> None:
        self.returns = self.returns.either(guard)

    def _call(self, target: Ref, guard: Guard) -> Guard:
        if guard is not NO_PATH:
            self.calls[target] = self.calls.get(target, NO_PATH).either(guard)
        return guard.then(self._flow.return_from(target))

    def _block(self, block: s.Block, guard: Guard) -> Guard:
        for statement in block:
            guard = self._after(statement, guard)
        return guard

    def _after(self, node: s.Statement, guard: Guard) -> Guard:
        match node:
            case s.Call():
                return self._call(node.target, guard)
            case s.Parallel():
                # There may be no items, and no branch sees a sibling's approvals.
                return guard.either(self._call(node.target, guard))
            case s.For() | s.While():
                # There may be no pass, and the first has the fewest approvals.
                return guard.either(self._block(node.body, guard))
            case s.If() | s.Match() | s.MatchUnion():
                guard, merged = guard.then(self._flow.fork(node)), NO_PATH
                for block in blocks_of(node):
                    merged = merged.either(self._block(block, guard))
                return merged
            case s.Human():
                # These blocks end in `give` or `stop`; without one the run stops.
                for block in blocks_of(node):
                    self._block(block, guard)
                return guard.then(self._flow.approval(node.gate))
            case s.Give():
                self._give(guard)
                return NO_PATH
            case s.Stop() | s.Fail():
                return NO_PATH
            case s.Bind() | s.Show() | s.Ask() | s.Check():
                return guard
            case _:
                assert_never(node)


def _bears_on_tools(node: s.Statement) -> bool:
    if isinstance(node, s.Call | s.Parallel):
        return node.kind != "function"
    return isinstance(node, s.Human | s.Give)
