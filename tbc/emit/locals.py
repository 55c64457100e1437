"""The local names of one generated function.

A `.tb` name ends with its block, but a Python variable lasts for its whole function,
and mypy gives it the type of its first assignment. So locals of sibling blocks share a
variable only if mypy sees one type in both.
"""

from collections.abc import Iterable, Mapping, Set

import libcst as cst

from tbc.check import statements as s
from tbc.check.expressions import Local
from tbc.check.types import RecordType, Ref, Type
from tbc.check.walk import bound_by
from tbc.emit import python as py
from tbc.emit.analysis import path_of
from tbc.emit.names import Namespace, unmangled
from tbc.emit.python import Code
from tbc.emit.scope import ModuleScope


class LocalScope:
    """`parameters` maps `.tb` names to Python's. `callees` are the globals it calls."""

    def __init__(
        self,
        scope: ModuleScope,
        parameters: Mapping[str, str] | None = None,
        callees: Iterable[Ref] = (),
    ) -> None:
        self.module = scope
        self._spellings = dict(parameters or {})
        self._fixed = {"rt", *self._spellings.values()}
        reserved = [scope.name_of(ref, self._fixed) for ref in callees]
        self._names = Namespace([*self._fixed, *reserved, "_"], scope.kept_from_locals)
        self._apart: dict[Local, str] = {}

    def refer(self, callee: Ref) -> Code:
        return self.module.refer(callee, self._fixed)

    def name_of(self, local: Local) -> str:
        """Locals with one `.tb` name share a Python name, and so shadow alike."""
        if local in self._apart:
            return self._apart[local]
        if local.name not in self._spellings:
            self._spellings[local.name] = self._names.claim(unmangled(local.name))
        return self._spellings[local.name]

    def read(self, local: Local) -> cst.Name:
        return py.identifier(self.name_of(local))

    def set_apart(self, local: Local) -> None:
        """Give a local a name of its own, unlike its namesakes."""
        wanted = local.name if local.is_implicit else self.name_of(local)
        self._apart[local] = self.temporary(wanted)

    def temporary(self, name: str) -> str:
        return self._names.numbered(name)

    def name_all(
        self, statements: Iterable[s.Statement], live: Set[Local]
    ) -> dict[Local, bool]:
        """Name a body's locals in source order.

        For those that share a variable, the result says which one comes first.
        """
        first: dict[str, tuple[Local, Type | None]] = {}
        sharing: dict[Local, bool] = {}
        for statement in statements:
            for local in _assigned_by(statement, live):
                seen = local.type if _shows_whole_type(statement) else None
                if local.is_implicit:
                    self.set_apart(local)
                elif local.name not in first:
                    first[local.name] = local, seen
                    self.name_of(local)
                elif seen and first[local.name][1] == seen:
                    sharing |= {first[local.name][0]: True, local: False}
                else:
                    self.set_apart(local)
        return sharing


def _assigned_by(statement: s.Statement, live: Set[Local]) -> list[Local]:
    is_always = isinstance(statement, s.For | s.Human)
    locals = [each for each in bound_by(statement) if is_always or each in live]
    # The item of a `parallel` belongs to a comprehension.
    item = statement.local if isinstance(statement, s.Parallel) else None
    return [each for each in locals if each is not item]


def _shows_whole_type(statement: s.Statement) -> bool:
    """Whether mypy gives the statement's variable just the type of its local."""
    if isinstance(statement, s.For):
        is_record = isinstance(statement.local.type, RecordType)
        return is_record and bool(path_of(statement.source))
    return isinstance(statement, s.Bind | s.Call | s.Ask | s.Human)
