"""What a host passes to a store, as a `Storage` expects it."""

from collections.abc import Mapping
from datetime import datetime
from math import isnan

from ...errors import SetupError
from ...values import TEXT, Mismatch

# More than a store holds of anything, and a number that every database takes.
MOST = (1 << 31) - 1


def labels(given: Mapping[str, str] | None) -> dict[str, str]:
    if not isinstance(given, Mapping | None):
        raise SetupError(f"labels takes a dict, not {type(given).__name__}")
    try:
        return {TEXT.check(k): TEXT.check(v) for k, v in (given or {}).items()}
    except Mismatch as mismatch:
        raise SetupError(mismatch.invalid("labels").message) from None


def count(name: str, given: object) -> int:
    if type(given) is not int:
        raise SetupError(f"{name} takes a whole number, not {given!r}")
    if given < 0:
        raise SetupError(f"{name} cannot be negative, and is {given}")
    return min(given, MOST)


def limit(given: int | None) -> int | None:
    return None if given is None else count("limit", given)


def moment(name: str, given: object) -> float:
    """SQLite takes any text to be later than any number, and would prune all."""
    if isinstance(given, datetime) and given.tzinfo:
        return given.timestamp()
    if isinstance(given, int | float) and not isnan(given):
        return float(given)
    raise SetupError(
        f"{name} takes seconds since the epoch, or a datetime with a time zone, "
        f"not {given!r}"
    )
