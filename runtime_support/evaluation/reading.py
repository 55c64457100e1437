"""What all the parts of a case use to read their JSON, and to say where it is wrong."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec

from ..declared.declarations import Declaration
from ..values import Mismatch, describe

S = TypeVar("S", bound=msgspec.Struct)
T = TypeVar("T")


@contextmanager
def under(step: str) -> Iterator[None]:
    try:
        yield
    except Mismatch as mismatch:
        raise mismatch.under(step) from None


def only_keys(keys: Iterable[str], allowed: Collection[str]) -> None:
    for key in keys:
        if key not in allowed:
            raise Mismatch(f"unknown key {key!r} (the keys are: {', '.join(allowed)})")


def shaped(data: object, shape: type[S]) -> S:
    if not isinstance(data, dict):
        keys = ", ".join(shape.__struct_fields__)
        raise Mismatch(f"expected an object (its keys: {keys}), got {describe(data)}")
    only_keys(data, shape.__struct_fields__)
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        raise Mismatch(str(error).replace("`$.", "`")) from None


def each(name: str, items: Iterable[object], read: Callable[[object], T]) -> list[T]:
    found = []
    for index, item in enumerate(items):
        with under(f"{name}[{index}]"):
            found.append(read(item))
    return found


def named(name: str, among: Collection[Declaration], what: str) -> Declaration:
    """By its `.tb` name, with as much of its module as tells it from the others."""
    found = [each for each in among if each.qualified == name] or [
        each for each in among if each.qualified.endswith(f".{name}")
    ]
    if len(found) == 1:
        return found[0]
    if found:
        either = " or ".join(each.qualified for each in found)
        raise Mismatch(f"{name!r} could be {either}")
    known = ", ".join(each.name for each in among) or "none"
    raise Mismatch(f"the entry reaches no {what} {name!r} (it reaches: {known})")
