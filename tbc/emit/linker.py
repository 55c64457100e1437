"""What one module's code needs to know of the others: places, names and limits."""

from __future__ import annotations

from typing import ClassVar

from tbc.check.program import Enum, Function, Program, Record, Signed
from tbc.check.types import Ref
from tbc.emit.layout import Layout
from tbc.emit.names import declaration_names, inner_names


class Linker:
    """Answers are worked out on first use and kept."""

    _latest: ClassVar[Linker | None] = None

    def __init__(self, program: Program) -> None:
        self.program = program
        self.layout = Layout(program.modules)
        self._public: dict[str, dict[str, str]] = {}
        self._inner: dict[Ref, dict[str, str]] = {}

    @classmethod
    def of(cls, program: Program) -> Linker:
        """One linker serves a program's modules in turn, which keeps a build linear."""
        linker = cls._latest
        if linker is None or linker.program is not program:
            linker = cls._latest = cls(program)
        return linker

    def public_names(self, module: str) -> dict[str, str]:
        if module not in self._public:
            self._public[module] = declaration_names(
                self.program.modules[module], self.layout.submodules(module)
            )
        return self._public[module]

    def inner_names(self, ref: Ref) -> dict[str, str]:
        """Python's names for the fields, members or parameters of a declaration."""
        if ref not in self._inner:
            declaration = self.program[ref]
            assert isinstance(declaration, Record | Enum | Signed)
            self._inner[ref] = inner_names(declaration)
        return self._inner[ref]

    def inner_name(self, ref: Ref, name: str) -> str:
        """Also for the fields that the language gives a record or a call's entry."""
        return self.inner_names(ref).get(name, name) if ref.module else name

    def class_name(self, ref: Ref) -> str:
        return self.public_names(ref.module)[ref.name] if ref.module else ref.name

    def signed(self, ref: Ref) -> Signed:
        declaration = self.program[ref]
        assert isinstance(declaration, Signed)
        return declaration

    def limits_of_callees(self, ref: Ref) -> dict[str, int]:
        """The limits that other modules add through the functions that one calls.

        A function need not be listed in `uses`, so the runtime cannot find these.
        """
        graph, own = self.program.graph, self.program.modules[ref.module].limits
        lowest = dict(own)
        for callee in graph.calls[ref]:
            if isinstance(self.program[callee], Function):
                for name, value in graph.lowest_limits[callee].items():
                    lowest[name] = min(value, lowest.get(name, value))
        return dict(sorted(lowest.items() - own.items()))
