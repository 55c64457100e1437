"""Resolved expressions to Python expressions.

Each has one spelling, wherever it stands: plain Python if that is exactly right and
takes bounded time, and otherwise a helper from `tb`.
"""

from collections.abc import Iterable
from typing import assert_never

from tbc.check import expressions as e
from tbc.check.expressions import Expression
from tbc.check.types import (
    FLOAT,
    JSON,
    CallEntry,
    ListOf,
    MapOf,
    OptionalOf,
    RecordType,
    Ref,
    Type,
    UnionType,
    innermost,
)
from tbc.emit import python as py
from tbc.emit.analysis import item_of, read_by
from tbc.emit.built_ins import built_in
from tbc.emit.inference import is_inferable
from tbc.emit.locals import LocalScope
from tbc.emit.members import member_test
from tbc.emit.operators import binary, may_be_infinite, may_be_new_int, negation, unary
from tbc.emit.python import RT, Code
from tbc.emit.text import interpolation


class Expressions:
    def __init__(self, names: LocalScope) -> None:
        self.names = names
        self.scope = names.module
        self._looped: set[e.Local] = set()

    def value(self, node: Expression) -> Code:
        scope = self.scope
        match node:
            case e.LocalValue():
                return self.names.read(node.local)
            case e.Literal():
                return scope.literal(node.value)
            case e.FieldAccess():
                field = self._field_name(node.value.type, node.field)
                return py.attribute(self.value(node.value), field)
            case e.Binary():
                return binary(self, node)
            case e.Unary():
                return unary(self, node)
            case e.BuiltIn():
                return built_in(self, node)
            case e.ConstantValue():
                return scope.refer(node.ref)
            case e.EnumMember():
                return scope.member(node.enum, node.member)
            case e.Absent():
                return py.constant(None)
            case e.Interpolation():
                return self.built_text(node)
            case e.Widen():
                return self.widened(self.stored(node.value), node.type)
            case e.Include():
                return self.stored(node.value)
            case e.NewRecord():
                assert isinstance(node.type, RecordType)
                return py.call(scope.refer(node.type.ref), keywords=self._fields(node))
            case e.Copy():
                original, changed = self.value(node.value), self._fields(node)
                return py.call(scope.ours("replace"), original, keywords=changed)
            case e.ListLiteral():
                return py.tuple_of(map(self._item, node.items))
            case e.Comprehension():
                return scope.call("tuple", self._display(node))
            case e.MapLiteral() | e.MapComprehension():
                return scope.call("tb.mapping", self._display(node))
            case e.Index():
                return self._index(node)
            case e.Conditional():
                then, condition = self.value(node.then), self.value(node.condition)
                return py.choice(then, condition, self.value(node.otherwise))
            case e.IsMember():
                value = self.value(node.value)
                return member_test(scope, value, node.value.type, node.member)
            case e.FunctionCall():
                given = self.arguments(node.target, node.arguments)
                return py.call(self.names.refer(node.target), keywords=given)
            case e.RunLabel():
                return scope.call("tb.label", RT, py.constant(node.name))
            case e.Initiator():
                return scope.call("tb.initiator", RT)
            case e.Now():
                return scope.call("tb.now", RT)
            case e.PastCalls(entry=entry):
                reader = "tb.completed" if entry.completed else "tb.calls"
                callee = py.constant(str(entry.ref))
                return scope.call(reader, RT, callee, scope.annotation(entry))
            case e.Invalid():
                raise AssertionError(f"{node} was not resolved")
            case _:
                assert_never(node)

    def stored(self, node: Expression) -> Code:
        """A value that is bound, passed or given, and so must be finite."""
        value = self.value(node)
        return self.scope.call("tb.finite", value) if may_be_infinite(node) else value

    def negated(self, node: Expression) -> Code:
        return negation(self, node)

    def message(self, node: Expression) -> Code:
        """A value for a person or a failure, from which no larger text is built."""
        if isinstance(node, e.Interpolation):
            return interpolation(self, node, may_wrap=True)
        if isinstance(node, e.Literal) and isinstance(node.value, str):
            return py.prose([node.value])
        return self.stored(node)

    def built_text(self, node: e.Interpolation | e.Binary) -> Code:
        text = interpolation(self, node)
        return self.scope.call("tb.sized", text) if read_by([node]) else text

    def arguments(self, of: Ref, given: Iterable[e.Argument]) -> dict[str, Code]:
        names = self.scope.linker.inner_names(of)
        return {names[each.name]: self.stored(each.value) for each in given}

    def widened(self, value: Code, to: Type) -> Code:
        if innermost(to) == JSON:
            return value
        if isinstance(to, ListOf | MapOf | OptionalOf | UnionType):
            return py.call(py.attribute(self.scope.type_value(to), "widen"), value)
        return self.scope.call("tb.widen" if to == FLOAT else "tb.to_decimal", value)

    def typed(self, node: Expression) -> Code:
        """A value in a place that does not tell mypy its type."""
        return self._typed(node, self.stored(node))

    def items(self, node: Expression) -> Code:
        """A value that is only read, so that Python's own list or dict will do."""
        if isinstance(node.type, ListOf | MapOf):
            return self._typed(node, self._display(node))
        return self.stored(node)

    def counted(self, node: Expression) -> Code:
        """A List to go through. Its length counts as work, unless making it has."""
        is_made_here = isinstance(node, e.ListLiteral | e.Comprehension) or (
            isinstance(node, e.BuiltIn) and node.name != "or_else"
        )
        items = self.items(node)
        return items if is_made_here else self.scope.call("tb.counted", items)

    def _typed(self, node: Expression, value: Code) -> Code:
        if is_inferable(node):
            return value
        return py.call(py.attribute(self.scope.generic_type(node.type), "of"), value)

    def _display(self, node: Expression) -> Code:
        """A List or Map, left as Python's own list or dict if it is made as one."""
        if isinstance(node, e.Comprehension):
            loops = self._loops(node)
            return py.list_comprehension(self._item(node.element), loops)
        if isinstance(node, e.MapComprehension):
            loops = self._loops(node)
            return py.dict_comprehension(*self._pair(node.pair), loops)
        if not isinstance(node, e.MapLiteral):
            return self.value(node)
        pairs = [self._pair(each) for each in node.pairs]
        if len({py.text_of(key) for key, _ in pairs}) == len(pairs):
            return py.dict_of(pairs)
        # Linters take a key that stands twice in a display for a slip.
        return self.scope.call("dict", py.list_of(map(py.tuple_of, pairs)))

    def _item(self, node: Expression) -> Code:
        """What a List or Map keeps. A long Int counts as work, as a long Text has."""
        is_kept = isinstance(node, e.LocalValue) and node.local in self._looped
        value = self.stored(node)
        if is_kept or not may_be_new_int(node):
            return value
        return self.scope.call("tb.weighed", value)

    def _pair(self, pair: e.Pair) -> tuple[Code, Code]:
        return self.value(pair.key), self._item(pair.value)

    def _loops(self, node: e.Comprehension | e.MapComprehension) -> list[py.Loop]:
        self._looped.update(loop.local for loop in node.loops)
        # In Python a later `for` hides a name from the earlier ones too.
        for loop in node.loops[1:]:
            others = {*read_by([node]), *(each.local for each in node.loops)}
            if any(each.name == loop.local.name for each in others - {loop.local}):
                self.names.set_apart(loop.local)
        return [
            py.Loop(
                self.names.name_of(loop.local),
                self.counted(loop.source),
                self.value(loop.condition) if loop.condition else None,
            )
            for loop in node.loops
        ]

    def _index(self, node: e.Index) -> Code:
        whole, index = self.items(node.value), self.value(node.index)
        if isinstance(item_of(node.type), OptionalOf):
            return self.scope.call("tb.some_item", whole, index)
        if isinstance(node.value.type, MapOf):
            return py.call(py.attribute(whole, "get"), index)
        return self.scope.call("tb.item", whole, index)

    def _fields(self, node: e.NewRecord | e.Copy) -> dict[str, Code]:
        # A record checks for itself that its Floats are finite.
        return {
            self._field_name(node.type, each.name): self.value(each.value)
            for each in node.fields
        }

    def _field_name(self, of: Type, field: str) -> str:
        if isinstance(of, UnionType):
            of = self.scope.program.members(of)[0]
        if isinstance(of, RecordType | CallEntry):
            return self.scope.linker.inner_name(of.ref, field)
        return field
