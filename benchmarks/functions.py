"""Pure `.tb` functions against the same logic on plain frozen dataclasses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, is_dataclass, replace
from enum import StrEnum
from functools import partial
from time import process_time
from timeit import timeit
from typing import Any

from support import HERE, built, desk, print_table

RECORDS = 100_000


class Tier(StrEnum):
    BASIC = "basic"
    GOLD = "gold"


@dataclass(frozen=True, slots=True, kw_only=True)
class Line:
    sku: str
    units: int
    price: float
    tier: Tier


@dataclass(frozen=True, slots=True, kw_only=True)
class Priced:
    label: str
    net: float
    boxes: int


def price_all(lines: Sequence[Line]) -> list[Priced]:
    return [
        Priced(
            label=f"{line.sku} x{line.units}",
            net=line.price * line.units * 0.8,
            boxes=line.units // 12,
        )
        for line in lines
    ]


def gold_total(lines: Sequence[Line]) -> float:
    return sum(
        [x.price * x.units for x in lines if x.tier == Tier.GOLD and x.units > 2]
    )


def discount(lines: Sequence[Line]) -> list[Line]:
    return [replace(line, price=line.price / 2) for line in lines]


def band(line: Line) -> str:
    if line.tier == Tier.GOLD:
        return "gold"
    return "even" if line.units % 2 == 0 and line.price > 10 else "odd"


def first_missing(lines: Sequence[Line]) -> str | None:
    for line in lines:
        if band(line) == "none":
            return line.sku
    return None


def catalogue(lines: Sequence[Line]) -> str:
    return ",".join(sorted([line.sku for line in lines if len(line.sku) > 2]))


def worth(line: Line) -> float:
    return line.price * line.units


def make_lines(line: Callable[..., Any], tier: type[StrEnum]) -> list[Any]:
    tiers = list(tier)
    return [
        line(sku=f"s{n * 7919 % RECORDS}", units=n % 50, price=n / 8, tier=tiers[n % 2])
        for n in range(RECORDS)
    ]


def plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return astuple(value) if is_dataclass(value) else value


def compare(
    name: str, ours: Callable[[], Any], by_hand: Callable[[], Any]
) -> list[str]:
    assert plain(ours()) == plain(by_hand()), name
    once = partial(timeit, timer=process_time, number=1)
    pairs = [(once(ours), once(by_hand)) for _ in range(9)]
    tb, hand = map(min, zip(*pairs, strict=True))
    return [name, f"{tb * 1e3:.1f}", f"{hand * 1e3:.1f}", f"{tb / hand:.2f}"]


def rows() -> Iterator[list[str]]:
    pricing = desk("pricing")
    make_ours = partial(make_lines, pricing.Line, pricing.Tier)
    make_plain = partial(make_lines, Line, Tier)
    yield compare("Make records from Python", make_ours, make_plain)
    ours, by_hand = make_ours(), make_plain()
    for title, function in {
        "Map to new records": price_all,
        "Filter and sum": gold_total,
        "Copy with a change": discount,
        "Loop, call and match": first_missing,
        "Sort and join": catalogue,
    }.items():
        generated = partial(getattr(pricing, function.__name__), lines=ours)
        yield compare(title, generated, partial(function, by_hand))
    our_worth = pricing.worth
    yield compare(
        "Call a one-line function for each",
        lambda: [our_worth(line=line) for line in ours],
        lambda: [worth(line=line) for line in by_hand],
    )


if __name__ == "__main__":
    with built(HERE / "functions.tb"):
        print_table([f"{RECORDS:,} records", ".tb, ms", "By hand, ms", "Ratio"], rows())
