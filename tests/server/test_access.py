"""Authentication, tenants and webhooks."""

import base64
import hashlib
import hmac
import json

import pytest
from starlette.exceptions import HTTPException

from tests.server.support import (
    ACME,
    SECRET,
    TRIGGERS,
    Principal,
    Webhook,
    runtime,
    server,
    sign,
    token,
)

PAID, ORDERS = TRIGGERS["orders.Paid"], TRIGGERS["orders.Orders"]
BODY = json.dumps({"id": "evt_1", "data": {"order": "7"}}).encode()


def deliver(client, body=BODY, path="/hooks/paid", method="POST", **headers):
    headers = {"X-Hub-Signature-256": sign(body)} | headers
    return client.send(method, path, None, headers, data=body)


async def test_every_route_needs_authentication(shop, client):
    paths = shop.app.openapi()["paths"]
    routes = [(m.upper(), p) for p, methods in paths.items() for m in methods]
    own = [route for route in shop.app.routes if not route.path.startswith("/console")]
    assert len(routes) == len(own) - len(["openapi", "health", "ready", "no agent"])
    routes += [("POST", "/agents/Nobody")]
    routes += [("GET", "/openapi.json"), ("GET", "/nowhere"), ("DELETE", "/runs")]
    strangers = [
        {},
        {"Authorization": "Bearer"},
        {"Authorization": f"Bearer {token('ana')[:-1]}"},
        {"Authorization": f"Basic {token('ana')}"},
        {"Authorization": "Bearer é"},
    ]
    for method, path in routes:
        for headers in strangers:
            reply = await client.send(method, path, None, headers, json={"order": "7"})
            assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert (await client.get("/runs")).data == []


async def test_a_tenant_cannot_tell_anothers_run_from_none(client):
    theirs = await client.fire("/refunds", {"order": "7"}, "ana")
    request = await client.request_of(theirs)
    for method, path in [
        ("GET", f"/runs/{theirs}"),
        ("GET", f"/runs/{theirs}/events"),
        ("GET", f"/runs?before={theirs}"),
        ("POST", f"{request}/approve"),
        ("POST", f"{request}/reject"),
    ]:
        real = await client.send(method, path, "gus", json={})
        absent = await client.send(method, path.replace(theirs, "x"), "gus", json={})
        assert real.status == 404
        assert real[:2] == absent[:2]
    for who, count in [("gus", 0), ("ben", 1), ("operator", 1)]:
        assert len((await client.get("/runs", who)).data) == count
        assert len((await client.get("/requests", who)).data) == count


async def test_a_tenant_sees_no_unlabelled_run_and_no_handlers_exception(shop, client):
    shop.on_call = lambda *_: {}["the database's password"]
    own = await client.fire("/orders", {"order": "7"}, "ana")
    assert "password" in (await client.run(own, "unknown"))["error"]["message"]
    error = (await client.get(f"/runs/{own}", "ana")).data["error"]
    assert (error["kind"], error["message"]) == ("HandlerOutcomeUnknown", None)
    unlabelled = await client.fire("/orders", {"order": "8"})
    assert (await client.get(f"/runs/{unlabelled}", "ana")).status == 404


async def test_a_principal_does_only_what_it_may(client):
    run_id = await client.fire("/refunds", {"order": "7"}, "shop")
    request = await client.request_of(run_id)
    assert (await client.get(f"/runs/{run_id}", "shop")).status == 403
    refused = await client.post(f"{request}/approve", {}, "shop")
    assert refused.status == 403
    assert refused.data["error"].startswith("'shop' may not decide")


async def test_the_hosts_own_authentication(shop):
    def authenticate(request):
        if (name := request.cookies.get("user")) == "locked":
            raise HTTPException(423, "the account is locked")
        return {"dee": Principal("dee"), "slip": True}.get(name)

    async with shop.serving(authenticate=authenticate) as client:
        for name, status in [("dee", 200), ("x", 401), ("locked", 423), ("slip", 500)]:
            reply = await client.get("/runs", None, {"Cookie": f"user={name}"})
            assert reply.status == status


async def test_authentication_that_reads_the_body_is_held_to_the_limit(shop):
    sizes = []

    async def authenticate(request):
        sizes.append(len(await request.body()))
        return Principal("dee")

    async with shop.serving(authenticate=authenticate, max_body_bytes=20) as client:
        assert (await client.post("/orders", {"order": "7"})).status == 202
        assert (await client.post("/orders", {"order": "7" * 20})).status == 413
    assert sizes == [14]


async def test_a_replayed_signed_body_starts_no_second_run(shop):
    async with shop.serving(webhooks=[Webhook(PAID, SECRET, labels=ACME)]) as client:
        first = await deliver(client, **{"Idempotency-Key": "1"})
        run = await client.run(first.data["run_id"])
        assert (run["initiator"], run["labels"]) == ("webhook:orders.Paid", ACME)
    # Nor does a new secret, or another spelling of the signature, make it new.
    hook = Webhook(PAID, ["the next secret, not yet in use", SECRET], labels=ACME)
    digest = hmac.digest(SECRET.encode(), BODY, hashlib.sha256)
    async with shop.serving(webhooks=[hook]) as client:
        for signature in (digest.hex().upper(), base64.b64encode(digest).decode()):
            headers = {"Idempotency-Key": "2", "X-Hub-Signature-256": signature}
            again = await deliver(client, **headers)
            assert (again.status, again.data["run_id"]) == (200, run["id"])
    assert shop.calls == [("Charge", "7"), ("Ship", "7")]


