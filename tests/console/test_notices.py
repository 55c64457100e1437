"""Each new request is told of at least once."""

import asyncio
from base64 import b64encode
from decimal import Decimal

import pytest
import standardwebhooks
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.console.support import Company, invoice, payables, runtime, server
from tests.server.claiming import STORES, address_of
from tests.server.processes import ACCESS, Site
from tests.server.support import PATIENCE, Client, listening, until

SECRET = f"whsec_{b64encode(b'a secret for the notices').decode()}"
PUBLIC = {"public_url": "https://desk.example.com/agents/"}


@pytest.fixture
def company(request, tmp_path):
    return Company(address_of(getattr(request, "param", "sqlite"), tmp_path))


def receiver(events, statuses):
    """Keeps each event that is rightly signed, and gives the statuses in turn."""

    async def receive(request):
        event = standardwebhooks.Webhook(SECRET).verify(
            await request.body(), dict(request.headers)
        )
        events.append((request.headers["webhook-id"], event))
        return Response(None, statuses.pop(0), {"location": "/"})

    return listening(Starlette(routes=[Route("/", receive, methods=["POST"])]))


async def test_a_webhook_is_signed_and_sent_until_it_is_taken(company, caplog):
    events = []
    async with receiver(events, [500, 307, 204, 204]) as hook:
        notify = server.NoticeWebhook(f"{hook.url}/?key=private", SECRET)
        async with company.serving(notify=notify, **PUBLIC):
            asked = await company.request(
                payables.pay_invoice, run={"id": "r 17"}, **invoice()
            )
            for status in (500, 307):
                await until(lambda status=status: f"answered {status}" in caplog.text)
                company.clock.advance(61)
            await until(lambda: len(events) == 3)
            later = await company.claim()
            await until(lambda: len(events) == 4)
    assert events[0] == events[1] == events[2]
    assert events[3][1]["data"]["id"] == later.id
    assert events[3][0] != events[0][0]
    data = events[0][1]["data"]
    link = f"https://desk.example.com/agents/console/?request=r+17%3A{asked.position}"
    assert (data["link"], data["summary"]) == (link, "Invoice from Northwind Supply")
    assert "12480" not in str(events[0])
    assert "private" not in "".join(
        record.getMessage()
        for record in caplog.records
        if record.levelname == "WARNING"
    )


@pytest.mark.parametrize("company", STORES, indirect=True)
async def test_a_notice_outlives_its_server(company):
    async with company.runtime() as rt:
        await rt.for_run(id="r1").start(
            payables.reimburse, employee="employee-12", amount=Decimal(5)
        )
    cut_short, told = [], []

    async def hang(notice):
        cut_short.append(notice)
        await asyncio.Event().wait()

    async with company.serving(notify=hang, **PUBLIC):
        await until(lambda: cut_short)
    company.clock.advance(61)
    async with company.serving(notify=told.append, **PUBLIC):
        await until(lambda: told)
        later = await company.claim()
        await until(lambda: len(told) == 2)
        company.clock.advance(61)
        last = await company.claim()
        await until(lambda: told[-1].request.id == last.id)
    assert told[0] == cut_short[0]
    assert [n.request.run_id for n in told] == ["r1", later.run_id, last.run_id]


async def test_the_command_line_sends_notices(tmp_path):
    events = []
    async with receiver(events, [204]) as hook:
        notify = f'[notify]\nurl = "{hook.url}"\nsecret_env = "NOTICE_SECRET"\n'
        site = Site(tmp_path, access=ACCESS + notify)
        site.environment["NOTICE_SECRET"] = SECRET
        process = await site.start(
            *("--access=access.toml", "--trigger=Refunds", "--prefix=/v1"),
            "--public-url=https://desk.example.com",
        )
        try:
            line = await asyncio.wait_for(process.stderr.readline(), PATIENCE)
            assert line.startswith(b"serving on"), line
            async with Client(line.split()[-1].decode()) as client:
                run_id = await client.fire("/refunds", {"order": "7"})
                [(_, event)] = await until(lambda: events)
                link = event["data"]["link"].removeprefix("https://desk.example.com")
                assert link.startswith(f"/v1/console/?request={run_id}")
                assert (await client.get(link, None)).status == 200
        finally:
            process.kill()
            await process.communicate()


async def test_a_slip_in_the_set_up_stops_the_start(company):
    async with company.runtime() as rt:
        for options, words in [
            ({"notify": print}, "--public-url"),
            ({"notify": print, "public_url": "desk.example.com"}, "https://"),
            ({"notify": print, "public_url": "https://example.com/?a"}, "query"),
            ({"notify": "https://example.com", **PUBLIC}, "NoticeWebhook"),
        ]:
            with pytest.raises(runtime.SetupError, match=words):
                company.server(rt, **options)
    for url, secret, words in [
        ("ftp://example.com", SECRET, "https://"),
        ("https://example.com", "short", "16 characters"),
        ("https://example.com", "this is not base64!", "base64"),
    ]:
        with pytest.raises(runtime.SetupError, match=words):
            server.NoticeWebhook(url, secret)
