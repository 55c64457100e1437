"""What a name means inside one declaration: a declaration, a type or a local."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from msgspec import Struct

from tbc.check.definitions import Definitions
from tbc.check.expressions import Local
from tbc.check.index import NameKind
from tbc.check.modules import RESERVED_TYPES, Namespace, Symbol
from tbc.check.report import remark
from tbc.check.types import (
    BUILT_IN_FIELDS,
    UNKNOWN,
    Container,
    EnumType,
    ListOf,
    MapOf,
    Named,
    OptionalOf,
    RecordType,
    Scalar,
    Type,
    UnionType,
)
from tbc.diagnostics import Remark
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

BUILT_IN_TYPES: dict[str, Type] = {
    str(each): each for each in (*Scalar, *BUILT_IN_FIELDS)
}
CONTAINERS: dict[str, type[Container]] = {
    "List": ListOf,
    "Optional": OptionalOf,
    "Map": MapOf,
}
_NAMED: dict[str, type[Named]] = {
    "type": RecordType,
    "enum": EnumType,
    "union": UnionType,
}
_FAMILIAR_TYPES = {
    "String": "Text",
    "Str": "Text",
    "Bool": "Boolean",
    "Integer": "Int",
    "Number": "Float",
    "Double": "Float",
    "Money": "Decimal",
    "DateTime": "Timestamp",
    "Datetime": "Timestamp",
    "Any": "Json",
    "JSON": "Json",
    "Bytes": "File",
}
_FAMILIAR_VALUES = {"True": "true", "False": "false"}
_FAMILIAR_CALLS = {
    n: n.lower()
    for n in ("Some", "Decimal", "Date", "Timestamp", "Int", "Float", "Text")
}
_WORDS_FOR_NOTHING = ("None", "none", "null", "nil")
_NAME_THE_ABSENT = (
    "An absent Optional is written with its type, as in `none(Int)`,\n"
    "and tested with `if present … as name`."
)


class Barred(Struct, frozen=True):
    """Why a name cannot be read here."""

    message: str
    hint: str


class Scope:
    """Lookups that fail give None or UNKNOWN, and are reported once a declaration."""

    def __init__(self, namespace: Namespace, definitions: Definitions) -> None:
        self.namespace = namespace
        self.definitions = definitions
        self.report = definitions.modules.report
        self.locals: dict[str, Local] = {}
        self._bindings: list[tuple[str, Local | None]] = []  # With what each one hid.
        self._ended: dict[str, Local] = {}
        self._barred: dict[str, Barred] = {}
        self._reported: set[str] = set()

    def find(
        self, name: nodes.Name, kinds: tuple[str, ...], wanted: str
    ) -> Symbol | None:
        """The declaration `name`, which must have one of `kinds`."""
        namespace = self.namespace
        symbol = namespace.visible.get(name.text)
        if symbol is None:
            if name.text not in namespace.visible and self._is_news(name):
                self._unknown_declaration(name, kinds, wanted)
            return None
        namespace.used.add(name.text)
        self.report.refer(name.span, symbol.span, "declaration", ref=symbol.ref)
        if symbol.kind in kinds:
            return symbol
        if self._is_news(name):
            self.report.add(
                Code.WRONG_KIND,
                name.span,
                f"`{name.text}` is {symbol.noun}, not {wanted}",
                symbol.remark,
                hint=_how_to_get_a_value(symbol) if _is_value(kinds, symbol) else None,
            )
        return None

    def type(self, node: nodes.Type) -> Type:
        if isinstance(node, nodes.NamedType):
            return self.named_type(node.name)
        return CONTAINERS[node.container](self.type(node.item))

    def named_type(self, name: nodes.Name, wanted: str = "a type") -> Type:
        if built_in := BUILT_IN_TYPES.get(name.text):
            namesake = self.namespace.visible.get(name.text)
            is_shadowed = name.text in self.namespace.visible and (
                namesake is None or namesake.kind in _NAMED
            )
            if name.text in RESERVED_TYPES or not is_shadowed:
                return built_in
        symbol = self.find(name, tuple(_NAMED), wanted)
        return _NAMED[symbol.kind](symbol.ref) if symbol else UNKNOWN

    @contextmanager
    def seeing(
        self, more: Mapping[str, Local], barred: Mapping[str, Barred] | None = None
    ) -> Iterator[None]:
        """For a while, these names mean these locals, or cannot be read."""
        before = self.locals, self._barred
        self._barred = self._barred | dict(barred or {})
        visible = self.locals | dict(more)
        self.locals = {n: x for n, x in visible.items() if n not in (barred or ())}
        yield
        self.locals, self._barred = before

    def read(self, name: nodes.Name) -> Local | None:
        local = self.locals.get(name.text)
        if local is None:
            if barred := self._barred.get(name.text):
                code, hint = Code.MISPLACED_VALUE, barred.hint
                self.report.add(code, name.span, barred.message, hint=hint)
            elif self._is_news(name):
                self._unknown_value(name)
            return None
        local.is_read = True
        kind: NameKind = "parameter" if local.is_parameter else "local"
        self.report.refer(name.span, local.span, kind, local.type)
        return local

    def bind(self, name: nodes.Name, type: Type, *, may_shadow: bool = False) -> Local:
        self.refuse_literal(name)
        hidden = self.locals.get(name.text)
        if hidden and not may_shadow:
            self.report.add(
                Code.REBOUND,
                name.span,
                f"`{name.text}` already has a value",
                Remark(hidden.span, "bound here"),
                hint="A value never changes. Choose another name.",
            )
            # Later uses may mean either of the two.
            type = type if type == hidden.type else UNKNOWN
        local = self.locals[name.text] = Local(name.text, type, name.span)
        self._bindings.append((name.text, hidden))
        self.report.refer(name.span, name.span, "local", type)
        return local

    def refuse_literal(self, name: nodes.Name) -> None:
        """A value called `true` could never be read, as the literal would be."""
        if name.text in _FAMILIAR_VALUES.values():
            message = f"`{name.text}` is a literal, so it cannot name a value"
            hint = "Choose another name."
            self.report.add(Code.NAME_TAKEN, name.span, message, hint=hint)

    def enter(self) -> int:
        """Open a block; `leave` takes the result."""
        return len(self._bindings)

    def leave(self, mark: int) -> None:
        while len(self._bindings) > mark:
            name, hidden = self._bindings.pop()
            self._ended[name] = self.locals.pop(name)
            if hidden:
                self.locals[name] = hidden

    def _is_news(self, name: nodes.Name) -> bool:
        is_news = name.text not in self._reported
        self._reported.add(name.text)
        return is_news

    def _unknown_value(self, name: nodes.Name) -> None:
        ended, meant = self._ended.get(name.text), None
        hint = "A value gets its name from `takes`, `bind` or `into`."
        if ended:
            hint = "A name lives to the end of the block that binds it."
        elif name.text in _WORDS_FOR_NOTHING:
            hint = _NAME_THE_ABSENT
        else:
            meant = self._as_member(name) or self.report.closest(name.text, self.locals)
        self.report.misspelt(
            Code.UNKNOWN_VALUE,
            name,
            f"There is no value named `{name.text}` here",
            meant,
            remark(ended.span if ended else None, "this one ended with its block"),
            otherwise=hint,
        )

    def _as_member(self, name: nodes.Name) -> str | None:
        """`Priority.high` for `high`."""
        visible, members = self.namespace.visible, self.definitions.members
        if self.report.can_search(len(visible)):
            for text, symbol in visible.items():
                if symbol and name.text in members.get(symbol.ref, ()):
                    return f"{text}.{name.text}"
        return None

    def _unknown_declaration(
        self, name: nodes.Name, kinds: tuple[str, ...], wanted: str
    ) -> None:
        report, namespace = self.report, self.namespace
        message = f"`{name.text}` is neither declared nor imported"
        if symbol := self.elsewhere(name, kinds):
            report.add(
                Code.UNKNOWN_NAME,
                name.span,
                message,
                symbol.remark,
                hint=f"Add `{symbol.import_line}`.",
                edit=namespace.add_import(symbol.import_line),
            )
            return
        is_type = "type" in kinds
        if is_type and name.text in CONTAINERS:
            message = f"`{name.text}` needs the type of what it holds"
            hint = f"For example, `{name.text} of Text`."
            report.add(Code.UNKNOWN_NAME, name.span, message, hint=hint)
            return

        def candidates() -> Iterator[str]:
            yield from BUILT_IN_TYPES if is_type else ()
            for text, symbol in namespace.visible.items():
                if symbol and symbol.kind in kinds:
                    yield text

        is_value = "define" in kinds
        if is_value and name.text in _WORDS_FOR_NOTHING:
            report.add(Code.UNKNOWN_NAME, name.span, message, hint=_NAME_THE_ABSENT)
            return
        familiar = _FAMILIAR_TYPES if is_type else _FAMILIAR_VALUES if is_value else {}
        if "function" in kinds:  # As in `Decimal("1.5")`.
            familiar = _FAMILIAR_CALLS
        meant = familiar.get(name.text)
        among = len(namespace.visible)
        meant = meant or report.closest(name.text, candidates(), among)
        if meant:
            namespace.used.add(meant)
        otherwise = f"Expected {wanted} here."
        report.misspelt(Code.UNKNOWN_NAME, name, message, meant, otherwise=otherwise)

    def elsewhere(self, name: nodes.Name, kinds: tuple[str, ...]) -> Symbol | None:
        """A declaration of another module that `name` could mean."""
        namesakes = self.definitions.modules.namesakes.get(name.text, [])
        if not self.report.can_search(len(namesakes)):
            return None
        return next((symbol for symbol in namesakes if symbol.kind in kinds), None)


def _is_value(kinds: tuple[str, ...], symbol: Symbol) -> bool:
    """Whether a value was wanted, or a type was called in the hope of one."""
    return "define" in kinds or ("function" in kinds and symbol.kind in _NAMED)


def _how_to_get_a_value(symbol: Symbol) -> str | None:
    name = symbol.ref.name
    match symbol.kind:
        case "type":
            return f"Make one with `record {name} {{ field as value }}`."
        case "enum":
            return f"Choose a member, as in `{name}.member`."
        case "union" | "memory" | "trigger":
            return None
        case _:
            return f"Call it, as in `{name}(…)`."
