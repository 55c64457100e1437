"""How a value that does not fit its type is reported."""

from __future__ import annotations

from decimal import Decimal
from enum import Enum

import msgspec

from ..errors import InvalidValue

_LONGEST_QUOTE = 60


class Mismatch(Exception):
    """A value that does not fit. Each container that it leaves extends `path`."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""

    def under(self, step: str) -> Mismatch:
        self.path = step + self.path
        return self

    def under_key(self, key: object) -> Mismatch:
        quotable = isinstance(key, str) and len(key) <= _LONGEST_QUOTE
        return self.under(f"[{key!r}]" if quotable else f"[{describe(key)}]")

    def invalid(self, root: str = "", declared_at: str | None = None) -> InvalidValue:
        place = (root + self.path).lstrip(".")
        error = InvalidValue(f"{place}: {self.problem}" if place else self.problem)
        error.declared_at = declared_at
        return error


def describe(value: object) -> str:
    """A value in a few words. Text is quoted whole or not at all, because a secret
    that had been cut short could no longer be found and scrubbed."""
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, str):
        short = len(value) <= _LONGEST_QUOTE
        return f"the text {value!r}" if short else f"a text of {len(value)} characters"
    if value is None or isinstance(value, bool):
        return msgspec.json.encode(value).decode()
    if isinstance(value, int) and value.bit_length() > 128:
        return "a very large number"
    if isinstance(value, int | float):
        return f"the number {value!r}"
    if isinstance(value, Decimal):
        short = len(str(value)) <= _LONGEST_QUOTE
        return f"the number {value}" if short else "a very long number"
    if isinstance(value, list | tuple):
        return "a list"
    if isinstance(value, dict):
        return "an object"
    return f"a value of type {type(value).__name__}"
