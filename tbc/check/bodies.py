"""The statements of a `do` body: their types, their names and where paths end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain, pairwise
from typing import TypeAlias, assert_never

from msgspec.structs import replace

from tbc.check import expressions as e
from tbc.check import humans, matches
from tbc.check import statements as s
from tbc.check.arguments import check_arguments
from tbc.check.calls import Calls
from tbc.check.clauses import Clauses
from tbc.check.conversions import is_unknown
from tbc.check.definitions import Shape, Slot
from tbc.check.headers import Header
from tbc.check.paths import ends, open_end
from tbc.check.report import opening, remark
from tbc.check.terms import check_statement
from tbc.check.types import APPROVAL, BOOLEAN, TEXT, UNKNOWN, Ref, Type
from tbc.diagnostics import Remark
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

_SHOW = Shape("show", {"message": Slot(TEXT)}, ("message",))
_HUMAN = ("with", "into", "on rejected", "on expired")

# What one written statement becomes. After an error, a part may be missing.
_Lowered: TypeAlias = Sequence[s.Statement | None]


class Body:
    def __init__(self, header: Header, headers: Mapping[Ref, Header]) -> None:
        self._header = header
        self._scope = header.scope
        self._report = header.report
        self.calls = Calls(header, headers)
        self._values = self.calls.values

    def check(self) -> tuple[s.Block, int]:
        """The body, and how many of its statements come from its opening `bind`s."""
        header = self._header
        clause = header.clauses.required(nodes.Do, "")
        if clause is None:
            return (), 0
        lowered = self._lowered(clause.body)
        if header.gives_span and not any(map(ends, clause.body)):
            last = open_end(clause.body)
            ending = "`fail`" if header.kind == "function" else "`fail` or `stop`"
            self._report.add(
                Code.MISSING_GIVE,
                header.gives_span,
                f"The {header.title} can end without giving a value",
                Remark(last.span, "a path goes on past this"),
                hint=f"End every path in `give` with a value, or in {ending}.",
            )
        count = 0
        for node, parts in zip(clause.body, lowered, strict=True):
            acts = any(isinstance(x, s.Call) and x.kind != "function" for x in parts)
            if acts or not isinstance(node, nodes.Bind):
                break
            count += len(parts)
        return tuple(chain(*lowered)), count

    def _block(self, body: nodes.Block) -> s.Block:
        return tuple(chain(*self._lowered(body)))

    def _lowered(self, body: nodes.Block) -> list[list[s.Statement]]:
        mark = self._scope.enter()
        lowered = [[*filter(None, self._statement(node))] for node in body]
        self._scope.leave(mark)
        for before, after in pairwise(body):
            if ends(before):
                self._report.add(
                    Code.UNREACHABLE,
                    after.span,
                    "This can never be reached",
                    Remark(before.span, "every path ends here"),
                )
                break
        return lowered

    def _statement(self, node: nodes.Statement) -> _Lowered:
        calls, values = self.calls, self._values
        match node:
            case nodes.Call():
                return [calls.long_call(node)]
            case nodes.CallStatement():
                return [
                    calls.undone(calls.short_call(node.call, node.span), node.clauses)
                ]
            case nodes.Give():
                return self._give(node)
            case nodes.Bind():
                return self._bind(node)
            case nodes.Fail():
                return [s.Fail(node.span, values.expect(node.message, TEXT))]
            case nodes.Check():
                return [check_statement(values, node)]
            case nodes.If():
                branches = tuple(map(self._branch, node.branches))
                return [s.If(node.span, branches, self._block(node.otherwise or ()))]
            case nodes.Match():
                return [matches.match(values, node, self._block)]
            case nodes.For():
                source, item = values.items_of(node.source)
                local, body = self._block_with(node.variable, item, node.body)
                return [s.For(node.span, local, source, body)]
            case nodes.While():
                return [self._while(node)]
            case nodes.Stop():
                self._effect(node, "stop")
                return [s.Stop(node.span)]
            case nodes.Parallel():
                self._effect(node, "parallel")
                return [calls.parallel(node)]
            case nodes.Show():
                clauses = self._step(node, "show", ("with",))
                given = clauses.all(nodes.With)
                shown = check_arguments(values, given, _SHOW, clauses.span)
                return [s.Show(node.span, each.value) for each in shown[:1]]
            case nodes.Ask():
                return [self._ask(node)]
            case nodes.Human():
                return [self._human(node)]
            case _:
                assert_never(node)

    def _block_with(
        self, name: nodes.Name, type: Type, body: nodes.Block
    ) -> tuple[e.Local, s.Block]:
        mark = self._scope.enter()
        local, block = self._scope.bind(name, type), self._block(body)
        self._scope.leave(mark)
        return local, block

    def _bind(self, node: nodes.Bind) -> _Lowered:
        scope, values = self._scope, self._values
        wanted, cause = (
            (scope.type(node.type), node.type.span) if node.type else (None, None)
        )
        if not isinstance(node.value, nodes.ShortCall):
            self._refuse_undo(node)
            value = (
                values.expect(node.value, wanted, cause)
                if wanted
                else values.infer(node.value)
            )
            return [
                s.Bind(node.span, scope.bind(node.name, wanted or value.type), value)
            ]
        call, result = self._called(node, node.value, "bind")
        if wanted in (None, result.type):
            local = scope.bind(node.name, result.type)
            return [self.calls.undone(call and replace(call, into=local), node.clauses)]
        # The `undo` is owed before the result is converted, so it reads it as it came.
        if node.clauses:
            with scope.seeing({node.name.text: result.local}):
                call = self.calls.undone(call, node.clauses)
        assert wanted
        value = values.convert(result, wanted, cause)
        return [call, s.Bind(node.span, scope.bind(node.name, wanted), value)]

    def _give(self, node: nodes.Give) -> _Lowered:
        header, values, call = self._header, self._values, None
        if isinstance(node.value, nodes.ShortCall):
            call, result = self._called(node, node.value, "give")
            call = self.calls.undone(call, node.clauses)
        else:
            self._refuse_undo(node)
        if node.value is None:
            if header.gives_span:
                self._report.add(
                    Code.MISSING_GIVE,
                    node.span,
                    "This `give` needs a value",
                    remark(header.gives_span, "promised here"),
                )
            return [s.Give(node.span, None)]
        is_call, wanted = isinstance(node.value, nodes.ShortCall), header.gives
        if wanted and is_call:
            return [
                call,
                s.Give(node.span, values.convert(result, wanted, header.gives_span)),
            ]
        if wanted:
            return [
                s.Give(node.span, values.expect(node.value, wanted, header.gives_span))
            ]
        value = result if is_call else values.infer(node.value)
        if not is_unknown(value.type):
            self._report.add(
                Code.DROPPED_VALUE,
                value.span,
                f"This value is dropped, as the {header.title} has no `gives`",
                hint=f"To return it, add `gives {value.type}`.",
            )
        return [call, s.Give(node.span, value, dropped=True)]

    def _called(
        self, statement: nodes.Bind | nodes.Give, node: nodes.ShortCall, word: str
    ) -> tuple[s.Call | None, e.LocalValue]:
        """A call that is the whole value of a statement, and its unnamed result."""
        call = self.calls.short_call(node, statement.span)
        type = self.calls.result_of(call, node.span, word)
        local = e.Local("result", type, node.span, is_read=True, is_implicit=True)
        return call and replace(call, into=local), e.LocalValue(type, node.span, local)

    def _refuse_undo(self, node: nodes.Bind | nodes.Give) -> None:
        if node.clauses:
            span, message = (
                opening(node.clauses[0], "undo"),
                "`undo` stands under a call",
            )
            self._report.add(Code.UNDO, span, message)

    def _branch(self, node: nodes.Branch) -> s.Branch:
        if node.binding is None:
            condition = self._values.expect(node.condition, BOOLEAN)
            return s.Branch(node.span, condition, None, self._block(node.body))
        optional, held = self._values.opened(node.condition)
        local, body = self._block_with(node.binding, held, node.body)
        return s.Branch(node.span, optional, local, body)

    def _while(self, node: nodes.While) -> s.While:
        condition = self._values.expect(node.condition, BOOLEAN)
        if isinstance(condition, e.Literal):
            self._report.add(
                Code.LITERAL_WHILE,
                condition.span,
                "The condition of a `while` cannot be a literal",
                hint="To repeat until something changes, let a skill call itself.",
            )
        return s.While(node.span, condition, self._block(node.body))

    def _ask(self, node: nodes.Ask) -> s.Ask | None:
        clauses = self._step(node, "ask", ("with", "gives", "into"))
        lines = humans.Lines(self._values, clauses, humans.ASK)
        prompt, role, person = map(lines.text, ("prompt", "role", "person"))
        gives = clauses.optional(nodes.Gives)
        answer = self._into(
            clauses, "answer", self._scope.type(gives.type) if gives else TEXT
        )
        return (
            s.Ask(node.span, prompt, answer, role, person)
            if prompt and answer
            else None
        )

    def _human(self, node: nodes.Human) -> s.Human | None:
        clauses = self._step(node, f"human.{node.kind}", _HUMAN)
        if node.when:
            message = "`when` is for a gate among a declaration's clauses"
            hint = "In a body, put the step under an `if`."
            self._report.add(Code.MISPLACED_CLAUSE, node.when.span, message, hint=hint)
        shape = replace(humans.GATE, owner=f"human.{node.kind}", required=("context",))
        lines = humans.Lines(self._values, clauses, shape)
        context = lines.context() or e.Invalid(UNKNOWN, node.span)
        gate = lines.gate(node.span)
        into = self._into(clauses, "approval", APPROVAL)
        rejected = self._outcome(clauses, "on rejected")
        expired = self._outcome(clauses, "on expired")
        if into is None:
            return None
        return s.Human(node.span, node.kind, context, gate, into, rejected, expired)

    def _outcome(self, clauses: Clauses, words: str) -> s.Block | None:
        clause = clauses.optional(nodes.OnOutcome, words)
        if clause is None:
            return None
        if not any(map(ends, clause.body)):
            self._report.add(
                Code.OPEN_OUTCOME,
                opening(clause, words),
                f"`{words}` must end in `give`, `fail` or `stop`",
                Remark(open_end(clause.body).span, "a path goes on past this"),
                hint="Otherwise the run would go on as if it had been approved.",
            )
        return self._block(clause.body)

    def _effect(self, node: nodes.Statement, word: str) -> None:
        if self._header.kind == "function":
            self._report.add(
                Code.IMPURE,
                opening(node, word),
                f"A function only computes, so it cannot hold `{word}`",
                hint=f"Make `{self._header.ref.name}` a skill or a strategy.",
            )

    def _step(self, node: nodes.Step, word: str, allowed: tuple[str, ...]) -> Clauses:
        self._effect(node, word)
        span = opening(node, word)
        return Clauses(self._report, f"`{word}`", span, node.clauses, allowed)

    def _into(self, clauses: Clauses, example: str, type: Type) -> e.Local | None:
        into = clauses.required(nodes.Into, example)
        return self._scope.bind(into.name, type) if into else None
