import asyncio
from decimal import Decimal

import pytest
from app import Books, make_runtime
from demo import INBOX, next_move, settle
from desk.runtime import BusinessError
from desk.runtime.testing import Scripted


@pytest.fixture
def books():
    return Books()


@pytest.fixture
def pay(books, tmp_path):
    async def run(name):
        model = Scripted(next_move)
        async with make_runtime(model, books, tmp_path / "runs.sqlite") as rt:
            return await settle(rt, INBOX / name)

    return lambda name: asyncio.run(run(name))


def test_an_invoice_is_paid_once_to_the_account_on_file(pay, books):
    assert b"XX99-6666" in (INBOX / "teapots.pdf").read_bytes()
    pay("teapots.pdf")
    with pytest.raises(BusinessError, match="already"):
        pay("teapots.pdf")
    assert list(books.payments.values()) == [("GB00-1111", Decimal("408.00"))]


def test_the_ledger_is_reversed_when_the_bank_refuses(pay, books):
    with pytest.raises(BusinessError, match="closed"):
        pay("kettle.pdf")
    assert [amount for _, amount in books.entries] == [59, -59]


def test_a_total_that_does_not_add_up_reaches_no_one(pay, books):
    with pytest.raises(BusinessError, match="do not add up"):
        pay("wrong-total.pdf")
    assert books.entries == []
