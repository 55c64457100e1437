"""The containers that values are held in, where Python has none that is frozen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, NoReturn, TypeVar

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True, slots=True)
class Some(Generic[T_co]):
    """A present Optional that directly holds another: `Some(None)` is not `None`."""

    value: T_co


def _refuse(self: object, *arguments: object, **keywords: object) -> NoReturn:
    raise TypeError("a value never changes; change a copy, such as `to_json` gives")


class FrozenMap(dict[str, T]):
    """A `dict`, so that it equals one and every JSON library writes it."""

    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (dict(self),)


class FrozenList(list[T]):
    """An array in a Json value. A tuple would not equal the data that it came from."""

    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (list(self),)


def mapping(entries: Mapping[str, T]) -> Mapping[str, T]:
    return FrozenMap(entries)
