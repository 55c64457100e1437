"""Resolved expressions to Python expressions."""

import datetime
from collections.abc import Iterable, Iterator
from functools import reduce

from tbc.check import expressions as e
from tbc.check.expressions import Expression
from tbc.check.types import (
    BOOLEAN,
    DATE,
    FLOAT,
    INT,
    TEXT,
    EnumType,
    ListOf,
    OptionalOf,
    RecordType,
    Ref,
)
from tbc.emit import literals
from tbc.emit import python as py
from tbc.emit.analysis import holds_list, is_inferable, item_of
from tbc.emit.frame import Frame
from tbc.emit.python import Code

_HELPERS = {"/": "tb.divide", "//": "tb.quotient", "%": "tb.remainder"}


class Expressions:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self._scope = frame.scope

    def stored(self, node: Expression) -> Code:
        """A value that is bound, passed or given, and so must be finite."""
        if _may_be_infinite(node):
            return self._scope.call("tb.finite", self.value(node))
        return self.value(node)

    def arguments(self, of: Ref, given: Iterable[e.Argument]) -> dict[str, Code]:
        names = self._scope.linker.inner_names(of)
        return {names[each.name]: self.stored(each.value) for each in given}

    def value(self, node: Expression) -> Code:
        scope = self._scope
        match node:
            case e.LocalValue():
                if node.local.is_parameter and holds_list(node.type):
                    self.frame.to_freeze.add(node.local)
                return py.name(self.frame.name_of(node.local))
            case e.Literal(value=datetime.date() as day):
                parts = map(py.constant, (day.year, day.month, day.day))
                return scope.call("datetime.date", *parts)
            case e.Literal(value=str() | int() | float() as scalar):
                return py.constant(scalar)
            case e.FieldAccess():
                field = scope.linker.inner_name(_record_of(node.value), node.field)
                return py.attribute(self.value(node.value), field)
            case e.Binary():
                return self._binary(node)
            case e.BuiltIn():
                return self._built_in(node)
            case e.ConstantValue():
                return scope.refer(node.ref)
            case e.EnumMember():
                return self.member(node.enum, node.member)
            case e.Interpolation():
                return self._interpolation(node)
            case e.Unary():
                return py.unary(node.operator, self.value(node.operand))
            case e.Widen() if node.type == FLOAT:
                return scope.call("tb.widen", self.value(node.value))
            case e.Widen():
                return scope.call("tb.widen_inside", self.value(node.value))
            case e.Absent():
                return py.constant(None)
            case e.NewRecord():
                record = scope.refer(_record_of(node))
                return py.call(record, keywords=self._fields(node))
            case e.Copy():
                original, changed = self.value(node.value), self._fields(node)
                return py.call(scope.ours("replace"), original, keywords=changed)
            case e.ListLiteral():
                return py.tuple_of(map(self.stored, node.items))
            case e.Comprehension():
                return scope.call("tuple", self._sequence(node))
        raise AssertionError(f"{node} was not resolved")

    def items(self, node: Expression) -> Code:
        """A list that is only read through: any sequence that mypy can type will do."""
        code = self._sequence(node)
        if is_inferable(node):
            return code
        item = self._scope.annotation(item_of(node.type))
        typed = py.subscript(self._scope.ours("list"), item)
        is_empty = isinstance(node, e.ListLiteral) and not node.items
        return py.call(typed) if is_empty else py.call(typed, code)

    def member(self, enum: Ref, member: str) -> Code:
        name = self._scope.linker.inner_name(enum, member)
        return py.attribute(self._scope.refer(enum), name)

    def _sequence(self, node: Expression) -> Code:
        match node:
            case e.LocalValue() if not holds_list(item_of(node.type)):
                return py.name(self.frame.name_of(node.local))
            case e.Comprehension():
                return self._comprehension(node)
            case e.BuiltIn(name="sort"):
                return self._scope.call("sorted", self.items(node.arguments[0]))
        return self.value(node)

    def _comprehension(self, node: e.Comprehension) -> Code:
        source, element = self.items(node.source), self.stored(node.element)
        condition = self.value(node.condition) if node.condition else None
        variable = self.frame.name_of(node.local)
        return py.comprehension(element, variable, source, condition)

    def _binary(self, node: e.Binary) -> Code:
        if node.operator == "++":
            return self._interpolation(node)
        left, right = self.value(node.left), self.value(node.right)
        if node.operator == "*" and node.type == INT:
            return self._scope.call("tb.multiply", left, right)
        if node.operator in _HELPERS:
            return self._scope.call(_HELPERS[node.operator], left, right)
        return py.binary(left, node.operator, right)

    def _fields(self, node: e.NewRecord | e.Copy) -> dict[str, Code]:
        # A record checks for itself that its Floats are finite.
        record, name = _record_of(node), self._scope.linker.inner_name
        return {name(record, each.name): self.value(each.value) for each in node.fields}

    def _built_in(self, node: e.BuiltIn) -> Code:
        call, first = self._scope.call, node.arguments[0]
        match node.name:
            case "text":
                return self._text(first)
            case "date":
                return call("tb.parse_date", self.value(first))
            case "some" if isinstance(first.type, OptionalOf):
                return call("tb.Some", self.value(first))
            case "some":
                return self.stored(first)
            case "concat":
                return py.spread(map(self.items, node.arguments))
            case "join":
                join = py.attribute(self.value(node.arguments[1]), "join")
                return py.call(join, self.items(first))
            case "sum" if node.type == INT:
                return call("sum", self.items(first))
            case "sum":
                return call("tb.total", self.items(first))
            case "sort":
                return call("tuple", self._sequence(node))
            case "size" if isinstance(first.type, ListOf):
                return call("len", self.items(first))
            case "size":
                return call("len", self.value(first))

    def _text(self, node: Expression) -> Code:
        value = self.value(node)
        if node.type == TEXT:
            return value
        if node.type == BOOLEAN:
            return py.choice(py.constant("true"), value, py.constant("false"))
        if node.type == DATE:
            return py.call(py.attribute(value, "isoformat"))
        if node.type == FLOAT:
            return self._scope.call("tb.float_text", value)
        return self._scope.call("str" if self._is_str(node) else "tb.int_text", value)

    def _is_str(self, node: Expression) -> bool:
        """Whether Python's `str` of the value is its `text`."""
        return node.type in (TEXT, DATE) or isinstance(node.type, EnumType)

    def _interpolation(self, node: e.Interpolation | e.Binary) -> Code:
        """One f-string, or a sum of several around a hole that Python 3.11 refuses."""
        pieces: list[Code] = []
        parts: list[str | literals.Hole] = []
        for part in _pieces_of(node):
            if isinstance(part, str):
                parts.append(part)
                continue
            inner = part
            if isinstance(part, e.BuiltIn) and part.name == "text":
                inner = part.arguments[0] if self._is_str(part.arguments[0]) else part
            code = self.value(inner)
            if hole := literals.hole(py.text_of(code)):
                parts.append(hole)
                continue
            if parts:
                pieces.append(py.f_string(parts))
            pieces.append(code if inner.type == TEXT else self._scope.call("str", code))
            parts = []
        if parts or not pieces:
            pieces.append(py.f_string(parts))
        if len(pieces) > 3:  # A long sum would nest too deeply for Python's compiler.
            return py.call(py.attribute(py.constant(""), "join"), py.list_of(pieces))
        return reduce(lambda left, right: py.binary(left, "+", right), pieces)


def _may_be_infinite(node: Expression) -> bool:
    """Stored Floats are finite, so only fresh arithmetic can overflow."""
    if isinstance(node, e.Unary):
        return _may_be_infinite(node.operand)
    return isinstance(node, e.Binary) and node.type == node.left.type == FLOAT


def _pieces_of(node: str | Expression) -> Iterator[str | Expression]:
    """The plain text and the computed Texts that f-strings and `++` put together."""
    match node:
        case e.Interpolation():
            for part in node.parts:
                yield from _pieces_of(part)
        case e.Binary():
            yield from _pieces_of(node.left)
            yield from _pieces_of(node.right)
        case e.Literal(value=str() as text):
            yield text
        case _:
            yield node


def _record_of(node: Expression) -> Ref:
    assert isinstance(node.type, RecordType)
    return node.type.ref
