"""Which texts are only read by a person, a model or the host, and so decide nothing.

    bind note = f"Refund {id}?"
    Confirm(note)

If `Confirm` only shows its parameter, `note` may be reworded. Each use of a value
decides something, unless its place is known here to do no more than pass words on.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import Final, TypeAlias

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check import types as t
from tbc.check.never.paths import types_within
from tbc.check.walk import expressions_of, operands, statements_of, terms_of


class _Place(Enum):
    LOGIC = auto()
    NOTICE = auto()
    FAILURE_MESSAGE = auto()


# A `Ref` stands for that declaration's result.
_Holder: TypeAlias = _Place | e.Local | t.Ref

_PASS_WORDS_ON: Final = ("some", "or_else", "join", "concat")


class Wording:
    def __init__(self, program: p.Program) -> None:
        self._program = program
        self._held: dict[_Holder, list[_Holder]] = defaultdict(list)
        for own in program.declarations.values():
            self._note(own)
        self._deciding: set[_Holder] = set()
        pending: list[_Holder] = [_Place.LOGIC]
        while pending:
            if (holder := pending.pop()) not in self._deciding:
                self._deciding.add(holder)
                pending += self._held[holder]

    @property
    def messages_decide(self) -> bool:
        """Whether some code acts on the words of a `Failure`."""
        return _Place.FAILURE_MESSAGE in self._deciding

    def decides(self, holder: e.Local | t.Ref) -> bool:
        """Whether the words in a local, or in a declaration's result, can matter."""
        return holder in self._deciding

    def shown_arguments(self, call: s.Call | e.FunctionCall) -> list[e.Expression]:
        return [value for value, to in self._passed(call) if not self.decides(to)]

    def included(self, node: e.Expression) -> Sequence[e.Expression]:
        """The operands whose words go into its value, and that it does not look at."""
        match node:
            case e.Interpolation() | e.Binary(operator="++") | e.FieldAccess():
                return operands(node)
            case e.ListLiteral() | e.Widen() | e.Include():
                return operands(node)
            case e.BuiltIn() if node.name in _PASS_WORDS_ON:
                return node.arguments
            case e.Conditional():
                return node.then, node.otherwise
            case e.Comprehension():
                return [node.element]
            case e.NewRecord(type=t.RecordType(ref)) | e.Copy(type=t.RecordType(ref)):
                record = self._program.declarations.get(ref)
                free = _free(record.fields if isinstance(record, p.Record) else ())
                given = [each.value for each in node.fields if each.name in free]
                return [node.value, *given] if isinstance(node, e.Copy) else given
        return ()

    def _passed(
        self, call: s.Call | e.FunctionCall
    ) -> Iterator[tuple[e.Expression, e.Local]]:
        """The arguments that only the callee's own code reads, and their places."""
        callee = self._program.declarations.get(call.target)
        if isinstance(callee, p.Function | p.Skill):
            free = _free(callee.takes)
            parameters = {x.name: x for x in callee.parameters if x.name in free}
            for each in call.arguments:
                if each.name in parameters:
                    yield each.value, parameters[each.name]

    def _note(self, own: p.Declaration) -> None:
        if isinstance(own, p.Skill):
            fallbacks = (each.fallback for each in own.on_failure)
            self._held[own.ref] += [each.target for each in fallbacks if each]
        elif isinstance(own, p.Agent) and own.gives and len(own.uses) == 1:
            self._held[_Place.LOGIC].append(own.uses[0].target)
        places: dict[int, _Holder] = {}
        for gate in (gate for terms in terms_of(own) for gate in terms.gates):
            places[id(gate.context)] = _Place.NOTICE
        for statement in statements_of(own):
            places |= {id(value): to for value, to in self._places(own, statement)}
            if isinstance(statement, s.Call | s.Parallel) and statement.into:
                self._held[statement.into].append(statement.target)
        pending = [(x, places.get(id(x), _Place.LOGIC)) for x in expressions_of(own)]
        while pending:
            pending += self._read(*pending.pop())

    def _places(
        self, own: p.Declaration, node: s.Statement
    ) -> Iterable[tuple[e.Expression, _Holder]]:
        match node:
            case s.Call():
                return self._passed(node)
            case s.Bind():
                return [(node.value, node.local)]
            case s.Give() if node.value:
                return [(node.value, own.ref)]
            case s.Fail() | s.Check():
                return [(node.message, _Place.FAILURE_MESSAGE)]
            case s.Show():
                return [(node.message, _Place.NOTICE)]
            case s.Ask():
                return [(node.prompt, _Place.NOTICE)]
            case s.Human():
                return [(node.context, _Place.NOTICE)]
        return ()

    def _read(
        self, node: e.Expression, holder: _Holder
    ) -> list[tuple[e.Expression, _Holder]]:
        """Note what `holder` gets from this node, and say where its operands go."""
        if _has_no_words(node.type):
            holder = _Place.NOTICE
        places = dict.fromkeys(map(id, self.included(node)), holder)
        match node:
            case e.LocalValue():
                self._held[holder].append(node.local)
            case e.FunctionCall():
                self._held[holder].append(node.target)
                places = {id(value): to for value, to in self._passed(node)}
            case e.PastCalls():
                callee = self._program[node.entry.ref]
                assert isinstance(callee, p.Signed)
                self._held[_Place.LOGIC] += [callee.ref, *callee.parameters]
            case e.FieldAccess(field="message") if node.value.type == t.FAILURE:
                self._held[holder].append(_Place.FAILURE_MESSAGE)
            case e.Binary() if t.FAILURE in types_within(
                self._program, [node.left.type]
            ):
                self._held[_Place.LOGIC].append(_Place.FAILURE_MESSAGE)
        return [(x, places.get(id(x), _Place.LOGIC)) for x in operands(node)]


def _free(fields: Iterable[p.Field]) -> set[str]:
    """Those that take any words."""
    return {each.name for each in fields if not each.is_constrained}


def _has_no_words(of: t.Type) -> bool:
    is_plain = isinstance(of, t.Scalar | t.EnumType)
    return is_plain and of not in (t.TEXT, t.JSON, t.FILE)
