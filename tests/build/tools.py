"""Sources and helpers for the tests of the command line."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from tests import forking

REPOSITORY = Path(__file__).parents[2]
BUILD = ("build", "src", "-o", "desk")

SOURCES = {
    "types.tb": """\
module shop.types

define Vat as Int = 20

type Order
    cents is Int
""",
    "sales/prices.tb": """\
module shop.sales.prices

import define Vat from shop.types
import type Order from shop.types

function Gross
    takes order as Order
    gives Int
    do
        give order.cents + order.cents * Vat // 100

tool Quote
    description "Price an order."
    takes order as Order
    gives Int

agent Clerk
    takes order as Order
    gives Int
    responsibility "Price the order."
    uses Quote
    callable_by strategy Price

strategy Price
    takes order as Order
    gives Int
    uses Clerk
    do
        Clerk
            with order as order
            into cents
        give cents
""",
}

APP = """\
from desk.runtime import Runtime
from desk.shop.sales.prices import Quote, gross, price
from desk.shop.types import Order


@Quote.handler
def quote(order: Order) -> int:
    return gross(order=order)


rt = Runtime(handlers=[quote])

if __name__ == "__main__":
    import asyncio

    print(asyncio.run(price(rt, order=Order(cents=100))))
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def edit(file, old, new):
    content = Path(file).read_bytes()
    assert old.encode() in content
    Path(file).write_bytes(content.replace(old.encode(), new.encode()))


def contents(folder):
    """Every file under `folder`, but for bytecode."""
    return {
        file.relative_to(folder).as_posix(): file.read_bytes()
        for file in Path(folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }


def process(*command, cwd=None, **environment):
    status, *outputs = forking.run(command, cwd=cwd, **environment)
    return Result(status, *(text.decode().replace("\r\n", "\n") for text in outputs))


def output_of(*command, **options):
    result = process(*command, **options)
    assert result.status == 0, result.out + result.err
    return result.out.strip()


def python(*arguments, **options):
    return output_of(sys.executable, *arguments, **options)


def tbc_process(*arguments, **options):
    return process(sys.executable, "-m", "tbc", *arguments, **options)


def git(*arguments, cwd):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return output_of(
        "git", *identity, *arguments, cwd=cwd, GIT_CONFIG_GLOBAL=os.devnull
    )


def commit_all(folder):
    git("init", "--quiet", cwd=folder)
    git("add", ".", cwd=folder)
    git("commit", "--quiet", "--message", "All", cwd=folder)
