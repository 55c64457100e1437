"""The global names of one generated module, and the imports that bring them in.

Code asks here for every global that it mentions, so a module imports exactly what it
uses, and a field called `str` or a function called `Module` captures nothing of ours.
"""

import datetime
from collections import defaultdict
from collections.abc import Container, Iterator
from decimal import Decimal
from typing import Final, assert_never

import libcst as cst

from tbc.check import walk
from tbc.check.expressions import PastCalls, ScalarValue
from tbc.check.program import Agent, Module, Record, Signed
from tbc.check.types import CallEntry, Ref, Type
from tbc.emit import python as py
from tbc.emit.annotations import Annotations
from tbc.emit.layout import relative_import
from tbc.emit.linker import Linker
from tbc.emit.names import Namespace
from tbc.emit.python import Code

# Each name of ours, and the module it is imported from. "" means `import NAME`.
_IMPORTED: Final = {
    "annotations": "__future__",
    "builtins": "",
    "datetime": "",
    "Mapping": "collections.abc",
    "Sequence": "collections.abc",
    "dataclass": "dataclasses",
    "field": "dataclasses",
    "replace": "dataclasses",
    "Decimal": "decimal",
    "StrEnum": "enum",
    "Annotated": "typing",
    "Final": "typing",
    "TypeAlias": "typing",
}
_BUILT_IN: Final = frozenset(
    {"bool", "dict", "float", "int", "str", "tuple"}
    | {"abs", "all", "any", "isinstance", "len", "max", "min", "sum"}
)


