"""Gives each expression its type.

`infer` finds the type that an expression has by itself; its `context` only says what a
literal List or Map inside holds. `expect` also makes the result fit a place, or reports
why not.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, assert_never

from tbc.check import built_ins, containers, operators, records, unions
from tbc.check import expressions as e
from tbc.check.conversions import (
    MAX_DECIMAL_DIGITS,
    OPEN_IT,
    has_text_form,
    is_mixed,
    is_unknown,
)
from tbc.check.phrases import listing, told_apart
from tbc.check.report import remark, wrap
from tbc.check.scope import Scope
from tbc.check.types import (
    BOOLEAN,
    DECIMAL,
    FLOAT,
    INT,
    TEXT,
    UNKNOWN,
    Container,
    EnumType,
    ListOf,
    MapOf,
    OptionalOf,
    Type,
    Unknown,
)
from tbc.diagnostics import Edit, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes
from tbc.syntax.limits import MAX_NESTING

if TYPE_CHECKING:
    from tbc.check.calls import Calls


class Values:
    """Without `calls` it is for literals, which call nothing and read no run."""

    def __init__(self, scope: Scope, calls: Calls | None = None) -> None:
        self.scope = scope
        self.report = scope.report
        self.conversions = scope.definitions.conversions
        self._calls = calls

    @property
    def calls(self) -> Calls:
        assert self._calls
        return self._calls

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
        if converted := self.conversions.convert(value, wanted):
            return converted
        if isinstance(value, e.Literal) and value.digits and wanted is DECIMAL:
            message = f"A Decimal has at most {MAX_DECIMAL_DIGITS} digits"
            self.report.add(Code.OUT_OF_RANGE, value.span, message)
        elif not is_unknown(value.type) and not is_unknown(wanted):
            found, expected = told_apart(value.type, wanted)
            self.report.add(
                Code.MISMATCH,
                value.span,
                f"Expected {expected}, but this is {found}",
                remark(cause, "expected because of this"),
                hint=self.conversions.hint(value.type, wanted),
                edits=self._wrapped(value, wanted),
            )
        return e.Invalid(UNKNOWN, value.span)

    def _wrapped(self, value: e.Expression, wanted: Type) -> list[Edit]:
        """Edits that put `some` or `text` round `value`, where that cannot go wrong."""
        if isinstance(value, e.LocalValue) and value.local.is_implicit:
            return []  # It is a call that must stay a whole value.
        if isinstance(wanted, OptionalOf) and self.conversions.fits(
            value.type, wanted.item
        ):
            return wrap(value.span, "some")
        return (
            wrap(value.span, "text")
            if wanted is TEXT and has_text_form(value.type)
            else []
        )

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
                return e.Literal(FLOAT, span, float(node.digits), node.digits)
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
                return containers.list_literal(self, node, context)
            case nodes.MapLiteral():
                return containers.map_literal(self, node, context)
            case nodes.Comprehension() | nodes.MapComprehension():
                return containers.comprehension(self, node, context)
            case nodes.Index():
                return containers.index(self, node)
            case nodes.Conditional():
                condition = self.expect(node.condition, BOOLEAN)
                sides, type = self.alike((node.then, node.otherwise), context)
                return e.Conditional(type, span, condition, *sides)
            case nodes.IsMember():
                return unions.is_member(self, node)
            case nodes.ShortCall():
                return self.calls.in_expression(node)
            case _:
                assert_never(node)
        return e.Invalid(UNKNOWN, span)

    def items_of(self, node: nodes.Expression) -> tuple[e.Expression, Type]:
        """A list to go through, and the type of its items."""
        source = self.infer(node)
        if isinstance(source.type, ListOf):
            return source, source.type.item
        is_map = isinstance(source.type, MapOf)
        hint = "Go through its `keys(…)` or its `values(…)`." if is_map else None
        return self.refuse(source, "a List", hint), UNKNOWN

    def opened(self, node: nodes.Expression) -> tuple[e.Expression, Type]:
        """An Optional, and the type of what it holds."""
        optional = self.infer(node)
        if isinstance(optional.type, OptionalOf):
            return optional, optional.type.item
        return self.refuse(optional, "an Optional"), UNKNOWN

    def side_by_side(
        self, siblings: Sequence[nodes.Expression], context: Type | None
    ) -> list[e.Expression]:
        """Infer expressions that share a type, so that an `[]` learns from the rest."""
        sure = [None if _needs_context(n) else self.infer(n, context) for n in siblings]
        if not is_mixed(context):
            context = next((value.type for value in sure if value), context)
        values = []
        for node, value in zip(siblings, sure, strict=True):
            values.append(value or self.infer(node, context))
            context = context or values[0].type
        return values

    def alike(
        self, siblings: Sequence[nodes.Expression], context: Type | None
    ) -> tuple[tuple[e.Expression, ...], Type]:
        """Expressions that share a type, each converted to it, and that type."""
        return self.unite(self.side_by_side(siblings, context), context)

    def unite(
        self, values: Sequence[e.Expression], context: Type | None
    ) -> tuple[tuple[e.Expression, ...], Type]:
        """`values`, all converted to the widest of their types, and that type."""
        convert, convert_all = self.conversions.convert, self.conversions.convert_all
        if context and is_mixed(context) and (mixed := convert_all(values, context)):
            return mixed, context
        widest = values[0]
        for value in values:
            if value.type != widest.type and convert(widest, value.type):
                widest = value
        type, errors = widest.type, self.report.errors
        values = tuple(self.convert(value, type, widest.span) for value in values)
        is_sound = self.report.errors == errors
        is_sound &= not any(is_unknown(value.type) for value in values)
        return values, type if is_sound else UNKNOWN

    def nest(self, outer: type[Container], item: Type, span: Span) -> Type:
        """`outer` of `item`, held to the limit that a written type has."""
        depth, inner = 1, item
        while isinstance(inner, Container):
            depth, inner = depth + 1, inner.item
        if depth <= MAX_NESTING:
            return UNKNOWN if isinstance(inner, Unknown) else outer(item)
        message = f"Lists, Maps and Optionals nest more than {MAX_NESTING} deep here"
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


def _needs_context(node: nodes.Expression) -> bool:
    """Whether `node` has no type by itself, being made only of `[]` and `{}`."""
    match node:
        case nodes.ListLiteral():
            return all(map(_needs_context, node.items))
        case nodes.MapLiteral():
            return all(_needs_context(pair.value) for pair in node.pairs)
        case nodes.BuiltinCall() if node.function.text in built_ins.PASS_CONTEXT:
            return all(map(_needs_context, node.arguments))
        case nodes.Comprehension():
            return _needs_context(node.element)
    return False
