"""The local names of one generated function, and what its body asks of its prologue."""

from tbc.check.expressions import Local
from tbc.check.program import Function, Signed
from tbc.emit.names import Namespace, unmangled
from tbc.emit.scope import ModuleScope


class Frame:
    """Without an `owner` it serves code at the top of a module, which has no locals."""

    def __init__(self, scope: ModuleScope, owner: Signed | None = None) -> None:
        self.scope = scope
        self.is_function = isinstance(owner, Function)
        # Parameters that must be tuples, though Python may have passed lists.
        self.to_freeze: set[Local] = set()

        self._spellings = dict(scope.linker.inner_names(owner.ref)) if owner else {}
        self.fixed = {"rt", *self._spellings.values()}
        self._names = Namespace([*self.fixed, "_"], outer=scope.kept_from_locals)
        self._locals: dict[Local, str] = {}

    def reserve(self, name: str) -> None:
        """Keep locals from hiding a global that the body uses."""
        self._names.taken.add(name)

    def name_of(self, local: Local) -> str:
        """Locals with one `.tb` name share a Python name, and so shadow alike."""
        if local in self._locals:
            return self._locals[local]
        if local.name not in self._spellings:
            self._spellings[local.name] = self._names.claim(unmangled(local.name))
        return self._spellings[local.name]

    def set_apart(self, local: Local) -> None:
        """Give a local a name of its own, unlike its namesakes in sibling blocks."""
        self._locals[local] = self.temporary(self.name_of(local))

    def temporary(self, name: str) -> str:
        return self._names.numbered(name)
