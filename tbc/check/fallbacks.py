"""A skill's `on failure` blocks, and what each fallback is given."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import cast, get_args

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check.arguments import defaults
from tbc.check.calls import Calls
from tbc.check.phrases import told_apart
from tbc.check.report import Report, remark
from tbc.check.types import FAILURE, UNKNOWN
from tbc.check.walk import bound_by
from tbc.diagnostics import Remark, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes


def recoveries(calls: Calls, opening: Iterable[s.Statement]) -> Iterator[p.Recovery]:
    """`opening` is the statements that no `on failure` guards."""
    skill, report = calls.caller, calls.caller.report
    bound = (local for statement in opening for local in bound_by(statement))
    sources = {x.name: x for x in (*skill.parameters, *bound) if not x.is_implicit}
    seen: dict[str, Span] = {}
    for node in skill.clauses.all(nodes.OnFailure):
        family, fallback = node.family, None
        if isinstance(node.action, nodes.Fallback):
            fallback = _fallback(calls, node.action, sources)
        what = f"`on failure {family.text}`"
        if report.is_one_of(
            family, get_args(p.Family), "a family of failures"
        ) and report.is_first(seen, family.text, family.span, what):
            yield p.Recovery(cast(p.Family, family.text), fallback, node.span)


def _fallback(
    calls: Calls, node: nodes.Fallback, sources: dict[str, e.Local]
) -> p.Fallback | None:
    skill, name, fits = calls.caller, node.target, calls.values.conversions.fits
    target = calls.target(name, is_fallback=True)
    if target is None:
        return None
    if skill.gives and not (target.gives and fits(target.gives, skill.gives)):
        found, wanted = "nothing", str(skill.gives)
        if target.gives:
            found, wanted = told_apart(target.gives, skill.gives)
        skill.report.add(
            Code.FALLBACK,
            name.span,
            f"`{name.text}` gives {found}, but must give the skill's {wanted}",
            remark(skill.gives_span, "the skill's result"),
        )
    arguments, failure_parameters = [], []
    for parameter in target.parameters:
        local = sources.get(parameter.name)
        is_required = parameter.name in target.shape.required
        if parameter.type == FAILURE:
            failure_parameters.append(parameter.name)
        elif local and (argument := calls.passed(local, parameter, node.span)):
            arguments.append(argument)
        elif local or (is_required and parameter.type != UNKNOWN):
            _refuse_parameter(skill.report, name, parameter, local)
    arguments += defaults(target.shape, arguments, node.span)
    return p.Fallback(
        target.ref, target.kind, tuple(arguments), tuple(failure_parameters), node.span
    )


def _refuse_parameter(
    report: Report, name: nodes.Name, parameter: e.Local, local: e.Local | None
) -> None:
    wanted, problem = str(parameter.type), "has no such value"
    if local:
        found, wanted = told_apart(local.type, parameter.type)
        problem = f"has it as {found}"
    report.add(
        Code.FALLBACK,
        name.span,
        f"`{name.text}` takes `{parameter.name}` as {wanted}, but the skill {problem}",
        Remark(parameter.span, "the fallback's parameter"),
        remark(local.span if local else None, "the skill's value"),
        hint="A fallback draws its arguments by name from the skill's parameters\n"
        "and from the `bind`s that open its body.",
    )
