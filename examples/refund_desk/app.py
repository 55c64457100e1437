"""The refund desk's handlers, on a SQLite ledger. Its rules are in `refunds.tb`."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path

from desk.refunds import Delivery, FindOrder, Order, Pay
from desk.runtime import BusinessError, Runtime, current_call
from desk.runtime.providers import Provider
from desk.runtime.sqlite import SqliteStore

SCHEMA = """
CREATE TABLE IF NOT EXISTS orders
    (id PRIMARY KEY, customer, item, paid, delivery, card);
CREATE TABLE IF NOT EXISTS refunds (key PRIMARY KEY, order_id, amount);
INSERT OR IGNORE INTO orders VALUES
    ('1042', 'customer-7', 'teapot', '34.00', 'damaged', '4111 1111'),
    ('1043', 'customer-8', 'kettle', '59.00', 'lost', '5500 0000');
"""


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path
        with closing(sqlite3.connect(path)) as db:
            db.executescript(SCHEMA)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db


def refunded_of(db: sqlite3.Connection, order_id: str, but_for: str = "") -> Decimal:
    rows = db.execute(
        "SELECT amount FROM refunds WHERE order_id = ? AND key != ?",
        (order_id, but_for),
    )
    return sum((Decimal(amount) for (amount,) in rows), Decimal("0.00"))


@FindOrder.handler
def find_order(customer: str, id: str) -> Order:
    with current_call().context(Ledger).transaction() as db:
        row = db.execute(
            "SELECT item, paid, delivery, card FROM orders "
            "WHERE id = ? AND customer = ?",
            (id, customer),
        ).fetchone()
        refunded = refunded_of(db, id)
    if row is None:
        raise BusinessError(f"this customer has no order {id}")
    item, paid, delivery, card = row
    return Order(
        id=id,
        item=item,
        paid=Decimal(paid),
        refunded=refunded,
        delivery=Delivery(delivery),
        card=card,
    )


@Pay.handler(idempotent=True)
def pay(order: Order, amount: Decimal) -> str:
    # After a crash this runs again with the same key, and pays nothing more.
    key = current_call().idempotency_key
    with current_call().context(Ledger).transaction() as db:
        # The rules have judged the order as it was read, and another run may be at it.
        if refunded_of(db, order.id, but_for=key) != order.refunded:
            raise BusinessError("the order has changed meanwhile: look at it again")
        row = key, order.id, str(amount)
        db.execute("INSERT OR IGNORE INTO refunds VALUES (?, ?, ?)", row)
    return f"R-{key[:6]}"


def make_runtime(folder: Path, model: Provider) -> Runtime:
    return Runtime(
        handlers=[find_order, pay],
        provider=model,
        store=SqliteStore(folder / "runs.sqlite"),
        trace_payloads=True,
    )
