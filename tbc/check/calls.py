"""Running another declaration: a call in either form, its `undo`, and `parallel`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from tbc.check import expressions as e
from tbc.check import statements as s
from tbc.check.arguments import check_arguments, named
from tbc.check.clauses import Clauses
from tbc.check.headers import Header
from tbc.check.report import opening
from tbc.check.types import UNKNOWN, ListOf, Ref, Type
from tbc.check.values import Values
from tbc.diagnostics import Remark, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

_PARALLEL = ("each", "with", "max_concurrency", "max_items", "into")


class Calls:
    """The calls that `caller` makes. One whose target is unknown gives None."""

    def __init__(
        self, caller: Header, headers: Mapping[Ref, Header], *, in_terms: bool = False
    ) -> None:
        self.caller = caller
        self.headers = headers
        self.in_terms = in_terms
        self.values = Values(caller.scope, self)
        self._scope = caller.scope
        self._report = caller.report

    def long_call(self, node: nodes.Call) -> s.Call | None:
        name, allowed = node.target, ("with", "into", "undo")
        clauses = Clauses(self._report, "A call", name.span, node.clauses, allowed)
        target = self.target(name)
        call = self._call(node.span, target, self._withs(clauses, target, name.span))
        if into := clauses.optional(nodes.Into):
            local = self._scope.bind(into.name, self._result(target, into.span, "into"))
            call = call and replace(call, into=local)
        return self.undone(call, clauses.all(nodes.Undo))

    def short_call(self, node: nodes.ShortCall, span: Span) -> s.Call | None:
        """The long form of `node`, with no `into` yet."""
        target = self.target(node.target)
        return self._call(span, target, self._listed(node, target))

    def result_of(self, call: s.Call | None, span: Span, word: str) -> Type:
        return self._result(self.headers[call.target] if call else None, span, word)

    def in_expression(self, node: nodes.ShortCall) -> e.Expression:
        name = node.target
        symbol = self.caller.find_callable(name)
        target = self.headers[symbol.ref] if symbol else None
        arguments = self._listed(node, target)
        if not (symbol and target):
            return e.Invalid(UNKNOWN, node.span)
        if target.kind == "function":
            self.caller.runs.setdefault(target.ref, name.span)
            return e.FunctionCall(
                target.gives or UNKNOWN, node.span, target.ref, arguments
            )
        in_body = self.caller.kind in ("skill", "strategy") and not self.in_terms
        self._report.add(
            Code.IMPURE if self.caller.kind == "function" else Code.MISPLACED_VALUE,
            name.span,
            f"An expression calls only functions, and this is {symbol.noun}",
            symbol.remark,
            hint=f"Call it first: `bind result = {name.text}(…)`." if in_body else None,
        )
        return e.Invalid(UNKNOWN, node.span)

    def undone(self, call: s.Call | None, lines: Sequence[nodes.Undo]) -> s.Call | None:
        """`call` with the `undo` that stands under it, if one does."""
        if not lines:
            return call
        for repeat in lines[1:]:
            self._report.repeated(repeat.span, lines[0].span, "`undo`")
        node, name = lines[0], lines[0].call.target
        tool = self.target(name)
        arguments = self._listed(node.call, tool)
        if not (call and tool):
            return call
        gates = tool.clauses.all(nodes.Human, "human.approve")
        if call.kind == "function":
            message = "A function changes nothing, so there is nothing to undo"
            self._report.add(Code.UNDO, opening(node, "undo"), message)
        elif tool.kind != "tool":
            message = f"An `undo` calls a tool, and this is the {tool.title}"
            self._report.add(Code.UNDO, name.span, message)
        elif gates:
            self._report.add(
                Code.UNDO,
                name.span,
                f"An `undo` cannot wait for a person, and `{name.text}` does",
                Remark(opening(gates[0], "human.approve"), "its gate"),
                hint="Declare a tool with no gate for this, and keep it private "
                "with `callable_by`.",
            )
        return replace(call, undo=s.Undo(node.span, tool.ref, arguments))

    def parallel(self, node: nodes.Parallel) -> s.Parallel | None:
        scope, name, span = self._scope, node.target, opening(node, "parallel")
        clauses = Clauses(self._report, "`parallel`", span, node.clauses, _PARALLEL)
        target = self.target(name)
        bounds = self._bounds(clauses)
        arguments: tuple[e.Argument, ...] = ()
        # Without `each`, the arguments would read a name that nothing binds.
        if each := clauses.required(nodes.Each, "item in items"):
            source, item = self.values.items_of(each.source)
            mark = scope.enter()
            local = scope.bind(each.variable, item)
            arguments = self._withs(clauses, target, name.span)
            scope.leave(mark)
        result = self._result(target, name.span, "parallel")
        results = self.values.nest(ListOf, result, name.span)
        into = clauses.required(nodes.Into, "results")
        bound = scope.bind(into.name, results) if into else None
        if not (target and each and bounds and bound):
            return None
        return s.Parallel(
            node.span, target.ref, target.kind, local, source, arguments, *bounds, bound
        )

    def target(self, name: nodes.Name, *, is_fallback: bool = False) -> Header | None:
        caller = self.caller
        symbol = caller.find_callable(name)
        if symbol is None:
            return None
        target = self.headers[symbol.ref]
        is_first = target.ref not in caller.runs
        if caller.kind == "function" and target.kind != "function":
            self._report.add(
                Code.IMPURE,
                name.span,
                f"A function calls only functions, and `{name.text}` is {symbol.noun}",
                symbol.remark,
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

    def passed(
        self, local: e.Local, parameter: e.Local, span: Span
    ) -> e.Argument | None:
        """A local that goes to the parameter of its name, if it fits."""
        value = e.LocalValue(local.type, span, local)
        converted = self.values.conversions.convert(value, parameter.type)
        local.is_read |= converted is not None
        return e.Argument(parameter.name, converted, span) if converted else None

    def _call(
        self, span: Span, target: Header | None, arguments: tuple[e.Argument, ...]
    ) -> s.Call | None:
        if target is None:
            return None
        lent = tuple(self._lent(target, span))
        return s.Call(span, target.ref, target.kind, arguments, None, lent)

    def _withs(
        self, clauses: Clauses, target: Header | None, span: Span
    ) -> tuple[e.Argument, ...]:
        shape = target.shape if target else None
        return check_arguments(self.values, clauses.all(nodes.With), shape, span)

    def _listed(
        self, node: nodes.ShortCall, target: Header | None
    ) -> tuple[e.Argument, ...]:
        shape = replace(target.shape, notation="short") if target else None
        given, is_sound = named(self.values, node.arguments, shape)
        whole_at = node.target.span if is_sound else None
        return check_arguments(self.values, given, shape, whole_at)

    def _result(self, target: Header | None, span: Span, word: str) -> Type:
        if target and target.gives is None:
            self._report.add(
                Code.NO_RESULT,
                span,
                f"`{word}` needs a result, and `{target.ref.name}` gives none",
                Remark(target.node.name.span, "has no `gives`"),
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
                Remark(most.span, "the most items there can be"),
            )
        return width.value.value, most.value.value

    def _lent(self, agent: Header, span: Span) -> Iterator[e.Argument]:
        """The locals that automatic selection may give a bare agent's capability."""
        if agent.kind != "agent" or agent.gives or len(agent.uses) != 1:
            return
        (capability,) = agent.uses
        for parameter in self.headers[capability].parameters:
            local = self._scope.locals.get(parameter.name)
            if local and not local.is_parameter:
                yield from filter(None, [self.passed(local, parameter, span)])
