"""Compares two programs, one declaration at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import assert_never

from tbc.audit.changes.code import Code
from tbc.audit.changes.consequences import Consequences, Exposure
from tbc.audit.changes.data import compare_fields
from tbc.audit.changes.findings import Change, Findings
from tbc.audit.changes.logic import Logic
from tbc.audit.changes.terms import TermsOf
from tbc.audit.entries import callers, entries_in, occasion, scopes, trigger_limits
from tbc.audit.guarding import Guarding
from tbc.audit.reach import routes_to_tools
from tbc.audit.sources import Sources
from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check.budgets import DEFAULT_PROVIDER_CALLS
from tbc.check.never.graph import Graph
from tbc.check.never.paths import holds_hidden
from tbc.check.types import Ref
from tbc.diagnostics import Span


def compare(before: Sources, after: Sources) -> list[Change]:
    """The changes, those that widen first. A line is named once for each kind."""
    changes: dict[object, Change] = {}
    for each in _Comparison(before, after).changes():
        changes.setdefault(
            (each.effect, each.what, each.span.path, each.span.line), each
        )
    return sorted(changes.values(), key=lambda c: (c.effect != "widened", c.span))


class _Comparison:
    def __init__(self, before: Sources, after: Sources) -> None:
        self._before, self._after = before, after
        self._old, self._new = before.program, after.program
        self._consequences = Consequences(after.program)
        self._entries = entries_in(after.program)

    def changes(self) -> Iterator[Change]:
        """What reaches a tool bears on its calls, as does what reaches a call that
        `calls` or `completed` reads, and all that either needs."""
        pending = [*self._consequences.reach_tools, *self._consequences.reach_logged]
        pending += [ref for never in self._after.nevers for ref in never.trusted]
        bearing: dict[Ref, Findings] = {}
        while pending:
            ref = pending.pop()
            if ref not in bearing and ref in self._new.declarations:
                bearing[ref] = self._declaration(self._new[ref], bears=True)
                pending += bearing[ref].needs
        for ref, now in self._new.declarations.items():
            yield from (bearing.get(ref) or self._declaration(now, bears=False)).changes
        for ref, was in entries_in(self._old).items():
            if ref not in self._new.declarations:
                yield Change(
                    "narrowed", "entry", was.kind, str(ref), "is gone", was.span
                )
        yield from self._never_changes()

    def _findings(self, kind: str, name: str) -> Findings:
        return Findings(self._before, self._after, self._consequences, kind, name)

    def _declaration(self, now: p.Declaration, *, bears: bool) -> Findings:
        findings = self._findings(now.kind, str(now.ref))
        was = self._old.declarations.get(now.ref)
        if was is None or was.kind != now.kind:
            if now.ref in self._entries or (was and bears):
                message = f"is a new {now.kind}{self._reaching(now.ref)}"
                findings.add(True, "entry", message, now.span)
            return findings
        if isinstance(was, p.Signed) and isinstance(now, p.Signed):
            self._signature(findings, was, now, bears)
        if (
            not isinstance(now, p.Tool | p.Function)
            and now.ref in self._new.graph.calls
        ):
            self._limits(findings, now)
        match now:
            case p.Record():
                assert isinstance(was, p.Record)
                is_caught = self._consequences.is_made_under_fallback(now.ref)
                code = Code(findings, Exposure(business=is_caught))
                compare_fields(code, was.fields, now.fields, bears=bears)
            case p.Enum() | p.Union():
                if bears and not Code(findings, Exposure()).agree(
                    Logic.declaration, was, now
                ):
                    findings.lines(True, "type", was.span, now.span)
            case p.Tool():
                assert isinstance(was, p.Tool)
                self._tool(findings, was, now)
            case p.Function() | p.Skill() | p.Strategy():
                assert isinstance(was, p.Function | p.Skill | p.Strategy)
                if not isinstance(was, p.Function) and not isinstance(now, p.Function):
                    self._authority(findings, was, now)
                if bears:
                    self._body(findings, was, now)
            case p.Agent():
                assert isinstance(was, p.Agent)
                self._authority(findings, was, now)
                if bears:
                    self._agent(findings, was, now)
            case p.Trigger():
                assert isinstance(was, p.Trigger)
                _trigger(findings, was, now)
            case p.Constant() | p.Memory():
                pass  # A constant is compared wherever it is read.
            case _:
                assert_never(now)
        return findings

    def _signature(
        self, findings: Findings, was: p.Executable, now: p.Executable, bears: bool
    ) -> None:
        code = Code(findings, self._consequences.of_call(now.ref))
        compare_fields(code, was.takes, now.takes, bears=bears)
        if bears and not code.agree(Logic.type, was.gives, now.gives):
            findings.clause(True, "type", "gives", was.span, now.span)
        if bears and isinstance(was, p.Tool | p.Skill):
            assert isinstance(now, p.Tool | p.Skill)
            TermsOf(code, now).compare(was.terms, now.terms)
        if not isinstance(was, p.Function | p.Strategy):
            assert not isinstance(now, p.Function | p.Strategy)
            _callers(findings, was, now)

    def _tool(self, findings: Findings, was: p.Tool, now: p.Tool) -> None:
        # Without a label or a secret, it runs where the host had not allowed it.
        for what, old, new in (
            ("label", was.requires, now.requires),
            ("secret", was.secrets, now.secrets),
        ):
            for name in (each for each in new if each not in old):
                line = self._after.line_with(name, now.span)
                findings.add(True, what, f"has the new {what} {name}", line)
            for name in (each for each in old if each not in new):
                line = self._before.line_with(name, was.span)
                findings.add(True, what, f"no longer needs the {what} {name}", line)
        _sets(findings, "memory", _scopes(was.memory), _scopes(now.memory))
        if was.read_only != now.read_only:
            findings.clause(True, "read_only", "read_only", was.span, now.span)

    def _authority(
        self,
        findings: Findings,
        was: p.Skill | p.Strategy | p.Agent,
        now: p.Skill | p.Strategy | p.Agent,
    ) -> None:
        _sets(findings, "scope", _scopes(was.memory), _scopes(now.memory))
        old, new = ({use.target: use for use in each.uses} for each in (was, now))
        for ref, use in {**old, **new}.items():
            what = "agent" if use.kind == "agent" else "tool"
            if use.kind == "function" and not isinstance(now, p.Agent):
                continue  # A body may call any function.
            if ref not in new:
                findings.add(False, what, f"no longer uses {ref}", use.span)
            elif ref not in old:
                message = f"now uses {ref}{self._reaching(ref)}"
                findings.add(True, what, message, use.span)

    def _body(
        self,
        findings: Findings,
        was: p.Function | p.Skill | p.Strategy,
        now: p.Function | p.Skill | p.Strategy,
    ) -> None:
        is_function = isinstance(now, p.Function)
        ends_the_run = not is_function and self._consequences.ends_the_run(now)
        code = Code(
            findings,
            self._consequences.inside(now),
            result_decides=self._consequences.wording.decides(now.ref),
            ends_the_run=ends_the_run,
            returns_to_code=self._consequences.returns_to_code(now.ref),
            is_counted=self._consequences.is_counted(now.ref),
        )
        if not (isinstance(was, p.Skill) and isinstance(now, p.Skill)):
            code.block(was.body, now.body, ends_the_run)
            return
        old, new = (each.opening if _opening_matters(now) else 0 for each in (was, now))
        code.block(was.body[:old], now.body[:new])
        code.block(was.body[old:], now.body[new:], ends_the_run)
        before = {each.family: each for each in was.on_failure}
        for recovery in now.on_failure:
            earlier = before.pop(recovery.family, None)
            a, b = earlier and earlier.fallback, recovery.fallback
            if earlier is None:
                findings.gained(True, "fallback", recovery.span)
            elif a and b and a.target == b.target:
                findings.needs.add(b.target)
                code.arguments(a.arguments, b.arguments)
            elif a or b:
                findings.lines(True, "fallback", earlier.span, recovery.span)
        for recovery in before.values():
            findings.lost(True, "fallback", recovery.span)

    def _agent(self, findings: Findings, was: p.Agent, now: p.Agent) -> None:
        exposure, old = self._consequences.inside(now), {u.target: u for u in was.uses}
        for use in now.uses:
            callee = self._new[use.target]
            assert isinstance(callee, p.Executable)
            if use.target in old:
                terms = TermsOf(Code(findings, exposure), callee)
                terms.compare(old[use.target].terms, use.terms)
            if len(now.uses) == 1:
                findings.needs.add(use.target)
                if len(old) > 1 and self._passes_hidden(now, callee):
                    message = "can now run with no model, and so pass hidden fields on"
                    gone = next(u for u in was.uses if u.target != use.target)
                    findings.add(True, "hidden", message, gone.span)
        code = Code(findings, exposure)
        code.pair(was.result, now.result)
        code.block(was.checks, now.checks)

    def _passes_hidden(self, agent: p.Agent, callee: p.Executable) -> bool:
        given = {each.name for each in agent.parameters}
        passed = [
            each.type
            for each in callee.parameters
            if each.name in given or not agent.gives
        ]
        fits = Graph(self._new).fits
        if agent.gives and callee.gives and fits(callee.gives, agent.gives):
            passed.append(callee.gives)
        return any(holds_hidden(self._new, each) for each in passed)

    def _limits(self, findings: Findings, own: p.Declaration) -> None:
        old, new = (
            side.graph.lowest_limits[own.ref] for side in (self._old, self._new)
        )
        for name in {**old, **new}:
            default = DEFAULT_PROVIDER_CALLS if name == "max_provider_calls" else None
            was, now = old.get(name, default), new.get(name)
            if was == now:
                continue
            is_lower = now is not None and (was is None or now < was)
            span = self._limit_line(own, name, is_lower or name not in old)
            if now is None:
                findings.add(
                    True, "limit", f"no longer has {name}, which was {was}", span
                )
            elif is_lower and self._consequences.may_act_uncounted(own.ref):
                message = (
                    f"now has {name} {now}, which may keep a call from `completed`"
                )
                findings.add(True, "limit", message, span)
            elif was is None:
                findings.add(False, "limit", f"now has {name} {now}", span)
            else:
                findings.bound(name, was, now, span)

    def _limit_line(self, own: p.Declaration, name: str, is_new: bool) -> Span:
        """Where the limit is set now or, if it loosened, where the old one was."""
        program = self._new if is_new else self._old
        module = program.graph.limited_by[own.ref][name]
        is_set = (
            module in self._new.modules and name in self._new.modules[module].limits
        )
        return (self._after if is_set else self._before).limit(module, name)

    def _never_changes(self) -> Iterator[Change]:
        sides = ((self._old, self._after, True), (self._new, self._before, False))
        for program, other, is_old in sides:
            alike: dict[object, list[p.Never]] = {}
            for each in other.nevers:
                alike.setdefault((each.source, each.sink), []).append(each)
            for module in program.modules.values():
                findings = self._findings("module", module.name)
                for never in module.nevers:
                    others = alike.get((never.source, never.sink), [])
                    if not others:
                        report = findings.lost if is_old else findings.gained
                        report(is_old, "never", never.span)
                    elif is_old and all(
                        set(n.trusted) - set(never.trusted) for n in others
                    ):
                        trusted = next(
                            r for r in others[0].trusted if r not in never.trusted
                        )
                        line = self._after.line_with("except", others[0].span)
                        findings.add(
                            True, "never", f"now trusts {trusted} in `{never}`", line
                        )
                yield from findings.changes

    @cached_property
    def _guarding(self) -> Guarding:
        return Guarding(self._after)

    def _reaching(self, ref: Ref) -> str:
        """The tools that a new entry or `uses` opens, as the end of a sentence."""
        if ref not in self._guarding.calls:
            return ""
        routes, notes = routes_to_tools(self._guarding, [ref])[ref], []
        for name, route in sorted(routes.items()):
            tool = self._new[name]
            assert isinstance(tool, p.Tool)
            needs = [*tool.requires, *tool.secrets, *scopes(tool.memory)]
            needs.append(
                "approved" if route.guard.approved else "no approval of its own"
            )
            notes.append(f"{'' if name == ref else name.name} ({', '.join(needs)})")
        is_tool = ref in routes
        return f"{', which reaches ' * (bool(notes) and not is_tool)}{', '.join(notes)}"


def _opening_matters(skill: p.Skill) -> bool:
    """Whether a `bind` could widen by moving into or out of what is guarded."""
    return any(
        each.fallback or skill.opening
        for each in skill.on_failure
        if each.family in ("business", "authority")
    )


def _scopes(memory: tuple[p.MemoryAccess, ...]) -> dict[str, Span]:
    return {f"{each.memory} {each.access}": each.span for each in memory}


def _sets(
    findings: Findings, what: str, old: Mapping[str, Span], new: Mapping[str, Span]
) -> None:
    for name, span in {**old, **new}.items():
        if name not in old:
            findings.add(True, what, f"has the new {what} {name}", span)
        elif name not in new:
            findings.add(False, what, f"no longer has the {what} {name}", span)


def _callers(
    findings: Findings, was: p.Tool | p.Skill | p.Agent, now: p.Tool | p.Skill | p.Agent
) -> None:
    old, new = (
        {f"{c.kind} {c.ref}": c.span for c in x.callable_by} for x in (was, now)
    )
    if old and not new:
        message = f"has the new caller {callers(now)[0]}"
        findings.add(True, "caller", message, was.callable_by[0].span)
    elif new and not old and not isinstance(now, p.Agent):
        findings.gained(False, "caller", now.callable_by[0].span)
    else:
        _sets(findings, "caller", old, new)


def _trigger(findings: Findings, was: p.Trigger, now: p.Trigger) -> None:
    def line(word: str) -> Span:
        return findings.new.line_with(word, now.span)

    if was.on != now.on:
        message = f"runs on {occasion(now)}, was {occasion(was)}"
        findings.add(True, "trigger", message, line("on"))
    if was.runs != now.runs:
        findings.add(True, "trigger", f"runs {now.runs}, was {was.runs}", line("runs"))
    for name, value in trigger_limits(now).items():
        findings.bound(name, trigger_limits(was)[name], value, line(name))
    old, new = ({a.name: a for a in each.arguments} for each in (was, now))
    for name in {**old, **new}:
        a, b = old.get(name), new.get(name)
        if isinstance(a, e.Argument) and isinstance(b, e.Argument):
            Code(findings, Exposure()).value("trigger", a.value, b.value)
        elif isinstance(a, e.Argument):
            message = f"no longer fixes the argument {name}"
            findings.add(True, "trigger", message, (b or a).span)
        elif isinstance(b, e.Argument):  # A request could have chosen that value.
            findings.gained(not isinstance(was.on, p.Route), "trigger", b.span)
        elif (a.path if a else (name,)) != (b.path if b else (name,)):
            if b:
                findings.gained(True, "trigger", b.span)
            elif a:
                findings.lost(True, "trigger", a.span)
