"""The payables desk's handlers. Its rules are all in `payables.tb`."""

from decimal import Decimal
from pathlib import Path

from desk.payables import (
    BankPay,
    FindVendor,
    Invoice,
    PostLedger,
    ReverseLedger,
    Vendor,
)
from desk.runtime import BusinessError, Runtime, current_call
from desk.runtime.providers import Provider
from desk.runtime.sqlite import SqliteStore

ACCOUNTS = {"Teapot Works": "GB00-1111", "Kettle Supply": "GB00-2222"}
CLOSED_ACCOUNTS = {"GB00-2222"}


class Books:
    """Stands in for a ledger and a bank."""

    def __init__(self) -> None:
        self.entries: list[tuple[str, Decimal]] = []
        self.payments: dict[str, tuple[str, Decimal]] = {}

    async def find_vendor(self, name: str) -> Vendor:
        if name not in ACCOUNTS:
            raise BusinessError(f"{name} is not a vendor of ours")
        return Vendor(name=name, account=ACCOUNTS[name])

    async def post(self, invoice: Invoice) -> int:
        name = f"{invoice.vendor} {invoice.number}"
        if sum(amount for entry, amount in self.entries if entry == name):
            raise BusinessError(f"invoice {name} is in the ledger already")
        self.entries.append((name, invoice.total))
        return len(self.entries) - 1

    async def reverse(self, entry: int) -> None:
        name, amount = self.entries[entry]
        self.entries.append((name, -amount))

    async def pay(self, account: str, amount: Decimal) -> str:
        if account in CLOSED_ACCOUNTS:
            raise BusinessError("the bank refused: that account is closed")
        key = current_call().idempotency_key  # the same after a crash
        self.payments[key] = account, amount
        return f"P-{key[:6]}"


def make_runtime(
    model: Provider | None = None,
    books: Books | None = None,
    store: Path = Path("runs.sqlite"),
) -> Runtime:
    books = books or Books()
    return Runtime(
        handlers=[
            FindVendor.handler(books.find_vendor),
            PostLedger.handler(books.post),
            ReverseLedger.handler(books.reverse),
            BankPay.handler(books.pay, idempotent=True),
        ],
        provider=model,
        grants=["external_api"],
        store=SqliteStore(store),
    )