async def test_a_webhook_that_gains_or_loses_a_label_knows_its_events(shop):
    other, seen = {"tenant": "other"}, []
    for labels in [ACME, ACME | {"region": "eu"}, {"region": "eu"}, {}, other, other]:
        hook = Webhook(PAID, SECRET, labels=labels)
        async with shop.serving(webhooks=[hook]) as client:
            reply = await deliver(client)
            seen.append(
                (reply.status, (await client.run(reply.data["run_id"]))["labels"])
            )
    assert seen == [(202, ACME), *[(200, ACME)] * 3, (202, other), (200, other)]


async def test_a_signature_fires_its_trigger_and_nothing_else(shop):
    async with shop.serving(webhooks=[Webhook(PAID, SECRET)]) as client:
        for method, path in [("POST", "/orders"), ("GET", "/runs")]:
            assert (await deliver(client, BODY, path, method)).status == 401
        as_token = {"Authorization": f"Bearer {SECRET}"}
        assert (await client.get("/runs", None, as_token)).status == 401
        for wrong in ("", "é", sign(BODY + b" "), sign(BODY, "other"), sign(BODY)[:-1]):
            reply = await deliver(client, **{"X-Hub-Signature-256": wrong})
            assert reply.status == 401
        # A token must not be able to pose as the sender.
        assert (await client.post("/hooks/paid", json.loads(BODY))).status == 401
        assert (await client.get("/runs")).data == []


async def test_a_webhook_with_a_timestamp_and_an_id_in_its_body(shop):
    hook = Webhook(PAID, SECRET, header="Sig", timestamp_header="At", event_id="id")

    def send(body, age=0, claimed_age=None):
        signed = int(shop.clock.now()) - age
        claimed = signed if claimed_age is None else signed + age - claimed_age
        signature = sign(f"{signed}.".encode() + body)
        return deliver(client, body, At=str(claimed), Sig=signature)

    async with shop.serving(webhooks=[hook]) as client:
        assert (await send(BODY, age=301)).status == 401
        assert (await send(BODY, age=301, claimed_age=0)).status == 401
        assert (await send(BODY, age=300)).status == 202
        assert (await send(BODY.replace(b"{", b'{"attempt": 2, ', 1))).status == 200
        assert (await send(BODY.replace(b"evt_1", b"evt_2"))).status == 202
        nameless = await send(b'{"data": {"order": "7"}}')
        assert (nameless.status, nameless.data["field"]) == (422, "id")


async def test_webhooks_alone_leave_every_other_route_shut(shop):
    options = {"webhooks": [Webhook(PAID, SECRET)], "triggers": [PAID]}
    async with shop.serving(authenticate=None, **options) as client:
        assert (await deliver(client)).status == 202
        assert (await client.get("/runs")).status == 401


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (lambda: {"authenticate": None}, "does not start without authentication"),
        (lambda: {"authenticate": server.Tokens({})}, "at least one token"),
        (lambda: {"authenticate": server.Tokens({"abc": Principal("a")})}, "16 char"),
        (lambda: {"authenticate": {"abc": "ana"}}, "takes Tokens"),
        (lambda: {"authenticate": Principal("a", "finance")}, "a list of names"),
        (lambda: {"authenticate": Principal("a", may=["all"])}, "'all' is not one of"),
        (lambda: {"webhooks": [Webhook(PAID, None)]}, "16 characters"),
        (lambda: {"webhooks": [Webhook(TRIGGERS["orders.Pulse"], SECRET)]}, "request"),
        (
            lambda: {"webhooks": [Webhook(PAID, SECRET), Webhook(ORDERS, SECRET)]},
            "share a secret",
        ),
        (
            lambda: {"authenticate": None, "webhooks": [Webhook(PAID, SECRET)]},
            "nobody could fire trigger orders.Orders",
        ),
        (lambda: {"max_concurrency": 0}, "max_concurrency must be a positive"),
        (lambda: {"prefix": "api/"}, "prefix is a path"),
        (lambda: {"context": object()}, "context takes a function"),
    ],
)
def test_a_wrong_set_up_does_not_start(shop, options, problem):
    with pytest.raises(runtime.SetupError, match=problem):
        shop.server(shop.runtime(), **options())


def test_a_token_that_no_header_could_carry_is_refused():
    with pytest.raises(runtime.SetupError, match="could never be sent"):
        server.Tokens({"read-from-a-file-with-its\n": Principal("ana")})


def test_it_needs_a_store_and_all_that_its_triggers_reach(shop):
    with pytest.raises(runtime.SetupError, match="SqliteStore"):
        shop.server(runtime.Runtime())
    with pytest.raises(runtime.SetupError) as raised:
        shop.server(shop.runtime(handlers=[]))
    assert [problem.split(" has no")[0] for problem in raised.value.problems] == [
        "tool orders.Charge",
        "tool orders.Ship",
    ]
