"""Pieces of the checker's messages. Each stays short however large the program is."""

from collections.abc import Iterable, Sequence
from itertools import islice

from tbc.check.types import Named, Type, innermost

MOST_LISTED = 12


def a(noun: str) -> str:
    """`an agent`, `a tool`"""
    return f"an {noun}" if noun[0] in "aeio" else f"a {noun}"


def listing(names: Iterable[str], conjunction: str = "and") -> str:
    """`` `a`, `b` and `c` ``"""
    words = [f"`{name}`" for name in islice(names, MOST_LISTED + 1)]
    if len(words) > MOST_LISTED:
        words[-1] = "others"
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def trail(steps: Sequence[object]) -> str:
    """`a → b → a`, without the middle of a long one."""
    if len(steps) > MOST_LISTED:
        half = MOST_LISTED // 2
        steps = [*steps[:half], f"({len(steps) - 2 * half} more)", *steps[-half:]]
    return " → ".join(map(str, steps))


def told_apart(first: Type, second: Type) -> tuple[str, str]:
    """Two different types, with their modules if the names alone are the same."""
    if str(first) == str(second):
        return _qualified(first), _qualified(second)
    return str(first), str(second)


def _qualified(type: Type) -> str:
    inner = innermost(type)
    module = inner.ref.module if isinstance(inner, Named) else ""
    prefix = f"{module}." if module else "the built-in "
    return f"{str(type).removesuffix(str(inner))}{prefix}{inner}"
