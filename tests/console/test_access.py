"""Who gets in, from where, and what each is shown."""

import pytest
from playwright.async_api import expect
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, RedirectResponse
from starlette.routing import Route

from tests.console.support import (
    Company,
    button,
    invoice,
    payables,
    runtime,
    sees,
    server,
)
from tests.server.claiming import STORES
from tests.server.support import ACME, GLOBEX, listening, token

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def cookie_of(company, who="ana"):
    reply = await company.post("sign-in", "", None, token=token(who))
    return {"Cookie": reply.headers["Set-Cookie"].partition(";")[0]}


async def inbox_of(company, who):
    return [row["id"] for row in (await company.get("inbox", who)).data["requests"]]


async def test_a_stranger_gets_the_pages_and_no_data(company):
    client, routes = company.client, company.server(company.rt).routes
    guarded = [r for r in routes if "/console/api/" in r.path and "sign-" not in r.path]
    assert len(guarded) == 10
    for route in guarded:
        for headers in ({}, {"Cookie": "tb_console=%0A%C3%A9"}):
            reply = await client.send(min(route.methods), route.path, None, headers)
            assert reply.status == 401
    page = await client.get("/console", None)
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    for name in ("..%2Fapp.py", "console/index.html", "absent.js"):
        assert (await client.get(f"/console/pages/{name}", None)).status == 404
    tag = (await client.get("/console/pages/base.css", None)).headers["ETag"]
    again = await client.get("/console/pages/base.css", None, {"If-None-Match": tag})
    assert again.status == 304


async def test_it_can_be_turned_off(tmp_path):
    async with Company(str(tmp_path / "runs.db")).serving(console=False) as company:
        assert (await company.client.get("/console/", "ana")).status == 404


async def test_a_hosts_own_tokens_sign_in_and_it_may_read_the_body(tmp_path):
    async def authenticate(request):
        await request.body()
        if request.headers.get("authorization") == f"Bearer {token('ana')}":
            return server.Principal("ana", ["finance"])

    company = Company(str(tmp_path / "runs.db"))
    async with company.serving(authenticate=authenticate):
        asked, send = await company.claim(), company.client.send
        path, cookie = f"/console/api/decide?id={asked.id}", await cookie_of(company)
        await send("POST", path, None, cookie, json={"decision": "approve"})
        await company.reached(asked.run_id, "done")


async def test_the_cookie_is_for_the_consoles_own_pages(company):
    body, headers = {"token": token("ana")}, {"Sec-Fetch-Site": "same-origin"}
    headers["Origin"] = "https://desk.example.com"
    path = "/console/api/sign-in"
    reply = await company.client.send("POST", path, None, headers, json=body)
    flags = set(reply.headers["Set-Cookie"].split("; "))
    assert {"HttpOnly", "SameSite=strict", "Secure"} <= flags
    cookie = await cookie_of(company)
    assert (await company.get("inbox", None, cookie)).status == 200
    assert (await company.client.get("/runs", None, cookie)).status == 401
    for elsewhere in (
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://127.0.0.1:1"},
    ):
        assert (await company.get("inbox", None, cookie | elsewhere)).status == 403
        # A proxy may turn a cookie of its own into a bearer token.
        assert (await company.get("inbox", "ana", elsewhere)).status == 403
        reply = await company.client.send("POST", path, None, elsewhere, json=body)
        assert reply.status == 403


async def test_a_session_gives_no_token_away_and_ends_by_itself(company, tmp_path):
    cookie, secret = await cookie_of(company), token("ana")
    key = cookie["Cookie"].partition("=")[2]
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("runs.db*"))
    assert b"sign-in " in stored and secret not in key
    for text in (secret, secret.encode().hex(), key):
        assert text.encode() not in stored
    for forged in (
        {"Authorization": f"Bearer {key}"},
        {"Cookie": f"tb_console={secret}"},
    ):
        assert (await company.get("inbox", None, forged)).status == 401
    for hours, status in [(11, 200), (1, 401)]:
        company.clock.advance(hours * 3600)
        assert (await company.get("inbox", None, cookie)).status == status


async def test_a_page_on_another_port_cannot_use_a_session(company, visitors):
    asked = await company.claim()
    page = await visitors.signed_in("ana", company.url)
    assert await page.evaluate("document.cookie") == ""
    other = Starlette(routes=[Route("/", lambda _: HTMLResponse("<title>x</title>"))])
    url = f"{company.url}api/decide?id={asked.id}"
    async with listening(other) as elsewhere:
        await page.goto(elsewhere.url)
        async with page.expect_response(url) as response:
            await page.evaluate(
                """url => {
                    document.body.innerHTML = `<form method=post enctype=text/plain>
                        <input name='{"decision":"approve","comment":"' value='"}'>`;
                    Object.assign(document.forms[0], {action: url}).submit();
                }""",
                url,
            )
        assert (await response.value).status == 403
    assert (await company.rt.store.request(asked.id)).state == "open"


