"""Types as the compiler writes them, by hand, so that no build stands in between."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

from runtime_support.values import generated as tb

record = dataclass(frozen=True, slots=True, kw_only=True)


class Reason(tb.Enum):
    NO_LONGER_NEEDED = "no longer needed", "no_longer_needed"
    LATE = "late"


@record
class Card(tb.Record):
    id: str
    number: Annotated[str, tb.Field(hidden=True)] = ""


@record
class Voucher(tb.Record):
    id: str
    rest: Payment | None = None


Payment = Card | Voucher
Sourced = Annotated[Card | Voucher, tb.Tags({Card: "card"}, key="source")]
Loose = Card | Decimal | bool | Sequence[int]
Tree = int | Sequence[Annotated["Tree", tb.Later(__name__)]]


@record
class Order(tb.Record):
    id: Annotated[str, tb.Field(pattern="W[0-9]{7}")]
    paid: Annotated[Decimal, tb.Field(places=2, min=0, max=Decimal("99.5"))]
    card: Card | None
    tags: Annotated[Mapping[str, int], tb.Field(length=(1, None))] = tb.mapping(
        {"a": 1}
    )


@record
class Everything(tb.Record):
    text: str
    flag: bool
    count: int
    rate: float
    amount: Decimal
    day: datetime.date
    moment: datetime.datetime
    wait: datetime.timedelta
    reason: Reason
    file: tb.File
    extra: tb.Json
    prices: Mapping[str, Sequence[Decimal]]
    payment: Payment
    sourced: Sourced | None
    loose: Sequence[Loose]
    tree: Tree
    from_: Annotated[tb.Some[str | None] | None, tb.Field(name="from")]


def refund(
    rt,
    *,
    customer: str,
    order: Order,
    amount: Annotated[Decimal, tb.Field(places=2, description="In euros.")] = 0,
    reason: Annotated[Reason, tb.Field(default=Reason.LATE)],
) -> None:
    """A declaration's parameters."""
