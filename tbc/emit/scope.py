"""The global names of one generated module, and the imports that bring them in.

Code asks here for every global that it mentions, so a module imports exactly what it
uses, and a field called `str` or a function called `Module` captures nothing of ours.
"""

from collections import defaultdict
from collections.abc import Container
from typing import Final

import libcst as cst

from tbc.check.program import Module, Record, Signed
from tbc.check.types import (
    EnumType,
    ListOf,
    OptionalOf,
    RecordType,
    Ref,
    Scalar,
    Type,
)
from tbc.emit import python as py
from tbc.emit.layout import relative_import
from tbc.emit.linker import Linker
from tbc.emit.names import Namespace
from tbc.emit.python import Code

# Each name of ours, and the module it is imported from. "" means `import NAME`.
_IMPORTED: Final = {
    "annotations": "__future__",
    "builtins": "",
    "datetime": "",
    "Sequence": "collections.abc",
    "dataclass": "dataclasses",
    "field": "dataclasses",
    "replace": "dataclasses",
    "StrEnum": "enum",
    "Annotated": "typing",
    "Final": "typing",
}
_BUILT_IN: Final = frozenset(
    {"bool", "float", "int", "len", "list", "sorted", "str", "sum", "tuple"}
    | {"NotImplementedError"}
)
_SCALARS: Final = {
    Scalar.TEXT: "str",
    Scalar.BOOLEAN: "bool",
    Scalar.INT: "int",
    Scalar.FLOAT: "float",
}


class ModuleScope:
    def __init__(self, linker: Linker, module: Module) -> None:
        self.linker = linker
        self.program = linker.program
        self.module = module
        self.public = linker.public_names(module.name)
        self.aliases: dict[Ref, str] = {}
        self._place = linker.layout.code(module.name)
        self._imports: dict[str, dict[str, str]] = defaultdict(dict)
        self._annotations: dict[Type, Code] = {}

        # A field or parameter hides a global of its name, so ours avoid those too.
        self.globals = Namespace([*self.public.values(), "rt", "self"])
        for each in module.declarations:
            if isinstance(each, Record | Signed):
                self.globals.taken.update(linker.inner_names(each.ref).values())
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

    def annotation(self, of: Type | None) -> Code:
        if of is None:
            return py.name("None")
        if of not in self._annotations:
            self._annotations[of] = self._annotation(of)
        return self._annotations[of]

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

    def _annotation(self, of: Type) -> Code:
        match of:
            case Scalar.DATE:
                return self.ours("datetime.date")
            case Scalar():
                return self.ours(_SCALARS[of])
            case ListOf(item):
                return py.subscript(self.ours("Sequence"), self.annotation(item))
            case OptionalOf(OptionalOf() as item):
                some = py.subscript(self.ours("tb.Some"), self.annotation(item))
                return py.or_none(some)
            case OptionalOf(item):
                return py.or_none(self.annotation(item))
            case RecordType(ref) | EnumType(ref):
                return self.refer(ref)
        raise AssertionError(f"the type {of} was not resolved")

    def _foreign_name(self, ref: Ref) -> str:
        # A type can arrive without an import, as the result of an imported function.
        if ref not in self._foreign:
            public = self.linker.public_names(ref.module)[ref.name]
            self._foreign[ref] = self.globals.claim(public)
        return self._foreign[ref]


def _furthest_first(source: str) -> tuple[int, str]:
    return len(source.lstrip(".")) - len(source), source


def _alias(name: str, local: str) -> cst.ImportAlias:
    renamed = None if name == local else cst.AsName(py.identifier(local))
    return cst.ImportAlias(py.name(name), renamed)
