"""The compiled `payables.tb`, served on uvicorn, and people with browsers."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlencode

from playwright.async_api import expect

from tests.packages import compile_tb
from tests.server.support import ACME, GLOBEX, listening, token, until
from tests.view.browser import serious_faults

expect.set_options(timeout=15_000)

SOURCE = Path(__file__).with_name("payables.tb").read_text("utf-8")
desk = compile_tb(SOURCE, features=["postgres", "server", "temporal"])
payables, runtime = desk.module("payables"), desk.runtime
server, testing = desk.module("runtime.server"), desk.module("runtime.testing")

PEOPLE = [
    *(server.Principal(name, ["finance"], ACME) for name in ("ana", "ben")),
    server.Principal("cy", [], ACME, ["decide"]),
    server.Principal("dee", [], ACME, ["chat"]),
    server.Principal("gus", ["finance"], GLOBEX),
    server.Principal("oncall", may=["read", "operate"]),
]
IMAGE = runtime.File(
    name="stamp.gif",
    media_type="image/gif",
    data=b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;",
)


def invoice(**changes):
    lines = [("Steel shelving", 12, "899.00"), ("Delivery and fitting", 1, "1692.50")]
    return {
        "vendor": payables.Vendor(name="Northwind Supply", account="DE89 3704 0044"),
        "amount": Decimal("12480.50"),
        "due": date(2027, 2, 1),
        "method": payables.Method("bank_transfer"),
        "received": datetime(2027, 1, 2, 9, 30, tzinfo=UTC),
        "terms": timedelta(days=30),
        "note": "Matches purchase order 4471.",
        "lines": [
            payables.Line(item=item, quantity=quantity, price=Decimal(price))
            for item, quantity, price in lines
        ],
        "scans": [IMAGE],
    } | changes


class Company:
    """Its bank raises each of `troubles` in turn, and waits while `open` is clear."""

    def __init__(self, address, package=desk):
        self.address, self.package = address, package
        self.paid, self.troubles = [], []
        self.open = asyncio.Event()
        self.open.set()
        self.clock = package.module("runtime.testing").FakeClock()

    def runtime(self):
        module = self.package.module("payables")

        async def transfer(vendor, amount):
            await self.open.wait()
            if self.troubles:
                raise self.troubles.pop(0)
            self.paid.append((vendor, str(amount)))
            return module.Receipt(reference="TX-1", fee=Decimal("0.30"))

        store_at = self.package.module("runtime.cli.store_option").store_at
        return self.package.runtime.Runtime(
            handlers=[
                module.Transfer.handler(transfer),
                module.FindVendor.handler(lambda name: name),
            ],
            store=store_at(self.address, True),
            clock=self.clock,
        )

    def server(self, rt, **options):
        served = self.package.module("runtime.server")
        people = {
            token(p.id): served.Principal(p.id, p.roles, p.labels, p.may)
            for p in PEOPLE
        }
        return served.Server(rt, **{"authenticate": served.Tokens(people)} | options)

    @asynccontextmanager
    async def serving(self, **options):
        async with (
            self.runtime() as self.rt,
            listening(self.server(self.rt, **options)) as self.client,
        ):
            self.url = f"{self.client.url}/console/"
            yield self

    async def start(self, entry, status="paused", run=None, **arguments):
        """The run, once it has this status. `run` holds options of `for_run`."""
        rt = self.rt.for_run(**{"labels": ACME, "initiator": "dee"} | (run or {}))
        return await self.reached(await rt.start(entry, **arguments), status)

    async def reached(self, run_id, status):
        async def has_status():
            return (await self.rt.store.summary(run_id)).status == status

        await until(has_status)
        return await self.rt.store.run(run_id)

    async def request(self, entry, **arguments):
        [request] = (await self.start(entry, **arguments)).open_requests
        return request

    def claim(self, amount="42.00", employee="employee-12", **options):
        return self.request(
            payables.reimburse, employee=employee, amount=Decimal(amount), **options
        )

    def pay_now(self, status, **options):
        return self.start(
            payables.pay_now, status, vendor="Contoso", amount=Decimal(900), **options
        )

    def get(self, route, who="ana", headers=None, **query):
        return self.client.get(f"/console/api/{route}?{urlencode(query)}", who, headers)

    def post(self, route, id, who, **body):
        path = f"/console/api/{route}?{urlencode({'id': id})}"
        return self.client.post(path, body, who)


class Visitors:
    """Each has a browser profile of their own. Any script error or breach of the
    page's policy is a fault."""

    def __init__(self, browser):
        self.browser, self.contexts, self.faults = browser, [], []

    async def stranger(self, url, **options):
        options = {"locale": "en-GB", "timezone_id": "Europe/Berlin"} | options
        self.contexts.append(context := await self.browser.new_context(**options))
        context.set_default_timeout(15_000)
        page = await context.new_page()
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        await page.expose_function("breached", lambda what: self.faults.append(what))
        await page.add_init_script(
            "addEventListener('securitypolicyviolation', "
            "event => breached(event.violatedDirective))"
        )
        await page.goto(url)
        return page

    async def signed_in(self, who, url, place=None, **options):
        page = await self.stranger(f"{url}?{urlencode(place or {})}", **options)
        await page.get_by_label("Access token").fill(token(who))
        await page.keyboard.press("Enter")
        await page.get_by_role("button", name="Sign out").wait_for()
        return page

    async def close(self):
        for context in self.contexts:
            await context.close()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def sees(page, *texts):
    for text in texts:
        await expect(page.locator("main")).to_contain_text(text, use_inner_text=True)


async def tab_to(page, target):
    """By the Tab key alone."""
    await target.wait_for()
    for _ in range(60):
        if await target.evaluate("it => it === document.activeElement"):
            return
        await page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {target}")


async def is_usable(page):
    """On a dark phone and a light desktop: nothing serious, and nothing cut off."""
    for width, scheme in [(375, "dark"), (1280, "light")]:
        await page.set_viewport_size({"width": width, "height": 800})
        await page.emulate_media(color_scheme=scheme)
        assert await serious_faults(page) == []
        assert await page.evaluate("document.documentElement.scrollWidth") <= width
