"""The statements of a `do` body: their types, their names and where paths end."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice, pairwise
from typing import assert_never

from tbc.check import expressions as e
from tbc.check import statements as s
from tbc.check.arguments import check_arguments
from tbc.check.calls import Calls
from tbc.check.clauses import Clauses
from tbc.check.conversions import is_unknown
from tbc.check.flow import ends, open_end
from tbc.check.headers import Header
from tbc.check.humans import step_gate
from tbc.check.phrases import MOST_LISTED, listing
from tbc.check.report import label, opening
from tbc.check.scope import Shape, Slot
from tbc.check.types import (
    APPROVAL,
    BOOLEAN,
    TEXT,
    UNKNOWN,
    EnumType,
    OptionalOf,
    Ref,
    Type,
)
from tbc.check.values import Values
from tbc.diagnostics import Label, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

_SHOW = Shape("show", {"message": Slot(TEXT)}, ("message",))
_ASK = Shape("ask", {"prompt": Slot(TEXT)}, ("prompt",))
_HUMAN = ("with", "into", "on rejected", "on expired")


class Body:
    def __init__(self, header: Header, headers: Mapping[Ref, Header]) -> None:
        self._header = header
        self._scope = header.scope
        self._report = header.report
        self._values = Values(header.scope)
        self.calls = Calls(header, headers, self._values)

    def check(self) -> s.Block:
        header = self._header
        clause = header.clauses.required(nodes.Do, "")
        if clause is None:
            return ()
        block = self._block(clause.body)
        if header.gives_span and not any(map(ends, clause.body)):
            last = open_end(clause.body)
            self._report.add(
                Code.MISSING_GIVE,
                header.gives_span,
                f"The {header.title} can end without giving a value",
                Label(last.span, "a path goes on past this"),
                hint=(
                    "End every path in `give` with a value"
                    + ("." if header.kind == "function" else ", or in `stop`.")
                ),
            )
        return block

    def _block(self, body: nodes.Block) -> s.Block:
        mark = self._scope.enter()
        block = tuple(filter(None, map(self._statement, body)))
        self._scope.leave(mark)
        for before, after in pairwise(body):
            if ends(before):
                self._report.add(
                    Code.UNREACHABLE,
                    after.span,
                    "This can never be reached",
                    Label(before.span, "every path ends here"),
                )
                break
        return block

    def _statement(self, node: nodes.Statement) -> s.Statement | None:
        scope, values = self._scope, self._values
        match node:
            case nodes.Call():
                return self.calls.call(node)
            case nodes.Give():
                return self._give(node)
            case nodes.Bind():
                type = scope.type(node.type)
                value = values.expect(node.value, type, node.type.span)
                return s.Bind(node.span, scope.bind(node.name, type), value)
            case nodes.If():
                branches = tuple(map(self._branch, node.branches))
                return s.If(node.span, branches, self._block(node.otherwise or ()))
            case nodes.Match():
                return self._match(node)
            case nodes.For():
                source, item = values.items_of(node.source)
                local, body = self._block_with(node.variable, item, node.body)
                return s.For(node.span, local, source, body)
            case nodes.While():
                return self._while(node)
            case nodes.Stop():
                self._effect(node, "stop")
                return s.Stop(node.span)
            case nodes.Parallel():
                self._effect(node, "parallel")
                return self.calls.parallel(node)
            case nodes.Show():
                message = self._only_argument(
                    self._step(node, "show", ("with",)), _SHOW
                )
                return s.Show(node.span, message)
            case nodes.Ask():
                clauses = self._step(node, "ask", ("with", "into"))
                prompt = self._only_argument(clauses, _ASK)
                answer = self._into(clauses, "answer", TEXT)
                return s.Ask(node.span, prompt, answer) if answer else None
            case nodes.Human():
                return self._human(node)
            case _:
                assert_never(node)

    def _block_with(
        self, name: nodes.Name, type: Type, body: nodes.Block
    ) -> tuple[e.Local, s.Block]:
        mark = self._scope.enter()
        local, block = self._scope.bind(name, type), self._block(body)
        self._scope.leave(mark)
        return local, block

    def _give(self, node: nodes.Give) -> s.Give:
        header = self._header
        if node.value is None:
            if header.gives_span:
                self._report.add(
                    Code.MISSING_GIVE,
                    node.span,
                    "This `give` needs a value",
                    label(header.gives_span, "promised here"),
                )
            return s.Give(node.span, None)
        if header.gives:
            value = self._values.expect(node.value, header.gives, header.gives_span)
            return s.Give(node.span, value)
        value = self._values.infer(node.value)
        if not is_unknown(value.type):
            self._report.add(
                Code.DROPPED_VALUE,
                value.span,
                f"This value is dropped, as the {header.title} has no `gives`",
                hint=f"To return it, add `gives {value.type}`.",
            )
        return s.Give(node.span, value, dropped=True)

    def _branch(self, node: nodes.Branch) -> s.Branch:
        if node.binding is None:
            condition = self._values.expect(node.condition, BOOLEAN)
            return s.Branch(node.span, condition, None, self._block(node.body))
        optional = self._values.infer(node.condition)
        if isinstance(optional.type, OptionalOf):
            held = optional.type.item
        else:
            held = self._values.refuse(optional, "an Optional").type
        local, body = self._block_with(node.binding, held, node.body)
        return s.Branch(node.span, optional, local, body)

    def _match(self, node: nodes.Match) -> s.Match:
        subject = self._values.infer(node.subject)
        if not isinstance(subject.type, EnumType):
            subject = self._values.refuse(subject, "an enum", "Test it with `if`.")
        seen: dict[str, Span] = {}
        cases, are_sound = [], True
        for case in node.cases:
            pattern = self._values.expect(case.pattern, subject.type, subject.span)
            member = case.pattern.member.text
            if isinstance(pattern, e.EnumMember):
                self._report.is_first(
                    seen, member, pattern.span, f"The case `{member}`"
                )
            else:
                are_sound = False
            cases.append(s.Case(case.span, member, self._block(case.body)))
        if are_sound and isinstance(subject.type, EnumType):
            members = self._scope.definitions.members[subject.type.ref]
            absent = (f"{subject.type}.{name}" for name in members if name not in seen)
            if missing := list(islice(absent, MOST_LISTED + 1)):
                self._report.add(
                    Code.MISSING_CASE,
                    opening(node, "match").to(subject.span),
                    f"This `match` leaves out {listing(missing)}",
                    hint=f"Add {listing(f'case {name}' for name in missing)}.",
                )
        return s.Match(node.span, subject, tuple(cases))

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

    def _human(self, node: nodes.Human) -> s.Human | None:
        clauses = self._step(node, f"human.{node.kind}", _HUMAN)
        gate, context = step_gate(self._values, node, clauses)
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
                f"`{words}` must end in `give` or `stop`",
                Label(open_end(clause.body).span, "a path goes on past this"),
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

    def _only_argument(self, clauses: Clauses, shape: Shape) -> e.Expression:
        given = clauses.all(nodes.With)
        arguments = check_arguments(self._values, given, shape, clauses.span)
        return arguments[0].value if arguments else e.Invalid(UNKNOWN, clauses.span)

    def _into(self, clauses: Clauses, example: str, type: Type) -> e.Local | None:
        into = clauses.required(nodes.Into, example)
        return self._scope.bind(into.name, type) if into else None
