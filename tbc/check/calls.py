"""Running another declaration: a call, `parallel`, and a skill's fallback."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import cast, get_args

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check.arguments import check_arguments
from tbc.check.clauses import Clauses
from tbc.check.conversions import fits, widen
from tbc.check.headers import Header
from tbc.check.phrases import told_apart
from tbc.check.report import label, opening
from tbc.check.types import FAILURE, UNKNOWN, ListOf, Ref, Type
from tbc.check.values import Values
from tbc.diagnostics import Label, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

_PARALLEL = ("each", "with", "max_concurrency", "max_items", "into")


class Calls:
    """The calls that `caller` makes. One whose target is unknown gives None."""

    def __init__(
        self, caller: Header, headers: Mapping[Ref, Header], values: Values
    ) -> None:
        self._caller = caller
        self._headers = headers
        self._values = values
        self._scope = caller.scope
        self._report = caller.report

    def call(self, node: nodes.Call) -> s.Call | None:
        name, allowed = node.target, ("with", "into")
        clauses = Clauses(self._report, "A call", name.span, node.clauses, allowed)
        target = self._target(name)
        arguments = self._arguments(clauses, target, name.span)
        lent = tuple(self._lent(target, node.span)) if target else ()
        local = None
        if into := clauses.optional(nodes.Into):
            local = self._scope.bind(into.name, self._result(target, into.span, "into"))
        if target is None:
            return None
        return s.Call(node.span, target.ref, target.kind, arguments, local, lent)

    def parallel(self, node: nodes.Parallel) -> s.Parallel | None:
        scope, name, span = self._scope, node.target, opening(node, "parallel")
        clauses = Clauses(self._report, "`parallel`", span, node.clauses, _PARALLEL)
        target = self._target(name)
        bounds = self._bounds(clauses)
        arguments: tuple[e.Argument, ...] = ()
        # Without `each`, the arguments would read a name that nothing binds.
        if each := clauses.required(nodes.Each, "item in items"):
            source, item = self._values.items_of(each.source)
            mark = scope.enter()
            local = scope.bind(each.variable, item)
            arguments = self._arguments(clauses, target, name.span)
            scope.leave(mark)
        result = self._result(target, name.span, "parallel")
        results = self._values.nest(ListOf, result, name.span)
        into = clauses.required(nodes.Into, "results")
        bound = scope.bind(into.name, results) if into else None
        if not (target and each and bounds and bound):
            return None
        return s.Parallel(
            node.span, target.ref, target.kind, local, source, arguments, *bounds, bound
        )

    def recoveries(self, body: s.Block) -> Iterator[p.Recovery]:
        """The caller's `on failure` blocks."""
        seen: dict[str, Span] = {}
        for node in self._caller.clauses.all(nodes.OnFailure):
            family, fallback = node.family, None
            if isinstance(node.action, nodes.Fallback):
                fallback = self._fallback(node.action, body)
            what = f"`on failure {family.text}`"
            if self._report.is_one_of(
                family, get_args(p.Family), "a family of failures"
            ) and self._report.is_first(seen, family.text, family.span, what):
                yield p.Recovery(cast(p.Family, family.text), fallback, node.span)

    def _target(self, name: nodes.Name, *, is_fallback: bool = False) -> Header | None:
        caller = self._caller
        symbol = caller.find_callable(name)
        if symbol is None:
            return None
        target = self._headers[symbol.ref]
        is_first = target.ref not in caller.runs
        if caller.kind == "function" and target.kind != "function":
            self._report.add(
                Code.IMPURE,
                name.span,
                f"A function calls only functions, and `{name.text}` is {symbol.noun}",
                symbol.label,
                hint=f"Make `{caller.ref.name}` a skill or a strategy.",
            )
            return target
        caller.runs.setdefault(target.ref, name.span)
        if target.ref in caller.uses or caller.may_have_meant(name.text):
            return target
        # A body may call a function without listing it.
        if is_fallback if target.kind == "function" else is_first:
            self._report.add(
                Code.NOT_IN_USES,
                name.span,
                f"The {caller.title} runs `{name.text}`, which is not in its `uses`",
                hint=f"Add `uses {name.text}` to the {caller.title}.",
                edit=caller.add_clause(f"uses {name.text}"),
            )
        return target

    def _arguments(
        self, clauses: Clauses, target: Header | None, span: Span
    ) -> tuple[e.Argument, ...]:
        shape = target.shape if target else None
        return check_arguments(self._values, clauses.all(nodes.With), shape, span)

    def _result(self, target: Header | None, span: Span, word: str) -> Type:
        if target and target.gives is None:
            self._report.add(
                Code.NO_RESULT,
                span,
                f"`{word}` needs a result, and `{target.ref.name}` gives none",
                Label(target.node.name.span, "has no `gives`"),
                hint=f"Add `gives` to it, or call it without `{word}`.",
            )
        return (target.gives if target else None) or UNKNOWN

    def _bounds(self, clauses: Clauses) -> tuple[int, int] | None:
        width = clauses.required(nodes.Bound, "4", "max_concurrency")
        most = clauses.required(nodes.Bound, "100", "max_items")
        positive = [
            self._report.is_positive(b.value, b.kind) for b in (width, most) if b
        ]
        if not (width and most and all(positive)):
            return None
        if width.value.value > most.value.value:
            self._report.add(
                Code.OUT_OF_RANGE,
                width.value.span,
                "`max_concurrency` cannot be above `max_items`",
                Label(most.span, "the most items there can be"),
            )
        return width.value.value, most.value.value

    def _lent(self, agent: Header, span: Span) -> Iterator[e.Argument]:
        """The locals that automatic selection may give a bare agent's capability."""
        if agent.kind != "agent" or agent.gives or len(agent.uses) != 1:
            return
        (capability,) = agent.uses
        for parameter in self._headers[capability].parameters:
            local = self._scope.locals.get(parameter.name)
            if local and not local.is_parameter and fits(local.type, parameter.type):
                yield _passed(local, parameter, span)

    def _fallback(self, node: nodes.Fallback, body: s.Block) -> p.Fallback | None:
        skill, name = self._caller, node.target
        target = self._target(name, is_fallback=True)
        if target is None:
            return None
        if skill.gives and not (target.gives and fits(target.gives, skill.gives)):
            found, wanted = "nothing", str(skill.gives)
            if target.gives:
                found, wanted = told_apart(target.gives, skill.gives)
            self._report.add(
                Code.FALLBACK,
                name.span,
                f"`{name.text}` gives {found}, but must give the skill's {wanted}",
                label(skill.gives_span, "the skill's result"),
            )
        opening_binds = takewhile(lambda statement: isinstance(statement, s.Bind), body)
        sources = (*skill.parameters, *(cast(s.Bind, b).local for b in opening_binds))
        by_name = {local.name: local for local in sources}
        arguments, failure_parameters = [], []
        for parameter in target.parameters:
            local = by_name.get(parameter.name)
            if parameter.type == FAILURE:
                failure_parameters.append(parameter.name)
            elif local and fits(local.type, parameter.type):
                arguments.append(_passed(local, parameter, node.span))
            elif local or parameter.type != UNKNOWN:
                self._refuse_fallback_parameter(name, parameter, local)
        return p.Fallback(
            target.ref,
            target.kind,
            tuple(arguments),
            tuple(failure_parameters),
            node.span,
        )

    def _refuse_fallback_parameter(
        self, name: nodes.Name, parameter: e.Local, local: e.Local | None
    ) -> None:
        wanted, problem = str(parameter.type), "has no such value"
        if local:
            found, wanted = told_apart(local.type, parameter.type)
            problem = f"has it as {found}"
        self._report.add(
            Code.FALLBACK,
            name.span,
            f"`{name.text}` takes `{parameter.name}` as {wanted}, "
            f"but the skill {problem}",
            Label(parameter.span, "the fallback's parameter"),
            label(local.span if local else None, "the skill's value"),
            hint="A fallback draws its arguments by name from the skill's parameters\n"
            "and from the `bind`s that open its body.",
        )


def _passed(local: e.Local, parameter: e.Local, span: Span) -> e.Argument:
    local.is_read = True
    value = widen(e.LocalValue(local.type, span, local), parameter.type)
    return e.Argument(parameter.name, value, span)