class ModuleScope(Annotations):
    def __init__(self, linker: Linker, module: Module) -> None:
        self.linker = linker
        self.program = linker.program
        self.module = module
        self.public = linker.public_names(module.name)
        self.aliases: dict[Ref, str] = {}
        self.entries: dict[CallEntry, str] = {}
        self.used: set[str] = set()  # of the names in `tb`
        self._place = linker.layout.code(module.name)
        self._imports: dict[str, dict[str, str]] = defaultdict(dict)

        # A field or parameter hides a global of its name, so ours avoid those too.
        self.globals = Namespace([*self.public.values(), "rt", "self"])
        for ref in _with_inner_names(module):
            self.globals.taken.update(linker.inner_names(ref).values())
        self._hidden = _BUILT_IN & self.globals.taken
        self._foreign: dict[Ref, str] = {}
        for ref in module.imports:
            if self.program[ref].kind != "memory":
                self._foreign_name(ref)
        self._hidden |= _BUILT_IN & self.globals.taken
        self.globals.taken |= _BUILT_IN
        self._ours = {
            name: self.globals.claim(name) for name in (*_IMPORTED, "tb", "module")
        }
        self.kept_from_locals = {
            *_BUILT_IN,
            *self._ours.values(),
            *self._foreign.values(),
        }
        self._imports["__future__"]["annotations"] = self._ours["annotations"]
        self._imports[relative_import(self._place, ("runtime",))]["tb"] = self._ours[
            "tb"
        ]

    def ours(self, dotted: str) -> Code:
        """One of our own names, such as `len`, `datetime.date` or `tb.Record`."""
        name, dot, rest = dotted.partition(".")
        if name in _BUILT_IN:
            hidden = name in self._hidden
            return self.ours(f"builtins.{name}") if hidden else py.name(name)
        if name == "tb":
            self.used.add(rest.partition(".")[0])
        if name in _IMPORTED:
            self._imports[_IMPORTED[name]][name] = self._ours[name]
        return py.name(self._ours[name] + dot + rest)

    def call(self, dotted: str, /, *arguments: Code, **keywords: Code) -> Code:
        return py.call(self.ours(dotted), *arguments, keywords=keywords)

    def name_of(self, ref: Ref, hidden: Container[str] = ()) -> str:
        """The global for a declaration, in a place where the names `hidden` are not."""
        if ref.module == self.module.name:
            name = self.public[ref.name]
        else:
            name = self._foreign_name(ref)
            source = relative_import(self._place, self.linker.layout.code(ref.module))
            self._imports[source][self.linker.public_names(ref.module)[ref.name]] = name
        if name not in hidden:
            return name
        if ref not in self.aliases:
            self.aliases[ref] = self.globals.numbered(f"_{name}")
        return self.aliases[ref]

    def refer(self, ref: Ref, hidden: Container[str] = ()) -> Code:
        if not ref.module:
            return self.ours(f"tb.{ref.name}")
        return py.name(self.name_of(ref, hidden))

    def entry(self, of: CallEntry) -> Code:
        if of not in self.entries:
            name = f"_{of.ref.name}{'Completed' if of.completed else 'Call'}"
            self.entries[of] = self.globals.numbered(name)
        return py.name(self.entries[of])

    def annotated(self, annotation: Code, details: Code) -> Code:
        return py.subscript(self.ours("Annotated"), annotation, details)

    def type_value(self, of: Type) -> Code:
        """The type as an argument, which mypy follows too."""
        return py.call(self.generic_type(of))

    def generic_type(self, of: Type) -> Code:
        return py.subscript(self.ours("tb.Type"), self.annotation(of))

    def caller(self) -> cst.Param:
        return py.parameter("rt", self.ours("tb.Caller"))

    def member(self, enum: Ref, member: str) -> Code:
        return py.attribute(self.refer(enum), self.linker.inner_name(enum, member))

    def literal(self, value: ScalarValue) -> Code:
        match value:
            case str() | int() | float():
                return py.constant(value)
            case Decimal():
                return self.call("Decimal", py.constant(str(value)))
            case datetime.datetime():
                parts = [*value.timetuple()[:6], value.microsecond]
                while not parts[-1]:
                    parts.pop()
                utc = self.ours("datetime.UTC")
                return self.call(
                    "datetime.datetime", *map(py.constant, parts), tzinfo=utc
                )
            case datetime.date():
                return self.call(
                    "datetime.date", *map(py.constant, value.timetuple()[:3])
                )
            case datetime.timedelta():
                return self.call("datetime.timedelta", **py.constants(_units(value)))
            case _:
                assert_never(value)

    def imports(self) -> list[list[cst.Import | cst.ImportFrom]]:
        """The imports asked for so far, in isort's groups and order."""
        groups: list[list[cst.Import | cst.ImportFrom]] = [[], [], []]
        for source in sorted(self._imports, key=_furthest_first):
            aliases = [_alias(*each) for each in sorted(self._imports[source].items())]
            if not source:
                groups[1] += [cst.Import([alias]) for alias in aliases]
                continue
            module = source.lstrip(".")
            dots = [cst.Dot()] * (len(source) - len(module))
            group = 0 if source == "__future__" else 2 if dots else 1
            groups[group].append(cst.ImportFrom(py.name(module), aliases, dots))
        return [group for group in groups if group]

    def _foreign_name(self, ref: Ref) -> str:
        # A type can arrive without an import, as the result of an imported function.
        if ref not in self._foreign:
            public = self.linker.public_names(ref.module)[ref.name]
            self._foreign[ref] = self.globals.claim(public)
        return self._foreign[ref]


def _with_inner_names(module: Module) -> Iterator[Ref]:
    """The declarations whose fields or parameters stand in the module's code."""
    for node in module.declarations:
        if isinstance(node, Record | Signed):
            yield node.ref
        if isinstance(node, Agent):
            yield from (use.target for use in node.uses if use.terms)
        values = walk.within(walk.expressions_of(node))
        yield from (each.entry.ref for each in values if isinstance(each, PastCalls))


def _units(length: datetime.timedelta) -> dict[str, int]:
    """`{"hours": 1, "minutes": 30}`"""
    units, rest = {}, abs(length)
    for unit in ("days", "hours", "minutes", "seconds", "microseconds"):
        count, rest = divmod(rest, datetime.timedelta(**{unit: 1}))
        if count:
            units[unit] = count if length.days >= 0 else -count
    return units


def _furthest_first(source: str) -> tuple[int, str]:
    return len(source.lstrip(".")) - len(source), source


def _alias(name: str, local: str) -> cst.ImportAlias:
    renamed = None if name == local else cst.AsName(py.identifier(local))
    return cst.ImportAlias(py.name(name), renamed)
