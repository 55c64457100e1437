"""Compares two versions of a body, statement by statement.

Each old statement must still be there, in order and with the same logic. A new one may
come between them only if all that it can do is hold the run up or end it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, pairwise
from typing import Final, TypeVar

from msgspec.structs import replace

from tbc.audit.changes.consequences import Exposure, called_in
from tbc.audit.changes.findings import Findings
from tbc.audit.changes.folding import folded, surely_reads
from tbc.audit.changes.logic import Logic, calls_a_function, can_fail
from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check.meaning import digest
from tbc.check.walk import blocks_of, bound_by, evaluated_by, operands, statements_in
from tbc.diagnostics import Span

T = TypeVar("T")
_FURTHEST: Final = 50  # How many new statements may stand before an old one.


def align(
    old: Sequence[T],
    new: Sequence[T],
    is_same: Callable[[T, T], bool],
    is_alike: Callable[[T, T], bool],
    is_harmless: Callable[[T], bool],
) -> Iterator[tuple[T | None, T | None]]:
    """All of both, in order and in pairs. A poor pairing only reports too much."""
    start = 0
    for place, was in enumerate(old):
        ahead, after = new[start : start + _FURTHEST], old[place + 1 : place + 2]
        found = next((n for n, now in enumerate(ahead) if is_same(was, now)), None)
        if found is None or not all(map(is_harmless, ahead[:found])):
            for n, now in enumerate(ahead[:found]):
                if any(is_same(following, now) for following in after):
                    found = None
                    break
                if is_alike(was, now) and not (found and is_harmless(now)):
                    found = n
                    break
        if found is None:
            yield was, None
        else:
            yield from ((None, now) for now in ahead[:found])
            yield was, ahead[found]
            start += found + 1
    yield from ((None, now) for now in new[start:])


class Code:
    """Compares code that stands at one place: a body, or some terms."""

    def __init__(
        self,
        findings: Findings,
        exposure: Exposure,
        *,
        result_decides: bool = True,
        ends_the_run: bool = False,
        returns_to_code: bool = True,
        is_counted: bool = False,
    ) -> None:
        self.findings = findings
        self.exposure = exposure
        self._result_decides = result_decides
        self._wording = findings.consequences.wording
        self._ends_the_run = ends_the_run
        self._returns_to_code = returns_to_code
        self._is_counted = is_counted
        self._names: dict[e.Local, int] = {}
        self._numbers = count()
        # What the locals stand for that only one version names.
        self._folded: dict[e.Local, e.FunctionCall] = {}
        self._unpaired: dict[e.Local, e.Expression] = {}

    def agree(
        self, form: Callable[[Logic, T], object], was: T, now: T, *, need: bool = True
    ) -> bool:
        """With `need`, what the new version mentions is compared in its turn."""
        old, new = (
            Logic(side, self._names, self._folded, self.exposure, self._wording)
            for side in (self.findings.old, self.findings.new)
        )
        are_equal = digest(form(old, was)) == digest(form(new, now))
        if need:
            self.findings.needs |= new.mentioned
        return are_equal

    def value(self, what: str, was: e.Expression, now: e.Expression) -> None:
        if not self.agree(Logic.value, was, now):
            self.findings.replaced(True, what, *self._place(was, now))

    def arguments(self, was: Iterable[e.Argument], now: Iterable[e.Argument]) -> None:
        old, new = ({each.name: each for each in side} for side in (was, now))
        for name in {**old, **new}:
            if name not in new:
                self.findings.lost(True, "code", old[name].span)
            elif name not in old:
                self.findings.gained(True, "code", new[name].span)
            else:
                self.value("code", old[name].value, new[name].value)

    def block(
        self,
        old: Sequence[s.Statement],
        new: Sequence[s.Statement],
        is_last: bool = False,
    ) -> None:
        """`is_last`: no tool is called after it, so its tail does not count."""
        if self._ends_the_run and new and isinstance(new[-1], s.Give | s.Stop | s.Fail):
            is_last = True
        if is_last:
            calls = (n for n, each in enumerate(new, 1) if self._reaches_a_tool(each))
            new = new[: max(calls, default=0)]
        left, following = len(new), {id(a): b for a, b in pairwise(old)}
        for was, now in align(old, new, self._is_same, _is_alike, self._only_holds):
            if is_last and not left:
                break
            left -= now is not None
            self._pair_locals(was, now)
            if self._is_counted and now and self.findings.consequences.acts(now):
                self.exposure, self._is_counted = self.exposure.after_acting(), False
            if was and now:
                self._statement(was, now, is_last and not left)
                continue
            self._note_unpaired(was or now)
            if was and not self._is_idle(was, following.get(id(was))):
                self.findings.lost(True, _topic(was), was.span)
            elif now and not (self._only_holds(now) and _topic(now) == "code"):
                self.findings.gained(not self._only_holds(now), _topic(now), now.span)

    def gate(
        self, was: s.Gate, now: s.Gate, before: Span, after: Span, *, expiry_acts: bool
    ) -> None:
        """Report each line of the gate that changed. The spans hold those lines.

        A stricter gate is likelier to expire, which widens if `expiry_acts`, and to
        refuse its responses, which is an `authority` failure.
        """
        is_risky = now.timeout_ms is not None and (expiry_acts or self.exposure.stop)
        is_risky = is_risky or self.exposure.authority
        whom = {"role": (was.role, now.role), "person": (was.person, now.person)}
        for word, holds in self._gate_changes(was, now):
            old, new = whom.get(word, (None, None))
            if old and new:
                self.value("approval", old, new)
            else:
                self.findings.clause(
                    is_risky or not holds, "approval", word, before, after
                )

    def is_as_strict(self, was: s.Gate, now: s.Gate) -> bool:
        return all(holds for _, holds in self._gate_changes(was, now))

    def _gate_changes(self, was: s.Gate, now: s.Gate) -> Iterator[tuple[str, bool]]:
        """Each line that differs, and whether it is stricter."""
        whom = (("role", was.role, now.role), ("person", was.person, now.person))
        for word, old, new in whom:
            if not self.agree(Logic.value, old, new):
                yield word, not old and new is not None and self.may_compute([new])
        if was.approvers != now.approvers:
            yield "approvers", now.approvers > was.approvers
        if was.distinct_from != now.distinct_from:
            yield "distinct_from", set(now.excluded) > set(was.excluded)
        if was.timeout_ms != now.timeout_ms:
            ms = now.timeout_ms
            yield "timeout_ms", ms is not None and ms <= (was.timeout_ms or ms)

    def may_compute(self, values: Sequence[e.Expression]) -> bool:
        """Whether computing these anew can set off no fallback."""
        if self.exposure.authority and calls_a_function(values):
            return False
        return not (self.exposure.business and can_fail(values))

    def _only_holds(self, node: s.Statement, *, may_give: bool = False) -> bool:
        business, authority = self.exposure.business, self.exposure.authority
        for each in statements_in([node]):
            if isinstance(each, s.Call):
                is_fine = each.kind == "function" and not (business or authority)
            elif isinstance(each, s.Check | s.Fail):
                is_fine = not business
            elif isinstance(each, s.Human | s.Ask | s.While):
                is_fine = not authority  # Too many refused responses, or passes.
            elif isinstance(each, s.Give):
                is_fine = self._ends_the_run or may_give
            elif isinstance(each, s.Stop):
                is_fine = not self.exposure.stop
            elif isinstance(each, s.Show | s.For):  # Each may spend the last step.
                counts_steps = self.findings.consequences.counts_steps
                is_fine = not (self.exposure.stop and counts_steps)
            else:
                is_fine = isinstance(each, s.Bind | s.If | s.Match | s.MatchUnion)
            if not (is_fine and self.may_compute(evaluated_by(each))):
                return False
        return True

    def _note_unpaired(self, node: s.Statement | None) -> None:
        if isinstance(node, s.Bind):
            self._unpaired[node.local] = node.value
        elif isinstance(node, s.Call) and (call := folded(node, self._folded)):
            assert node.into
            self._folded[node.into] = self._unpaired[node.into] = call

    def _is_idle(self, node: s.Statement, following: s.Statement | None) -> bool:
        """Whether the run goes on after it just as it would without it."""
        if isinstance(node, s.Call) and node.into in self._folded and following:
            return surely_reads(following, node.into)
        return isinstance(node, s.Show | s.Bind) and not can_fail(evaluated_by(node))

    def _reaches_a_tool(self, node: s.Statement) -> bool:
        reach = self.findings.consequences.reach_tools
        return not reach.isdisjoint(called_in(node))

    def pair(self, *counterparts: e.Local | None) -> None:
        self._names |= dict.fromkeys(filter(None, counterparts), next(self._numbers))

    def _pair_locals(self, was: s.Statement | None, now: s.Statement | None) -> None:
        old, new = (_named_by(each) if each else {} for each in (was, now))
        for role in {**old, **new}:
            self.pair(old.get(role), new.get(role))

    def _heads_agree(self, was: s.Statement, now: s.Statement, *, need: bool) -> bool:
        decides = self._result_decides
        if isinstance(now, s.Bind):
            decides = self._wording.decides(now.local)
        return self.agree(
            lambda logic, x: logic.head(x, not decides), was, now, need=need
        )

    def _is_same(self, was: s.Statement, now: s.Statement) -> bool:
        if not _is_alike(was, now):
            return False
        self._pair_locals(was, now)
        is_same = self._heads_agree(was, now, need=False)
        if isinstance(was, s.Human) and isinstance(now, s.Human):
            return is_same and self.is_as_strict(was.gate, now.gate)
        return is_same

    def _statement(self, was: s.Statement, now: s.Statement, is_last: bool) -> None:
        findings = self.findings
        if not self._heads_agree(was, now, need=True):
            self._report_change(was, now)
        if isinstance(was, s.Human) and isinstance(now, s.Human):
            may_give, late = not self._returns_to_code, now.on_expired or ()
            acts = not all(self._only_holds(each, may_give=may_give) for each in late)
            self.gate(was.gate, now.gate, was.span, now.span, expiry_acts=acts)
        elif isinstance(was, s.Call) and isinstance(now, s.Call):
            agents = findings.old.program[was.target], findings.new.program[now.target]
            if all(isinstance(x, p.Agent) and len(x.uses) == 1 for x in agents):
                self.arguments(was.lent, now.lent)
        elif isinstance(was, s.Parallel) and isinstance(now, s.Parallel):
            for name in ("max_items", "max_concurrency"):
                line = findings.new.line_with(name, now.span)
                findings.bound(name, getattr(was, name), getattr(now, name), line)
            if now.max_items < was.max_items and self.exposure.business:
                line = findings.new.line_with("max_items", now.span)
                findings.add(
                    True, "limit", "may now fail, and so lead to another call", line
                )
        old, new = _blocks(was), _blocks(now)
        is_last = is_last and not isinstance(now, s.For | s.While)
        for key in new:
            if key in old:
                self.block(old[key], new[key], is_last)

    def _report_change(self, was: s.Statement, now: s.Statement) -> None:
        if isinstance(was, s.Call) and isinstance(now, s.Call):
            if was.undo and not now.undo:
                self.findings.lost(True, "code", was.undo.span)
            elif now.undo and not was.undo:
                self.findings.gained(True, "code", now.undo.span)
            if not (was.undo and now.undo):
                was, now = replace(was, undo=None), replace(now, undo=None)
        if not self._heads_agree(was, now, need=False):
            spans = self._first_change(was, now)
            self.findings.replaced(True, _topic(was, now), *spans)

    def _first_change(self, was: s.Statement, now: s.Statement) -> tuple[Span, Span]:
        for old, new in zip(_values(was), _values(now), strict=False):
            if not self.agree(Logic.value, old, new, need=False):
                return self._place(old, new)
        if isinstance(was, s.Call) and isinstance(now, s.Call):
            return (was.undo or was).span, (now.undo or now).span
        return was.span, now.span

    def _place(self, was: e.Expression, now: e.Expression) -> tuple[Span, Span]:
        """The innermost parts that differ, which may be in a `define` or a `bind`."""
        was, now = (
            self._unpaired.get(x.local, x) if isinstance(x, e.LocalValue) else x
            for x in (was, now)
        )
        match was, now:
            case e.ConstantValue(ref=before), e.ConstantValue(ref=after) if (
                before == after
            ):
                was = self.findings.old.resolved(was)
                now = self.findings.new.resolved(now)
        if type(was) is type(now):
            for old, new in zip(operands(was), operands(now), strict=False):
                if not self.agree(Logic.value, old, new, need=False):
                    return self._place(old, new)
        return was.span, now.span


def _is_alike(was: s.Statement, now: s.Statement) -> bool:
    if isinstance(was, s.Call | s.Parallel) and isinstance(now, s.Call | s.Parallel):
        return type(was) is type(now) and was.target == now.target
    return type(was) is type(now)


def _named_by(node: s.Statement) -> dict[object, e.Local]:
    if isinstance(node, s.MatchUnion):
        return {case.member: case.local for case in node.cases if case.local}
    return dict(enumerate(bound_by(node)))


def _values(node: s.Statement) -> Sequence[e.Expression]:
    if isinstance(node, s.Call):
        undone = node.undo.arguments if node.undo else ()
        by_name = (
            sorted(each, key=lambda a: a.name) for each in (node.arguments, undone)
        )
        return [argument.value for each in by_name for argument in each]
    return evaluated_by(node)


def _blocks(node: s.Statement) -> dict[object, s.Block]:
    """By what leads into each."""
    if isinstance(node, s.Match | s.MatchUnion):
        cases: list[s.Case | s.UnionCase] = [*node.cases]
        return {None: node.otherwise, **{case.member: case.body for case in cases}}
    if isinstance(node, s.Human):
        return dict(enumerate(each or (s.Stop(node.span),) for each in blocks_of(node)))
    return dict(enumerate(blocks_of(node)))


def _topic(*nodes: s.Statement) -> str:
    inner = list(statements_in(nodes))
    if any(isinstance(each, s.Human) for each in inner):
        return "approval"
    return "check" if any(isinstance(x, s.Check | s.Fail) for x in inner) else "code"
