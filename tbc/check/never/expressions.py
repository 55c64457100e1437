"""Adds expressions and calls to the graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Final, assert_never

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import types as t
from tbc.check.never.graph import HOST, SOURCE, Call, Creation, Graph, Node, Step
from tbc.check.never.paths import (
    PUT_ITEM,
    TAKE_ITEM,
    Keep,
    Key,
    Load,
    Move,
    Narrow,
    Read,
    Store,
    keys_of,
    nested_types,
)
from tbc.check.walk import operands
from tbc.diagnostics import Span

AS_BUSINESS: Final = Store((Key("business"),))
_COMPUTES: Final = (
    *(e.Literal, e.Interpolation, e.Unary, e.Binary, e.BuiltIn, e.Widen, e.IsMember),
    *(e.RunLabel, e.Initiator, e.Now),
)


def _is_fixed(operand: e.Expression) -> bool:
    """With such a divisor, say, the other operand has no part in a failure."""
    inner = operand.value if isinstance(operand, e.Widen) else operand
    return isinstance(inner, e.Literal | e.ConstantValue)


class Expressions:
    """Those of one declaration. What fails goes to `failure`, which its owner moves."""

    def __init__(self, graph: Graph, owner: t.Ref) -> None:
        self.graph = graph
        self.owner = owner
        self.locals: dict[e.Local, Node] = {}
        self.failure = Node(owner)
        self.constant = graph.decided(owner, SOURCE)

    def node(self) -> Node:
        return Node(self.owner)

    def part(self, of: Node, move: Move, step: Step | None = None) -> Node:
        if of is self.constant:
            return of
        of.feed(part := Node(self.owner), move, step)
        return part

    def computed(self, values: Iterable[Node]) -> Node:
        """A value that depends on all of these. A constant among them decides none."""
        varying = [each for each in values if each is not self.constant]
        result = Node(self.owner) if varying else self.constant
        for each in varying:
            each.feed(result, Read.WHOLE)
        return result

    def chooses(self, chooser: Node, chosen: Node, span: Span, what: str) -> None:
        if chooser is not self.constant:
            chooser.feed(chosen, Read.WHOLE, Step(span, f"it decides {what}"))

    def creates(
        self, node: Node, of: t.Type, span: Span, how: str, with_parts: bool = True
    ) -> Node:
        inner = t.innermost(of)
        if isinstance(inner, t.Named) or inner in self.graph.scalars:
            step = Step(span, f"{how} `{of}`")
            self.graph.creations.append(Creation(node, of, step, with_parts))
        return node

    def fails_with(self, value: Node, step: Step) -> None:
        self.part(value, Read.WHOLE).feed(self.failure, AS_BUSINESS, step)

    def constrain(self, value: Node, field: p.Field, span: Span) -> None:
        """A broken constraint's message may quote the value, or a container's size."""
        self._name_keys(value, field.type, span)
        if field.is_constrained:
            of = field.type
            while isinstance(of, t.OptionalOf):
                of, value = of.item, self.part(value, TAKE_ITEM)
            if isinstance(of, t.Container):
                value = self.part(value, Read.OUTLINE)
            text = f"if it breaks a constraint of `{field.name}`, the failure says so"
            self.fails_with(value, Step(span, text))

    def _name_keys(self, value: Node, of: t.Type, span: Span) -> None:
        """A Decimal that is too long to store is reported under its Map's key."""
        program = self.graph.program
        types = nested_types(program, of)
        if t.DECIMAL not in types or not any(isinstance(x, t.MapOf) for x in types):
            return
        # One node for each type, so a union that holds itself comes back to its own.
        nodes = {each: self.node() for each in types}
        value.feed(nodes[of])
        for each, node in nodes.items():
            for member in program.members(each):
                node.feed(nodes[member], Narrow(member))
            if isinstance(each, t.Container):
                node.feed(nodes[each.item], TAKE_ITEM)
            if isinstance(each, t.MapOf) and t.DECIMAL in nested_types(program, each):
                text = "if a Decimal in it is too long, the failure names its key"
                self.fails_with(self.part(node, Read.OUTLINE), Step(span, text))

    def arguments(self, given: Iterable[e.Argument]) -> dict[str, tuple[Node, Span]]:
        return {each.name: (self.value(each.value), each.span) for each in given}

    def enter(self, target: t.Ref, arguments: Mapping[str, tuple[Node, Span]]) -> Call:
        call = Call(self.owner, self.graph.executable(target))
        interface = self.graph.interface(target)
        for name, (value, span) in arguments.items():
            step = Step(span, f"it is passed to `{target.name}` as `{name}`")
            call.give(name, value, interface, step)
        return call

    def leave(self, call: Call, span: Span) -> Node:
        """The call's result. Its failure is this declaration's."""
        callee, result = call.callee.ref, Node(self.owner)
        interface = self.graph.interface(callee)
        returned = Step(span, f"it comes back from `{callee.name}`")
        failed = Step(span, f"it comes back in a failure of `{callee.name}`")
        call.take(interface.result, result, step=returned)
        call.take(interface.failure, self.failure, step=failed)
        return result

    def value(self, node: e.Expression) -> Node:
        value, scalars = self._value(node), self.graph.scalars
        if (
            scalars
            and t.innermost(node.type) in scalars
            and isinstance(node, _COMPUTES)
        ):
            value.feed(value := self.node())
            self.creates(value, node.type, node.span, "this is of type")
        return value

    def _value(self, node: e.Expression) -> Node:
        match node:
            case e.LocalValue():
                return self.locals[node.local]
            case e.Literal() | e.Absent() | e.Invalid():
                return self.constant
            case e.FieldAccess():
                step = Step(node.span, f"`{node.field}` is read")
                return self.part(self.value(node.value), Load(node.field), step)
            case e.Binary():
                return self._binary(node)
            case e.Interpolation() | e.Unary():
                return self.computed([self.value(each) for each in operands(node)])
            case e.BuiltIn():
                return self._built_in(node)
            case e.FunctionCall():
                call = self.enter(node.target, self.arguments(node.arguments))
                return self.leave(call, node.span)
            case e.ConstantValue() | e.EnumMember():
                return self.written_out(node.type, node.span)
            case e.Widen():
                return self.value(node.value)
            case e.Include():
                self.value(node.value).feed(union := self.node())
                return self.creates(
                    union, node.type, node.span, "this is of type", False
                )
            case e.NewRecord() | e.Copy():
                return self._record(node)
            case e.ListLiteral():
                return self._collection(node.items, ())
            case e.MapLiteral():
                return self._collection(node.pairs, ())
            case e.Comprehension():
                return self._collection([node.element], node.loops)
            case e.MapComprehension():
                return self._collection([node.pair], node.loops)
            case e.Index():
                return self._choice(node.index, [node.value], "which item is taken")
            case e.Conditional():
                sides = [node.then, node.otherwise]
                return self._choice(node.condition, sides, "which value is taken")
            case e.IsMember():
                return self.part(self.value(node.value), Read.OUTLINE)
            case e.RunLabel() | e.Initiator() | e.Now():
                return self.graph.decided(self.owner, HOST)
            case e.PastCalls():
                step = Step(node.span, f"each {node.entry} is read")
                return self.part(self.graph.past_calls(node.entry), Read.SAME, step)
            case _:
                assert_never(node)

    def written_out(self, of: t.Type, span: Span) -> Node:
        """A constant, which has its own node only if its type can be a source."""
        inner = t.innermost(of)
        if not (
            isinstance(inner, t.EnumType | t.UnionType) or inner in self.graph.scalars
        ):
            return self.constant
        self.constant.feed(node := self.node())
        return self.creates(node, of, span, "this is of type")

    def _binary(self, node: e.Binary) -> Node:
        left, right = self.value(node.left), self.value(node.right)
        if isinstance(node.right.type, t.MapOf) and node.operator in ("in", "not in"):
            right = self.part(right, Read.OUTLINE)
        result = self.computed([left, right])
        divides = node.operator in ("/", "//", "%")
        by = node.right if divides or node.left.type is t.DATE else node.left
        if (divides or node.type is t.DATE) and not _is_fixed(by):
            self._may_quote(result, node.operator, node.span)
        return result

    def _built_in(self, node: e.BuiltIn) -> Node:
        first, *others = values = [self.value(each) for each in node.arguments]
        match node.name:
            case "size" | "keys":
                return self.part(first, Read.OUTLINE)
            case "some":
                return self.part(first, PUT_ITEM)
            case "values":
                return first
            case "concat":
                return self._either(values)
            case "or_else":
                return self._either([self.part(first, TAKE_ITEM), *others])
            case "int" | "float" | "decimal" | "date" | "timestamp":
                result, given = self.computed(values), node.arguments[0].type
                is_exact = node.name in ("int", "decimal")
                if given is t.TEXT or (is_exact and given is not t.INT):
                    self._may_quote(result, node.name, node.span)
                return result
            case "round" | "split":
                result = self.computed(values)
                if not _is_fixed(node.arguments[1]):
                    self._may_quote(result, node.name, node.span)
                return result
            case "seconds" | "minutes" | "hours" | "days":
                return self.computed(values)
            case "abs" | "min" | "max" | "sum" | "sort" | "unique" | "any" | "all":
                return self.computed(values)
            case "text" | "join" | "lower" | "upper" | "trim":
                return self.computed(values)
            case "starts_with" | "ends_with":
                return self.computed(values)
            case _:
                assert_never(node.name)

    def _may_quote(self, value: Node, operation: str, span: Span) -> None:
        text = f"if `{operation}` fails, the failure may quote it"
        self.fails_with(value, Step(span, text))

    def _either(self, values: Iterable[Node]) -> Node:
        result = self.node()
        for each in values:
            each.feed(result)
        return result

    def _choice(self, by: e.Expression, among: list[e.Expression], what: str) -> Node:
        result = self._either([self.value(each) for each in among])
        self.chooses(self.value(by), result, by.span, what)
        return result

    def _record(self, node: e.NewRecord | e.Copy) -> Node:
        record, given = self.node(), self.arguments(node.fields)
        kept = []
        for key, field in keys_of(self.graph.program, node.type).items():
            if key.name in given:
                value, span = given[key.name]
                step = Step(span, f"it becomes `{node.type}.{key.name}`")
                value.feed(record, Store((key,)), step)
                self.constrain(value, field, span)
            elif isinstance(node, e.Copy):
                kept.append(key)
            else:
                self.written_out(field.type, field.span).feed(record, Store((key,)))
        if isinstance(node, e.Copy):
            self.value(node.value).feed(record, Keep(tuple(kept)))
        return self.creates(record, node.type, node.span, "this makes a new", False)

    def _collection(
        self, items: Iterable[e.Expression | e.Pair], loops: Iterable[e.Loop]
    ) -> Node:
        result, held = self.node(), "which items there are"
        for loop in loops:
            source = self.value(loop.source)
            self.locals[loop.local] = self.part(source, TAKE_ITEM)
            self.chooses(
                self.part(source, Read.OUTLINE), result, loop.source.span, held
            )
            if test := loop.condition:
                self.chooses(self.value(test), result, test.span, held)
        for item in items:
            if isinstance(item, e.Pair):
                self.chooses(self.value(item.key), result, item.key.span, "a key")
            value = self.value(item.value if isinstance(item, e.Pair) else item)
            value.feed(result, PUT_ITEM)
        return result if items else self.constant
