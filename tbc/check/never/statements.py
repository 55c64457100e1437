"""Adds statements and terms to the graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Final, assert_never

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check import types as t
from tbc.check.never.expressions import Expressions
from tbc.check.never.gives import DecidingConditions
from tbc.check.never.graph import INPUTS, LENT, PERSON, SEEN, Call, Graph, Node, Step
from tbc.check.never.paths import (
    PUT_ITEM,
    TAKE_ITEM,
    Key,
    Narrow,
    Read,
    Store,
    keys_of,
)
from tbc.check.report import opening
from tbc.diagnostics import Span

_AS_COMMENT: Final = Store((Key("comment", t.APPROVAL.ref),))
_AS_WHO: Final = [
    Store((Key(name, t.APPROVAL.ref),)) for name in ("subject_ref", "attested_roles")
]
_AS_AUTHORITY: Final = Store((Key("authority"),))


def has_no_signature(callee: p.Executable) -> bool:
    return isinstance(callee, p.Agent) and callee.gives is None


class Statements(Expressions):
    """`seen` is what the user has been shown up to the statement being added."""

    def __init__(self, graph: Graph, own: p.Executable) -> None:
        super().__init__(graph, own.ref)
        self.own = own
        self.interface = graph.interface(own.ref)
        self.failure = self.interface.failure
        self.seen = self.interface.arguments[SEEN]
        for local, field in zip(own.parameters, own.takes, strict=True):
            self.locals[local] = parameter = self.interface.parameters[local.name]
            self.constrain(parameter, field, local.span)

    @cached_property
    def inputs(self) -> Node:
        """What an agent with no signature gets when it is called from here."""
        if has_no_signature(self.own):
            return self.interface.arguments[INPUTS]
        return self._by_name(self.interface.parameters)

    @cached_property
    def _deciding(self) -> DecidingConditions:
        own = self.own
        assert not isinstance(own, p.Tool | p.Agent)
        recoveries = own.on_failure if isinstance(own, p.Skill) else ()
        is_caught = any(x.family == "business" and x.fallback for x in recoveries)
        return DecidingConditions(own.body if own.gives else (), has_fallback=is_caught)

    def enter(self, target: t.Ref, arguments: Mapping[str, tuple[Node, Span]]) -> Call:
        call = super().enter(target, arguments)
        if not isinstance(call.callee, p.Function | p.Tool):
            interface = self.graph.interface(target)
            call.give(SEEN, self.seen, interface, None)
            call.take(interface.seen, self._seen_later())
        return call

    def run(
        self, target: t.Ref, arguments: Mapping[str, tuple[Node, Span]], span: Span
    ) -> Call:
        call = self.enter(target, arguments)
        if has_no_signature(call.callee):
            text = f"`{target.name}` takes nothing, so it gets its caller's parameters"
            call.give(
                INPUTS, self.inputs, self.graph.interface(target), Step(span, text)
            )
        return call

    def block(self, block: Iterable[s.Statement]) -> None:
        for statement in block:
            self._statement(statement)

    def _statement(self, node: s.Statement) -> None:
        match node:
            case s.Call():
                self._call(node)
            case s.Bind():
                step = Step(node.span, f"it goes into `{node.local.name}`")
                value = self.value(node.value)
                self.locals[node.local] = self.part(value, Read.SAME, step)
            case s.Give():
                value = self.value(node.value) if node.value else self.constant
                if not node.dropped:
                    step = Step(node.span, f"`{self.owner.name}` gives it")
                    value.feed(self.interface.result, step=step)
            case s.Stop():
                pass
            case s.Fail():
                self._fail(node.message)
            case s.Check():
                self._open(self.value(node.condition), node.present)
                self._fail(node.message)
            case s.If():
                for branch in node.branches:
                    self._open(self._test(branch.condition), branch.present)
                    self.block(branch.body)
                self.block(node.otherwise)
            case s.Match() | s.MatchUnion():
                subject = self._test(node.subject)
                for case in node.cases:
                    if isinstance(case, s.UnionCase) and case.local:
                        self.locals[case.local] = self.part(
                            subject, Narrow(case.member)
                        )
                    self.block(case.body)
                self.block(node.otherwise)
            case s.For():
                self._open(self._test(node.source), node.local)
                self._repeat(node.body)
            case s.While():
                self._test(node.condition)
                self._repeat(node.body)
            case s.Parallel():
                self._parallel(node)
            case s.Show():
                step = Step(node.message.span, "the user is shown it")
                self.value(node.message).feed(self._seen_later(), Read.WHOLE, step)
            case s.Ask():
                step = Step(opening(node, "ask"), "the person's answer may repeat it")
                whom = self._whom(node.role, node.person)
                asked, answer = self._person(step.span, node.prompt, whom)
                self.seen.feed(asked)
                self.locals[node.into] = answer = self.part(answer, Read.SAME, step)
                self.creates(answer, node.into.type, step.span, "a person answers with")
            case s.Human():
                span = opening(node, f"human.{node.kind}")
                whom = self._whom(node.gate.role, node.gate.person)
                asked, said = self._person(span, node.context, whom)
                self._keep_apart(node.gate, whom, asked, span)
                self._approval(node.into, said, whom, span)
                self.block((*(node.on_rejected or ()), *(node.on_expired or ())))
            case _:
                assert_never(node)

    def _repeat(self, body: s.Block) -> None:
        start = self._seen_later()
        self.block(body)
        self.seen.feed(start)

    def _seen_later(self) -> Node:
        self.seen.feed(later := self.node())
        later.feed(self.interface.seen)
        self.seen = later
        return later

    def _test(self, condition: e.Expression) -> Node:
        value = self.value(condition)
        if condition in self._deciding:
            outline, result = self.part(value, Read.OUTLINE), self.interface.result
            self.chooses(outline, result, condition.span, "which `give` is reached")
        return value

    def _open(self, container: Node, item: e.Local | None) -> None:
        if item:
            self.locals[item] = self.part(container, TAKE_ITEM)

    def _fail(self, message: e.Expression) -> None:
        fix = f"Leave it out of the message on line {message.span.line}."
        step = Step(message.span, "it goes into a failure's message", fix)
        self.fails_with(self.value(message), step)

    def _by_name(self, values: Mapping[str, Node]) -> Node:
        together = self.node()
        for name, value in values.items():
            value.feed(together, Store((Key(name),)))
        return together

    def _call(self, node: s.Call) -> None:
        call = self.run(node.target, self.arguments(node.arguments), node.span)
        if node.lent:
            lent = self._by_name({a.name: self.value(a.value) for a in node.lent})
            text = f"with no model, `{node.target.name}` takes its caller's locals"
            interface = self.graph.interface(node.target)
            call.give(LENT, lent, interface, Step(node.span, text))
        result = self.leave(call, node.span)
        if node.into:
            self.locals[node.into] = result
        if node.undo:  # Nothing reads its result, or catches its failure.
            self.enter(node.undo.target, self.arguments(node.undo.arguments))

    def _parallel(self, node: s.Parallel) -> None:
        source, start = self.value(node.source), self._seen_later()
        self._open(source, node.local)
        call = self.enter(node.target, self.arguments(node.arguments))
        self.seen.feed(start)
        self.locals[node.into] = self.part(self.leave(call, node.span), PUT_ITEM)
        size, span = self.part(source, Read.OUTLINE), node.source.span
        self.chooses(size, self.locals[node.into], span, "how many results there are")
        self.fails_with(
            size, Step(span, "with too many items, the failure counts them")
        )

    def _whom(self, *names: e.Expression | None) -> Node:
        whom = self.node()
        for each in filter(None, names):
            step = Step(each.span, "it says who may respond")
            self.value(each).feed(whom, Read.WHOLE, step)
        return whom

    def _person(
        self, span: Span, shown: e.Expression | None, whom: Node
    ) -> tuple[Node, Node]:
        """What a person is shown, and what they then write."""
        asked, said = self.node(), self.graph.decided(self.owner, PERSON)
        whom.feed(asked)
        if shown:
            step = Step(shown.span, "a person is shown it")
            self.value(shown).feed(asked, Read.WHOLE, step)
        asked.feed(said)
        refused = Step(span, "if responses are refused, the failure may quote it")
        said.feed(self.failure, _AS_AUTHORITY, refused)
        return asked, said

    def _keep_apart(self, gate: s.Gate, whom: Node, asked: Node, span: Span) -> None:
        approvers = self.graph.approvers(self.owner)
        whom.feed(approvers, step=Step(span, "the run keeps who approved"))
        if "previous" in gate.excluded:
            approvers.feed(asked, step=Step(span, "the request names who is ruled out"))

    def _approval(self, local: e.Local, said: Node, whom: Node, span: Span) -> None:
        step = Step(span, "the person's comment may repeat it")
        self.locals[local] = approval = self.graph.decided(self.owner, PERSON)
        said.feed(approval, _AS_COMMENT, step)
        for field in _AS_WHO:
            whom.feed(approval, field, Step(span, "the `Approval` says who decided"))
        self.creates(approval, t.APPROVAL, span, "this gives an")

    def terms(
        self,
        terms: p.Terms,
        callee: p.Executable,
        arguments: Mapping[str, Node],
        refusal: Node,
        remarks: Node,
    ) -> list[Node]:
        """Checks and gates. It gives what each approver who may edit is shown."""
        outer, failure = self.locals, self.failure
        self.locals = outer | {each: arguments[each.name] for each in callee.parameters}
        self.failure = refusal
        self.block(terms.checks)
        refusal.feed(failure)
        self.failure = failure
        editors = []
        for term in terms.gates:
            asked = self._gate(term, callee, arguments, remarks)
            if term.editable:
                step = Step(
                    term.span, "an approver whose edit fails a check is told it"
                )
                refusal.feed(asked, Read.WHOLE, step)
                editors.append(asked)
        self.locals = outer
        return editors

    def _gate(
        self,
        term: p.GateTerm,
        callee: p.Executable,
        arguments: Mapping[str, Node],
        remarks: Node,
    ) -> Node:
        span = term.span
        if term.when:
            self.value(term.when)
        whom = self._whom(term.gate.role, term.gate.person)
        asked, said = self._person(span, term.context, whom)
        self._keep_apart(term.gate, whom, asked, span)
        if term.context:
            self._name_keys(self.value(term.context), term.context.type, span)
        for argument in arguments.values():
            argument.feed(asked, Read.WHOLE, Step(span, "the approver is shown it"))
        types = {each.name: each.type for each in callee.parameters}
        for name, *fields in term.editable:
            edited = Step(span, f"the approver may write it into `{name}`")
            of, path = types[name], list[Key]()
            for field in fields:  # Such a path goes only through records.
                keys = keys_of(self.graph.program, of)
                path += (key for key in keys if key.name == field)
                of = keys[path[-1]].type
            edit = self.part(said, Read.SAME)
            self.creates(edit, of, span, "the approver may write")
            edit.feed(arguments[name], Store(tuple(path)), edited)
        if term.editable or not term.on_rejected:
            what = "edit" if term.on_rejected else "comment"
            said.feed(remarks, step=Step(span, f"the approver's {what} may repeat it"))
        self._approval(term.approval, self.constant, self.constant, span)
        self.block(filter(None, [term.on_expired]))
        self._approval(term.approval, said, whom, span)
        self.block(filter(None, [term.on_rejected]))
        return asked
