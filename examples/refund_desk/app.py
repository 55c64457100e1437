"""The refund desk's handlers, on a SQLite ledger."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from desk.refunds import Delivery, IssueRefund, LookUpOrder, Order
from desk.runtime import BusinessError, Runtime, current_call
from desk.runtime.providers import Provider
from desk.runtime.sqlite import SqliteStore

SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (id PRIMARY KEY, customer, item, cents, delivery);
CREATE TABLE IF NOT EXISTS refunds (key PRIMARY KEY, order_id, cents);
INSERT OR IGNORE INTO orders VALUES
    ('1042', 'customer-7', 'teapot', 3400, 'damaged'),
    ('1043', 'customer-8', 'kettle', 5900, 'lost');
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


def own_order(db: sqlite3.Connection, order_id: str) -> Order:
    # The customer comes from the run's labels, so the model cannot choose another.
    row = db.execute(
        "SELECT item, cents, delivery FROM orders WHERE id = ? AND customer = ?",
        (order_id, current_call().labels["customer"]),
    ).fetchone()
    if row is None:
        raise BusinessError(f"this customer has no order {order_id}")
    return Order(id=order_id, item=row[0], paid_cents=row[1], delivery=Delivery(row[2]))


@LookUpOrder.handler(idempotent=True)
def look_up_order(order_id: str) -> Order:
    with current_call().context(Ledger).transaction() as db:
        return own_order(db, order_id)


@IssueRefund.handler(idempotent=True)
def issue_refund(order_id: str, cents: int) -> str:
    # After a crash this runs again with the same key, and pays nothing more.
    key = current_call().idempotency_key
    with current_call().context(Ledger).transaction() as db:
        (refunded,) = db.execute(
            "SELECT total(cents) FROM refunds WHERE order_id = ? AND key != ?",
            (order_id, key),
        ).fetchone()
        left = own_order(db, order_id).paid_cents - int(refunded)
        if not 0 < cents <= left:
            raise BusinessError(f"{left} cents of this order can still be refunded")
        row = key, order_id, cents
        db.execute("INSERT OR IGNORE INTO refunds VALUES (?, ?, ?)", row)
    return f"R-{key[:6]}"


def make_runtime(folder: Path, model: Provider) -> Runtime:
    return Runtime(
        handlers=[look_up_order, issue_refund],
        provider=model,
        grants=["filesystem_read", "filesystem_write"],
        store=SqliteStore(folder / "runs.sqlite"),
        trace_payloads=True,
    )
