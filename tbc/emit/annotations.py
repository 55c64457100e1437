"""Types as Python annotations, for any file that can say how it names things."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import assert_never

from tbc.check import types as t
from tbc.check.types import Ref, Type
from tbc.emit import python as py
from tbc.emit.python import Code


class Annotations(ABC):
    @abstractmethod
    def ours(self, dotted: str) -> Code:
        """A name such as `str`, `Decimal`, `datetime.date` or `tb.File`."""

    @abstractmethod
    def refer(self, ref: Ref) -> Code:
        """A declaration."""

    def entry(self, of: t.CallEntry) -> Code:
        raise AssertionError(f"no signature holds a {of}")

    @cached_property
    def _annotations(self) -> dict[Type, Code]:
        return {}

    def annotation(self, of: Type | None) -> Code:
        if of is None:
            return py.name("None")
        if of not in self._annotations:
            self._annotations[of] = self.spelled(of, self.refer)
        return self._annotations[of]

    def spelled(self, of: Type, named: Callable[[Ref], Code]) -> Code:
        """A type in Python, given how to write the name of a declared one."""
        match of:
            case t.Scalar():
                source, name = of.python
                is_bare = source in ("", "decimal")
                return self.ours(name if is_bare else f"{source}.{name}")
            case t.ListOf(item):
                return py.subscript(self.ours("Sequence"), self.spelled(item, named))
            case t.MapOf(item):
                value = self.spelled(item, named)
                return py.subscript(self.ours("Mapping"), self.ours("str"), value)
            case t.OptionalOf(item):
                present = self.spelled(item, named)
                if isinstance(item, t.OptionalOf):
                    present = py.subscript(self.ours("tb.Some"), present)
                return py.either(present, py.constant(None))
            case t.RecordType(ref) | t.EnumType(ref) | t.UnionType(ref):
                return named(ref)
            case t.CallEntry():
                return self.entry(of)
            case t.Unknown():
                raise AssertionError("a type was not resolved")
            case _:
                assert_never(of)
