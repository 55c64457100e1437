"""What one module's code needs to know of the others: places, names and limits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import ClassVar

from tbc.check.program import (
    Enum,
    Field,
    Function,
    Program,
    Record,
    Signed,
    Skill,
    Strategy,
)
from tbc.check.statements import Call, Parallel, walk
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
        self._fields: dict[Ref, dict[str, Field]] = {}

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
        return self.inner_names(ref)[name] if ref.module else name

    def fields(self, ref: Ref) -> Mapping[str, Field]:
        """The declared fields of a record, by name. A built-in record has none."""
        if ref not in self._fields:
            record = self.program.declarations.get(ref)
            declared = record.fields if isinstance(record, Record) else ()
            self._fields[ref] = {each.name: each for each in declared}
        return self._fields[ref]

    @cached_property
    def borrowed_limits(self) -> Mapping[Ref, Mapping[str, int]]:
        """For each body, the lowest limits of other modules whose functions it reaches.

        A body need not list a function in `uses`, so the runtime cannot find these.
        """
        modules = self.program.modules
        if not any(module.limits for module in modules.values()):
            return {}
        callers: dict[Ref, set[Ref]] = defaultdict(set)
        for declaration in self.program.declarations.values():
            if isinstance(declaration, Function | Skill | Strategy):
                for target in _functions_called(declaration):
                    callers[target].add(declaration.ref)
        offers = [
            (value, name, caller)
            for callee, direct in callers.items()
            for caller in direct
            if caller.module != callee.module
            for name, value in modules[callee.module].limits.items()
        ]
        # The lowest goes up first, so each body takes each limit only once.
        limits: dict[Ref, dict[str, int]] = defaultdict(dict)
        for value, name, first in sorted(offers, key=lambda offer: offer[0]):
            pending = [first]
            while pending:
                body = pending.pop()
                if name not in limits[body]:
                    limits[body][name] = value
                    pending += callers.get(body, ())
        return limits


def _functions_called(declaration: Function | Skill | Strategy) -> Iterator[Ref]:
    for statement in walk(declaration.body):
        if isinstance(statement, Call | Parallel) and statement.kind == "function":
            yield statement.target
