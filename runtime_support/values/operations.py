"""The built-ins on Texts, Lists and Maps. Each counts its work before it does it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeVar, cast, overload

from ..errors import BusinessError
from .containers import JSON
from .decimals import decimal_text, to_decimal
from .immutable import FrozenList, FrozenMap, Some
from .json_syntax import MAX_DEPTH, TOO_DEEP, json_text
from .records import Record, slots_of
from .work import CHARACTERS_MADE, CHARACTERS_READ, RECORD, counted, sized, spend

T = TypeVar("T")
U = TypeVar("U")

_COMPOUND = (Record, Some, tuple, list, Mapping)


def concat(first: Sequence[T], second: Sequence[T]) -> tuple[T, ...]:
    spend(len(first) + len(second))
    return (*first, *second)


def join(texts: Sequence[str], separator: str) -> str:
    characters = sum(map(len, counted(texts))) + len(separator) * len(texts)
    spend(characters // CHARACTERS_MADE)
    return separator.join(texts)


def split(text: str, separator: str) -> tuple[str, ...]:
    if not separator:
        raise BusinessError("cannot split at an empty separator")
    spend(sized(text).count(separator) * RECORD)
    return tuple(text.split(separator))


def sort(items: Sequence[T]) -> tuple[T, ...]:
    spend(len(items) * (1 + len(items).bit_length() // 8))
    return tuple(sorted(cast(Sequence[Any], items)))


def keys(entries: Mapping[str, object]) -> tuple[str, ...]:
    return tuple(counted(entries))


def values(entries: Mapping[str, T]) -> tuple[T, ...]:
    return tuple(counted(entries).values())


def or_else(optional: T | None, other: T) -> T:
    return other if optional is None else optional


def or_compute(optional: T | None, other: Callable[[], U]) -> T | U:
    return other() if optional is None else optional


def item(items: Sequence[T], index: int) -> T | None:
    return items[index] if -len(items) <= index < len(items) else None


@overload
def some_item(items: Sequence[T], index: int) -> Some[T] | None: ...
@overload
def some_item(items: Mapping[str, T], index: str) -> Some[T] | None: ...
def some_item(items: Any, index: Any) -> Some[T] | None:
    """An item that is itself an Optional, where none must differ from no item."""
    if isinstance(items, Mapping):
        return Some(items[index]) if index in items else None
    return Some(items[index]) if -len(items) <= index < len(items) else None


def is_in(part: object, whole: Sequence[object]) -> bool:
    """`in`, for a List or a Text."""
    if isinstance(whole, str):
        spend(len(whole) // CHARACTERS_READ)
        return cast(str, part) in whole
    if isinstance(part, str):
        spend(len(whole) * (1 + len(part) // 1024) // 4)
        return part in whole
    if isinstance(part, _COMPOUND) or part in (0, 1):
        return any(equal(each, part) for each in counted(whole))
    spend(len(whole) // 4)
    return part in whole


def _parts(value: Record | Some[object]) -> list[object]:
    if isinstance(value, Some):
        return [value.value]
    return [getattr(value, slot.python) for slot in slots_of(type(value))]


def equal(left: object, right: object) -> bool:
    """`==`. Python's would take true for 1 and a list for no tuple, and go through
    shared parts for as long as it takes."""
    pairs = [(left, right)]
    while pairs:
        left, right = pairs.pop()
        if left is right:
            continue
        if isinstance(left, Record | Some) and type(left) is type(right):
            left, right = _parts(left), _parts(cast(Record, right))
        elif isinstance(left, Mapping) and isinstance(right, Mapping):
            if counted(left).keys() != right.keys():
                return False
            left, right = [*left.values()], [right[key] for key in left]
        if isinstance(left, tuple | list) and isinstance(right, tuple | list):
            if len(left) != len(right):
                return False
            spend(RECORD + 2 * len(left))
            pairs += zip(left, right, strict=True)
        elif isinstance(left, bool) != isinstance(right, bool) or left != right:
            return False
        elif isinstance(left, str) and len(left) > CHARACTERS_READ:
            spend(len(left) // 1024)
    return True


def unique(items: Sequence[T]) -> tuple[T, ...]:
    """The first of each value."""
    firsts: dict[Hashable, T] = {}
    for each in counted(items):
        firsts.setdefault(_identity(each, 0), each)
    return tuple(firsts.values())


def _identity(value: object, depth: int) -> Hashable:
    """Alike for values that are `equal`. A number goes by its text, because numbers
    can be chosen so that their hashes collide."""
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        digits = decimal_text(
            Decimal.from_float(value) if type(value) is float else to_decimal(value)
        )
        return Decimal, digits.rstrip("0").rstrip(".") if "." in digits else digits
    if not isinstance(value, _COMPOUND):
        return value
    if depth > MAX_DEPTH:
        raise BusinessError(f"a value is {TOO_DEEP}")
    spend(RECORD)
    if isinstance(value, Mapping):
        entries = counted(value).items()
        return frozenset([(key, _identity(each, depth + 1)) for key, each in entries])
    if isinstance(value, tuple | list):
        return list, *[_identity(each, depth + 1) for each in counted(value)]
    return id(type(value)), *[_identity(each, depth + 1) for each in _parts(value)]


def text_of_json(value: object) -> str:
    return sized(json_text(JSON.encode(value)))


def frozen(value: T) -> T:
    """The value with every list in it as a tuple, and every dict frozen."""
    held: object = value
    if isinstance(value, Some):
        held = Some(frozen(value.value))
    elif isinstance(value, Mapping):
        held = FrozenMap({key: frozen(each) for key, each in counted(value).items()})
    elif isinstance(value, Sequence) and not isinstance(value, str | FrozenList):
        held = tuple([frozen(each) for each in counted(value)])
    return cast(T, held)
