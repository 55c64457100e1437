"""What code does, apart from its wording and its names, in a form to compare."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Final, assert_never

from msgspec.structs import replace

from tbc.audit.changes.consequences import Exposure
from tbc.audit.changes.wording import Wording
from tbc.audit.sources import Sources
from tbc.check import expressions as e
from tbc.check import statements as s
from tbc.check.meaning import Form, digest
from tbc.check.types import DECIMAL, DURATION, INT, TEXT
from tbc.check.walk import operands, within

# What is known not to fail. Anything else may.
_SAFE_NODES: Final = (
    *(e.Literal, e.ConstantValue, e.EnumMember, e.Absent, e.LocalValue, e.FieldAccess),
    *(e.Interpolation, e.Conditional, e.Index, e.IsMember, e.Include, e.ListLiteral),
    *(e.RunLabel, e.Initiator, e.Now, e.PastCalls),
    *(e.Comprehension, e.MapLiteral, e.MapComprehension),
)
_SAFE_OPERATIONS: Final = {
    *("and", "or", "not", "==", "!=", "<", "<=", ">", ">=", "in", "not in", "++"),
    *("text", "size", "join", "lower", "upper", "trim", "starts_with", "ends_with"),
    *("some", "or_else", "any", "all", "concat", "sort", "keys", "values"),
    *("min", "max", "abs"),
}


def can_fail(values: Iterable[e.Expression]) -> bool:
    return not all(map(_is_safe, within(values)))


def _is_safe(node: e.Expression) -> bool:
    if not isinstance(node, e.Binary | e.Unary | e.BuiltIn):
        return isinstance(node, _SAFE_NODES)
    name = node.name if isinstance(node, e.BuiltIn) else node.operator
    if name in ("+", "-", "sum"):
        # The time between two moments always fits, and exact sums have room to spare.
        is_interval = node.type is DURATION and operands(node)[0].type is not DURATION
        return is_interval or node.type in (INT, DECIMAL)
    return name in _SAFE_OPERATIONS


def calls_a_function(values: Iterable[e.Expression]) -> bool:
    return any(isinstance(each, e.FunctionCall) for each in within(values))


class Logic(Form):
    """`names` gives a local the same name as its counterpart in the other program.

    `folded` has the calls that stand for the locals that have no counterpart.
    """

    def __init__(
        self,
        sources: Sources,
        names: Mapping[e.Local, int],
        folded: Mapping[e.Local, e.FunctionCall],
        exposure: Exposure,
        wording: Wording,
    ) -> None:
        super().__init__()
        self._sources = sources
        self._names = names
        self._folded = folded
        self._exposure = exposure
        self._wording = wording
        self._only_shown: set[int] = set()  # operands still to be spelled out

    def local(self, local: e.Local | None) -> object:
        if local and local in self._names:
            return ["bound", self._names[local]]
        return super().local(local)

    def value(self, node: e.Expression | None) -> object:
        if node and id(node) in self._only_shown:
            self._only_shown.remove(id(node))
            return self.unworded(node)
        if isinstance(node, e.LocalValue):
            node = self._folded.get(node.local, node)
        if isinstance(node, e.FunctionCall):
            self._only_shown.update(map(id, self._wording.shown_arguments(node)))
        return super().value(node and self._sources.resolved(node))

    def message(self, text: e.Expression) -> object:
        """It is a `business` failure even if a part of it fails, but for a call."""
        exposure = self._exposure
        if exposure.words:
            return self.value(text)
        holes = _holes(text)
        if not exposure.values:
            holes = [h for h in holes if exposure.authority and calls_a_function([h])]
        return self._unordered(holes)

    def unworded(self, text: e.Expression) -> object:
        """The values that a text shows."""
        return self._unordered(_holes(text))

    def notice(self, text: e.Expression | None) -> list[str]:
        """Of a text that decides nothing, only the parts that could fail."""
        holes = _holes(text) if text else []
        return self._unordered(hole for hole in holes if can_fail([hole]))

    def _unordered(self, values: Iterable[e.Expression]) -> list[str]:
        forms = set()
        for each in values:
            self._only_shown.update(map(id, self._wording.included(each)))
            forms.add(digest(self.value(each)))
        return sorted(forms)

    def head(self, node: s.Statement, is_only_shown: bool) -> object:
        """A statement without its blocks, or the gate and bounds that may tighten.

        `is_only_shown` is about the value that it binds or gives.
        """
        match node:
            case s.Call():
                self._only_shown.update(map(id, self._wording.shown_arguments(node)))
                # What it lends is for `Code` to judge, which knows the agent.
                return self.statement(replace(node, into=None, lent=()))
            case s.Parallel():
                return self.statement(replace(node, max_items=0, max_concurrency=0))
            case s.Give() | s.Bind() if node.value and is_only_shown:
                self._only_shown.add(id(node.value))
                return self.statement(node)
            case s.Give() | s.Bind() | s.Stop() | s.Fail() | s.Check():
                return self.statement(node)
            case s.Show():
                return ["show", self.notice(node.message)]
            case s.Ask():
                who = [self.value(node.role), self.value(node.person)]
                return [
                    "ask",
                    self.unworded(node.prompt),
                    self.type(node.into.type),
                    who,
                ]
            case s.Human():
                return [node.kind, self.unworded(node.context)]
            case s.If():
                tests = ((each.condition, each.present) for each in node.branches)
                return ["if", [[self.value(a), self.local(b)] for a, b in tests]]
            case s.Match() | s.MatchUnion():
                members = sorted(str(case.member) for case in node.cases)
                subject = [self.type(node.subject.type), self.value(node.subject)]
                return ["match", subject, members]
            case s.For() | s.While():
                return self.statement(replace(node, body=()))
            case _:
                assert_never(node)


def _holes(text: e.Expression) -> list[e.Expression]:
    """All that is not wording. A value that is no Text is one hole."""
    if isinstance(text, e.Interpolation):
        parts = [part for part in text.parts if not isinstance(part, str)]
    elif isinstance(text, e.Binary) and text.operator == "++":
        parts = [text.left, text.right]
    elif isinstance(text, e.Literal | e.ConstantValue) and text.type is TEXT:
        parts = []
    else:
        return [text]
    return [hole for part in parts for hole in _holes(part)]