async def test_a_host_signs_people_in_and_mounts_it_anywhere(tmp_path, visitors):
    company, sessions = Company(str(tmp_path / "runs.db")), {"s1"}

    def authenticate(request):
        if request.cookies.get("session") in sessions:
            return server.Principal("ana@example.com", ["finance"])
        raise HTTPException(303, headers={"location": f"/login?{request.url.query}"})

    def login(request):
        response = RedirectResponse(f"/agents/v1/console?{request.url.query}")
        response.set_cookie("session", "s1")
        return response

    async with company.runtime() as company.rt:
        app = Starlette(routes=[Route("/login", login)])
        served = company.server(company.rt, authenticate=authenticate, prefix="/v1")
        served.mount_in(app, "/agents")
        async with listening(app, "/agents/v1") as client:
            asked = await company.claim()
            page = await visitors.stranger(f"{client.url}/console/?request={asked.id}")
            await button(page, "Approve").click()
            await sees(page, "You approved this")
            await expect(button(page, "Sign out")).to_have_count(0)
            sessions.clear()
            await sees(page, "Your session has ended")
        settled = (await company.rt.store.request(asked.id)).settlement
        assert settled.by == "ana@example.com"


@pytest.mark.parametrize("company", STORES, indirect=True)
async def test_a_session_and_an_inbox_hold_on_every_replica(company):
    asked = await company.request(payables.pay_invoice, **invoice())
    await company.post("decide", asked.id, "ben", decision="approve")
    cookie = await cookie_of(company)
    async with Company(company.address).serving() as replica:
        replica.paid = company.paid
        [row] = (await replica.get("inbox", None, cookie)).data["requests"]
        assert (row["id"], row["approved"]) == (asked.id, 1)
        [scan] = (await replica.get("request", id=asked.id)).data["files"]
        path = f"/console/api/request-file?id={asked.id}&key={scan['key']}"
        async with company.client.open("GET", path, None, cookie) as file:
            assert await file.read() == invoice()["scans"][0].data
        edits = {"amount": "1.005"}
        wrong = await replica.post(
            "decide", asked.id, "ana", decision="approve", edits=edits
        )
        assert (wrong.status, wrong.data["path"]) == (422, ".amount")
        await replica.post("decide", asked.id, "ana", decision="approve")
        await company.reached(asked.run_id, "done")
        await replica.client.send("POST", "/console/api/sign-out", None, cookie)
        assert (await company.get("inbox", None, cookie)).status == 401
    assert company.paid == [("Northwind Supply", "12480.50")]
    assert (await company.get("run", id=asked.run_id)).data["run"]["status"] == "done"


async def test_each_person_sees_only_what_they_may_decide(company):
    ours = await company.request(payables.pay_invoice, **invoice())
    theirs = await company.claim(run={"labels": GLOBEX})
    anyones = await company.request(payables.agree_plan)
    personal = await company.request(payables.clarify, question="Which?")
    assert await inbox_of(company, "ana") == [ours.id, anyones.id]
    assert await inbox_of(company, "gus") == [theirs.id]
    assert await inbox_of(company, "cy") == [anyones.id]
    [scan] = (await company.get("request", id=ours.id)).data["files"]
    for who in ("gus", "cy", "dee"):
        for route in ("request", "request-file"):
            reply = await company.get(route, who, id=ours.id, key=scan["key"])
            assert reply.status == 404
        reply = await company.post("decide", ours.id, who, decision="approve")
        assert reply.status in (403, 404)
    assert (await company.get("request", "dee", id=anyones.id)).status == 404
    assert (await company.get("request", "dee", id=personal.id)).data["barred"] is None
    assert (await company.get("request", "oncall", id=anyones.id)).data["barred"]
    assert (
        await company.post("decide", ours.id, "ana", decision="reject")
    ).status == 422

    assert (await company.get("runs", "cy")).status == 403
    assert (await company.get("run", "gus", id=ours.run_id)).status == 404
    for label, found in [("", [theirs.run_id]), (f"tenant={ACME['tenant']}", [])]:
        runs = (await company.get("runs", "gus", label=label)).data["runs"]
        assert [run["id"] for run in runs] == found


async def test_only_an_operator_mends_a_run_and_only_as_they_saw_it(company):
    company.troubles = [OSError("db.internal refused"), OSError("again")]
    run = await company.pay_now("unknown")
    shown = await company.get("run", "ana", id=run.id)
    assert "db.internal" not in str(shown.data)
    assert "Only an operator" in shown.data["run"]["error"]["message"]
    retry = {"action": "retry", "commits": run.commits}
    assert (await company.post("operate", run.id, "ana", **retry)).status == 403
    assert (await company.post("operate", run.id, "oncall", **retry)).status == 200
    await company.reached(run.id, "unknown")
    assert (await company.post("operate", run.id, "oncall", **retry)).status == 409
    assert (company.troubles, company.paid) == ([], [])


async def test_a_file_that_could_hold_a_script_is_never_a_page(company):
    kinds = ["text/html", "image/svg+xml", "application/pdf", "IMAGE/PNG"]
    scans = [runtime.File(name='é"\n', media_type=kind, data=b"x") for kind in kinds]
    asked = await company.request(payables.pay_invoice, **invoice(scans=scans))
    sent = []
    for file in (await company.get("request", id=asked.id)).data["files"]:
        headers = (await company.get("request-file", id=asked.id, key=file["key"]))[2]
        assert headers["X-Content-Type-Options"] == "nosniff"
        sent.append((headers["Content-Type"], headers["Content-Disposition"][:6]))
    assert sent == [
        *[("application/octet-stream", "attach")] * 2,
        ("application/pdf", "inline"),
        ("image/png", "inline"),
    ]
