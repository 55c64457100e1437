"""Gives each expression its type.

`infer` finds the type that an expression has by itself; its `context` only says what
an `[]` inside holds. `expect` also makes the result fit a place, or reports why not.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import assert_never

from tbc.check import built_ins, operators, records
from tbc.check import expressions as e
from tbc.check.conversions import (
    OPEN_IT,
    conversion_hint,
    fits,
    inside,
    is_unknown,
    widen,
)
from tbc.check.phrases import listing, told_apart
from tbc.check.report import label
from tbc.check.scope import Scope
from tbc.check.types import (
    BOOLEAN,
    FLOAT,
    INT,
    TEXT,
    UNKNOWN,
    EnumType,
    ListOf,
    OptionalOf,
    Type,
    Unknown,
)
from tbc.diagnostics import Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes
from tbc.syntax.limits import MAX_NESTING


class Values:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.report = scope.report

    def expect(
        self, node: nodes.Expression, wanted: Type, cause: Span | None = None
    ) -> e.Expression:
        """`node` as a `wanted`, which is asked for at `cause`."""
        if isinstance(node, nodes.ListLiteral) and isinstance(wanted, ListOf):
            items = tuple(self.expect(item, wanted.item, cause) for item in node.items)
            return e.ListLiteral(wanted, node.span, items)
        return self.convert(self.infer(node, wanted), wanted, cause)

    def convert(
        self, value: e.Expression, wanted: Type, cause: Span | None = None
    ) -> e.Expression:
        if value.type == wanted:
            return value
        if fits(value.type, wanted):
            return widen(value, wanted)
        if not is_unknown(value.type) and not is_unknown(wanted):
            found, expected = told_apart(value.type, wanted)
            self.report.add(
                Code.MISMATCH,
                value.span,
                f"Expected {expected}, but this is {found}",
                label(cause, "expected because of this"),
                hint=conversion_hint(value.type, wanted),
            )
        return e.Invalid(UNKNOWN, value.span)

    def refuse(
        self, value: e.Expression, expected: str, hint: str | None = None
    ) -> e.Invalid:
        """Report that `value` is not of the sort of type that `expected` describes."""
        if not is_unknown(value.type):
            is_optional = isinstance(value.type, OptionalOf)
            self.report.add(
                Code.MISMATCH,
                value.span,
                f"Expected {expected}, but this is {value.type}",
                hint=OPEN_IT if is_optional else hint,
            )
        return e.Invalid(UNKNOWN, value.span)

    def infer(
        self, node: nodes.Expression, context: Type | None = None
    ) -> e.Expression:
        span = node.span
        match node:
            case nodes.Variable():
                if local := self.scope.read(node.name):
                    return e.LocalValue(local.type, span, local)
            case nodes.TextLiteral():
                return e.Literal(TEXT, span, node.value)
            case nodes.IntLiteral():
                return e.Literal(INT, span, node.value)
            case nodes.FieldAccess():
                return records.field_access(self, node)
            case nodes.Binary():
                return operators.binary(self, node, context)
            case nodes.BuiltinCall():
                return built_ins.call(self, node, context)
            case nodes.FloatLiteral():
                return e.Literal(FLOAT, span, node.value)
            case nodes.BooleanLiteral():
                return e.Literal(BOOLEAN, span, node.value)
            case nodes.RecordLiteral():
                return records.new_record(self, node)
            case nodes.Copy():
                return records.copy(self, node)
            case nodes.EnumMember():
                return self._enum_member(node)
            case nodes.Constant():
                if symbol := self.scope.find(node.name, ("define",), "a value"):
                    constant = self.scope.definitions.constants[symbol.ref]
                    return e.ConstantValue(constant.type, span, symbol.ref)
            case nodes.Interpolation():
                parts = tuple(
                    part if isinstance(part, str) else self.expect(part, TEXT)
                    for part in node.parts
                )
                return e.Interpolation(TEXT, span, parts)
            case nodes.Unary():
                return operators.unary(self, node, context)
            case nodes.NoneLiteral():
                type = self.nest(OptionalOf, self.scope.type(node.type), span)
                return e.Absent(type, span)
            case nodes.ListLiteral():
                return self._list(node, context)
            case nodes.Comprehension():
                return self._comprehension(node, context)
            case _:
                assert_never(node)
        return e.Invalid(UNKNOWN, span)

    def items_of(self, node: nodes.Expression) -> tuple[e.Expression, Type]:
        """A list to go through, and the type of its items."""
        source = self.infer(node)
        if isinstance(source.type, ListOf):
            return source, source.type.item
        return self.refuse(source, "a List"), UNKNOWN

    def side_by_side(
        self, siblings: Sequence[nodes.Expression], context: Type | None
    ) -> list[e.Expression]:
        """Infer expressions that share a type, so that an `[]` learns from the rest."""
        sure = [None if _needs_context(n) else self.infer(n, context) for n in siblings]
        context = next((value.type for value in sure if value), context)
        values = []
        for node, value in zip(siblings, sure, strict=True):
            values.append(value or self.infer(node, context))
            context = context or values[0].type
        return values

    def alike(
        self, values: Sequence[e.Expression]
    ) -> tuple[tuple[e.Expression, ...], Type]:
        """`values`, all converted to the widest of their types, and that type."""
        widest = values[0]
        for value in values:
            if value.type != widest.type and fits(widest.type, value.type):
                widest = value
        type, errors = widest.type, self.report.errors
        values = tuple(self.convert(value, type, widest.span) for value in values)
        is_sound = self.report.errors == errors
        is_sound &= not any(is_unknown(value.type) for value in values)
        return values, type if is_sound else UNKNOWN

    def nest(self, outer: type[ListOf | OptionalOf], item: Type, span: Span) -> Type:
        """`outer` of `item`, held to the limit that a written type has."""
        depth, inner = 1, item
        while isinstance(inner, ListOf | OptionalOf):
            depth, inner = depth + 1, inner.item
        if depth <= MAX_NESTING:
            return UNKNOWN if isinstance(inner, Unknown) else outer(item)
        message = f"Lists and Optionals nest more than {MAX_NESTING} deep here"
        self.report.add(Code.TYPE_TOO_DEEP, span, message, hint="Use a record.")
        return UNKNOWN

    def _enum_member(self, node: nodes.EnumMember) -> e.Expression:
        symbol = self.scope.find(node.enum, ("enum",), "an enum")
        if symbol is None:
            return e.Invalid(UNKNOWN, node.span)
        type, name = EnumType(symbol.ref), node.member
        members = self.scope.definitions.members[symbol.ref]
        if name.text in members:
            self.report.refer(name.span, members[name.text], "member", type)
            return e.EnumMember(type, node.span, symbol.ref, name.text)
        self.report.misspelt(
            Code.UNKNOWN_MEMBER,
            name,
            f"`{type}` has no member `{name.text}`",
            self.report.closest(name.text, members),
            otherwise=f"It has {listing(members)}.",
        )
        return e.Invalid(type, node.span)

    def _list(self, node: nodes.ListLiteral, context: Type | None) -> e.Expression:
        item = inside(ListOf, context)
        if node.items:
            items, item = self.alike(self.side_by_side(node.items, item))
            return e.ListLiteral(self.nest(ListOf, item, node.span), node.span, items)
        if item:
            return e.ListLiteral(ListOf(item), node.span, ())
        if context:
            message = f"Expected {context}, but this is a List"
            is_optional = isinstance(context, OptionalOf)
            hint = "Write `some([])` or `none(…)`." if is_optional else None
            self.report.add(Code.MISMATCH, node.span, message, hint=hint)
        else:
            self.report.add(
                Code.UNTYPED_LIST,
                node.span,
                "Nothing here says what this is a list of",
                hint="Name it first, as in `bind empty as List of Text = []`.",
            )
        return e.Invalid(UNKNOWN, node.span)

    def _comprehension(
        self, node: nodes.Comprehension, context: Type | None
    ) -> e.Expression:
        source, item = self.items_of(node.source)
        mark = self.scope.enter()
        local = self.scope.bind(node.variable, item, may_shadow=True)
        condition = self.expect(node.condition, BOOLEAN) if node.condition else None
        element = self.infer(node.element, inside(ListOf, context))
        self.scope.leave(mark)
        type = self.nest(ListOf, element.type, node.span)
        loop = e.Loop(local, source, condition)
        return e.Comprehension(type, node.span, element, (loop,))


def _needs_context(node: nodes.Expression) -> bool:
    """Whether `node` has no type by itself, being made only of `[]`."""
    match node:
        case nodes.ListLiteral():
            return all(map(_needs_context, node.items))
        case nodes.BuiltinCall() if node.function.text in built_ins.PASS_CONTEXT:
            return all(map(_needs_context, node.arguments))
        case nodes.Comprehension():
            return _needs_context(node.element)
    return False
