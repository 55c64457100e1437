"""The pins, checks and gates of a call, and the checks of an agent's answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import product

from tbc.check import expressions as e
from tbc.check import humans
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check.arguments import for_slot
from tbc.check.calls import Calls
from tbc.check.clauses import Clauses
from tbc.check.definitions import Slot
from tbc.check.headers import Header
from tbc.check.records import follow
from tbc.check.report import Report, opening
from tbc.check.scope import Barred
from tbc.check.types import APPROVAL, BOOLEAN, TEXT, UNKNOWN, Ref
from tbc.check.values import Values
from tbc.check.walk import within
from tbc.diagnostics import Remark, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

UNDER_USES = ("with", "check", "human.approve")
UNDER_A_GATE = ("with", "editable", "on rejected", "on expired")


def check_statement(values: Values, node: nodes.Check) -> s.Check:
    """What it names lives until the caller leaves its block."""
    if node.binding is None:
        condition = values.expect(node.condition, BOOLEAN)
        return s.Check(node.span, condition, None, values.expect(node.message, TEXT))
    optional, held = values.opened(node.condition)
    message = values.expect(node.message, TEXT)
    return s.Check(node.span, optional, values.scope.bind(node.binding, held), message)


def own_terms(owner: Header, headers: Mapping[Ref, Header]) -> p.Terms:
    """Those among the clauses of a tool or skill."""
    return _terms(Calls(owner, headers, in_terms=True).values, owner, owner.clauses)


def terms_under(agent: Header, use: p.Use, headers: Mapping[Ref, Header]) -> p.Terms:
    written = agent.terms.get(use.target)
    if not written:
        return p.Terms()
    scope, target = agent.scope, headers[use.target]
    values = Calls(agent, headers, in_terms=True).values
    clauses = Clauses(agent.report, "`uses`", use.span, written, UNDER_USES)
    theirs = {each.name: each for each in target.parameters}
    both = [each for each in agent.parameters if each.name in theirs]

    hint = "A pin is computed before the call has its arguments. Test one in a `check`."
    message = f"A pin cannot read a parameter of `{target.ref.name}`"
    barred = dict.fromkeys(theirs.keys() - scope.locals.keys(), Barred(message, hint))
    with scope.seeing({}, barred):
        pins = tuple(_pins(values, target, clauses))

    pinned = {pin.path for pin in pins}
    barred = {
        each.name: Barred(
            f"`{each.name}` is a parameter of both `{agent.ref.name}` "
            f"and `{target.ref.name}`",
            f"Pin it with `with {each.name} as {each.name}`, or rename one of them.",
        )
        for each in both
        if (each.name,) not in pinned
    }
    with scope.seeing(theirs, barred):
        return _terms(values, target, clauses, pins)


def answer_checks(
    agent: Header, headers: Mapping[Ref, Header]
) -> tuple[e.Local | None, tuple[s.Check, ...]]:
    """The name by which they read the answer, and the checks."""
    written, report = agent.clauses.all(nodes.Check), agent.report
    if not written:
        return None, ()
    first = opening(written[0], "check")
    if agent.gives is None:
        message = f"`check` needs an answer, and the {agent.title} gives none"
        hint = "Add `gives`. To check a call, indent the `check` under its `uses`."
        report.add(Code.NO_RESULT, first, message, hint=hint)
        return None, ()
    if taken := agent.scope.locals.get("result"):
        message = "A `check` reads the answer as `result`, but that name is taken"
        cause = Remark(taken.span, "the parameter")
        report.add(Code.NAME_TAKEN, first, message, cause, hint="Rename the parameter.")
    result = e.Local("result", agent.gives, agent.gives_span or first)
    errors = report.errors
    with agent.scope.seeing({"result": result}):
        checks = _terms(Calls(agent, headers).values, agent, agent.clauses).checks
    from_answer: set[e.Local | None] = {result}
    for check in checks if report.errors == errors else ():
        parts = within([check.condition])
        if any(isinstance(x, e.LocalValue) and x.local in from_answer for x in parts):
            from_answer.add(check.present)
        else:
            report.add(
                Code.IDLE_CHECK,
                check.condition.span,
                "A `check` on an agent is of its answer, so it must read `result`",
                hint="To check a call, indent the `check` under its `uses`.",
            )
    return result, checks


def refuse_editable_pins(report: Report, program: p.Program) -> None:
    """Neither a gate under `uses` nor a skill's own lets an approver change a pin."""
    agents = (x for x in program.declarations.values() if isinstance(x, p.Agent))
    for use in (use for agent in agents for use in agent.uses if use.terms.pins):
        target = program[use.target]
        gates = use.terms.gates + (
            target.terms.gates if isinstance(target, p.Skill) else ()
        )
        for pin, term in product(use.terms.pins, gates):
            if path := next((x for x in term.editable if _overlap(x, pin.path)), None):
                gate = opening(term.gate, "human.approve")
                report.add(
                    Code.EDITABLE_PIN,
                    pin.span,
                    f"`{'.'.join(pin.path)}` is pinned, so no approver may edit it",
                    Remark(gate, f"has `editable {'.'.join(path)}`"),
                    hint="Remove the pin, or make only other arguments editable.",
                )


