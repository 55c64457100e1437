"""The app that the tests name with --app. It is copied beside the package."""

import os
import subprocess
import sys
import time
from pathlib import Path

from desk.runtime import Approve, OutcomeUnknown, Runtime
from desk.shop.refunds import Pay

print("the app is loading")


@Pay.handler
def pay(order):
    with open("paid.log", "a", encoding="utf-8") as log:
        print(order.id, file=log)
    print("paying")
    if order.note == "child":
        subprocess.run([sys.executable, "-c", "print('from a child')"], check=True)
    if Path("broken").exists():
        raise ConnectionError("the bank said \x1b[2J")
    if Path("lost").exists():
        raise OutcomeUnknown("the line went dead")
    while os.path.exists("slow"):
        time.sleep(0.01)
    return order.cents


rt = Runtime(handlers=[pay], grants=["network"])


def lenient():
    decision = Approve(by="robot", roles=["head of finance"])
    return Runtime(handlers=[pay], grants=["network"], human=lambda _: decision)


def with_own_store():
    from desk.runtime.sqlite import SqliteStore

    return Runtime(handlers=[pay], grants=["network"], store=SqliteStore("own.db"))


def faulty():
    return {}["DATABASE_URL"]


def quitting():
    leave = Pay.handler(lambda order: sys.exit(0))
    return Runtime(handlers=[leave], grants=["network"])


def talkative():
    from desk.runtime.testing import Call, GiveUp, Scripted

    pay_7 = Call("Pay", {"order": {"id": "7", "cents": 1}})
    model = Scripted(["Hello \x1b[2J", GiveUp("no idea"), pay_7, "Paid."])
    return Runtime(handlers=[pay], grants=["network"], provider=model)
