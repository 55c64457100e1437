"""The one allocator of Python identifiers.

A name is the author's wherever Python allows. Public names (declarations, fields,
parameters, members) are settled first and depend only on their own declaration or
module; imports, helpers and locals then step around them.
"""

import keyword
import re
from collections.abc import Container, Iterable, Iterator
from itertools import count
from typing import Final

from tbc.check.program import Declaration, Enum, Module, Record, Signed

KEYWORDS: Final = frozenset(keyword.kwlist)
_NOT_A_FIELD: Final = KEYWORDS | {"self"}
_NOT_A_PARAMETER: Final = _NOT_A_FIELD | {"rt"}
_WORD_START: Final = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class Namespace:
    """Hands out names that differ from each other and from the reserved ones.

    `outer` reserves more, and is not copied: many namespaces can share a large one.
    """

    def __init__(
        self, reserved: Iterable[str] = (), outer: Container[str] = ()
    ) -> None:
        self.taken = set(reserved)
        self._outer = outer
        self._numbers: dict[str, Iterator[int]] = {}

    def claim(self, name: str) -> str:
        """`name`, with as many trailing underscores as make it free."""
        while self._is_taken(name) or name in KEYWORDS:
            name += "_"
        self.taken.add(name)
        return name

    def numbered(self, name: str) -> str:
        """The first free of `name`, `name_2`, `name_3`: for one more of the same."""
        if self._is_taken(name):
            numbers = self._numbers.setdefault(name, count(2))
            candidates = (f"{name}_{number}" for number in numbers)
            name = next(each for each in candidates if not self._is_taken(each))
        return self.claim(name)

    def _is_taken(self, name: str) -> bool:
        return name in self.taken or name in self._outer


def snake_case(symbol: str) -> str:
    """`ParseHTTPReply` gives `parse_http_reply`."""
    return _WORD_START.sub("_", symbol).lower()


def unmangled(name: str) -> str:
    """`__x` gives `_x_`: Python rewrites or reserves names that start with `__`."""
    return f"_{name.lstrip('_') or 'blank'}_" if name.startswith("__") else name


def declaration_names(module: Module, submodules: Iterable[str]) -> dict[str, str]:
    """The Python name of each declaration but memories, which have no code."""
    names = Namespace(submodules)
    return {
        each.ref.name: names.claim(_conventional(each))
        for each in module.declarations
        if each.kind != "memory"
    }


def inner_names(declaration: Record | Enum | Signed) -> dict[str, str]:
    """The Python name of each field, member or parameter."""
    if isinstance(declaration, Enum):
        names = Namespace()
        return {each: names.claim(_member(each)) for each in declaration.members}
    if isinstance(declaration, Record):
        names = Namespace(_NOT_A_FIELD)
        written = [each.name for each in declaration.fields]
    else:
        names = Namespace(_NOT_A_PARAMETER)
        written = [each.name for each in declaration.parameters]
    return {each: names.claim(unmangled(each)) for each in written}


def _conventional(declaration: Declaration) -> str:
    name = declaration.ref.name
    if declaration.kind in ("function", "skill", "strategy"):
        return snake_case(name)
    is_constant = declaration.kind in ("define", "trigger")
    return snake_case(name).upper() if is_constant else name


def _member(name: str) -> str:
    # Enum keeps `_x_`, `__x__` and `_Class__x` for itself, and a clash would turn `_x`
    # into the first of those.
    return ("MEMBER" if name.startswith("_") else "") + name.upper()