def _pins(values: Values, target: Header, clauses: Clauses) -> Iterator[p.Pin]:
    seen: dict[p.Path, Span] = {}
    for line in clauses.all(nodes.With):
        path, slot = _place(values, target, line.path, seen, "A pin of")
        value = for_slot(values, line.value, slot or Slot(UNKNOWN))
        if slot:
            yield p.Pin(path, value, line.span)


def _terms(
    values: Values, target: Header, clauses: Clauses, pins: tuple[p.Pin, ...] = ()
) -> p.Terms:
    mark = values.scope.enter()
    checks = tuple(check_statement(values, node) for node in clauses.all(nodes.Check))
    gates = tuple(_gates(values, target, clauses))
    values.scope.leave(mark)
    return p.Terms(pins, checks, gates)


def _gates(values: Values, target: Header, clauses: Clauses) -> Iterator[p.GateTerm]:
    for node in clauses.all(nodes.Human, "human.approve"):
        span = opening(node, "human.approve")
        inner = Clauses(values.report, "A gate", span, node.clauses, UNDER_A_GATE)
        lines = humans.Lines(values, inner, humans.GATE)
        approval = e.Local("approval", APPROVAL, span)
        yield p.GateTerm(
            when=values.expect(node.when, BOOLEAN) if node.when else None,
            context=lines.context(),
            gate=lines.gate(node.span),
            editable=tuple(_editable(values, target, inner.all(nodes.Editable))),
            approval=approval,
            on_rejected=_outcome(values, inner, "on rejected", approval),
            on_expired=_outcome(values, inner, "on expired", approval),
            span=node.span,
        )


def _editable(
    values: Values, target: Header, lines: Iterable[nodes.Editable]
) -> Iterator[p.Path]:
    seen: dict[p.Path, Span] = {}
    for line in lines:
        if values.calls.caller.kind == "tool":
            values.report.add(
                Code.MISPLACED_CLAUSE,
                opening(line, "editable"),
                "A tool's own gate cannot have `editable`",
                hint="A body that called the tool would go on with the old arguments.\n"
                "Put the gate on a skill, or under an agent's `uses`.",
            )
            continue
        for written in line.paths:
            path, slot = _place(values, target, written, seen, "`editable`")
            if slot:
                yield path


def _place(
    values: Values,
    target: Header,
    node: nodes.Path,
    seen: dict[p.Path, Span],
    what: str,
) -> tuple[p.Path, Slot | None]:
    """A parameter or a field of one, which must not overlap any that was `seen`."""
    path = tuple(name.text for name in node.names)
    slot = follow(values.scope, target.shape, node.names)
    if other := next((each for each in seen if _overlap(each, path)), None):
        longer = ".".join(max(other, path))
        values.report.repeated(node.span, seen[other], f"{what} `{longer}`")
        return path, None
    seen[path] = node.span
    return path, slot


def _overlap(first: p.Path, second: p.Path) -> bool:
    return first[: len(second)] == second[: len(first)]


def _outcome(
    values: Values, clauses: Clauses, words: str, approval: e.Local
) -> s.Fail | None:
    clause = clauses.optional(nodes.OnOutcome, words)
    if clause is None:
        return None
    match clause.body:
        case (nodes.Fail() as fail,):
            with values.scope.seeing({"approval": approval}):
                return s.Fail(fail.span, values.expect(fail.message, TEXT))
    values.report.add(
        Code.OPEN_OUTCOME,
        opening(clause, words),
        f"A gate's `{words}` holds one `fail`, and nothing else",
        hint='For example, `fail or_else(approval.comment, "Declined.")`.',
    )
    return None
