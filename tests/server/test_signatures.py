"""Each vendor's webhooks, signed by that vendor's own library."""

import json
from base64 import b64encode
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest
import standardwebhooks
from slack_sdk.signature import SignatureVerifier
from stripe import WebhookSignature

from tests.server.support import TRIGGERS, Webhook, runtime

PAID, ORDERS = TRIGGERS["orders.Paid"], TRIGGERS["orders.Orders"]
SECRET, OTHER = (f"whsec_{b64encode(byte * 32).decode()}" for byte in (b"\xfe", b"b"))
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def stripe(secret, body, at, id):
    header = WebhookSignature.generate_signature_header(body, secret, at)
    return {"Stripe-Signature": header}


def slack(secret, body, at, id):
    signer = SignatureVerifier(secret)
    return {
        "X-Slack-Request-Timestamp": str(at),
        "X-Slack-Signature": signer.generate_signature(timestamp=str(at), body=body),
    }


def standard(secret, body, at, id):
    signer, moment = standardwebhooks.Webhook(secret), datetime.fromtimestamp(at, UTC)
    return {
        "webhook-id": id,
        "webhook-timestamp": str(at),
        "webhook-signature": signer.sign(id, moment, body),
    }


def event(id, **more):
    data = {"id": id, "event_id": id, "data": {"order": "café"}, **more}
    return json.dumps(data, ensure_ascii=False)


@pytest.mark.parametrize("sign", [stripe, slack, standard])
async def test_a_vendors_event_is_accepted_once_and_only_as_signed(shop, sign):
    async def status(body, id, *, secret=SECRET, age=0, sent=None):
        headers = sign(secret, body, int(shop.clock.now()) - age, id)
        data = (sent or body).encode()
        return (
            await client.send("POST", "/hooks/paid", None, headers, data=data)
        ).status

    async with shop.serving(
        webhooks=[Webhook(PAID, SECRET, scheme=sign.__name__)]
    ) as client:
        first = event("e1")
        assert await status(first, "e1", secret=OTHER) == 401
        assert await status(first, "e1", sent=f"{first} ") == 401
        assert await status(first, "e1", age=301) == 401
        assert await status(first, "e1", age=-301) == 401
        for name in (headers := sign(SECRET, first, int(shop.clock.now()), "e1")):
            for wrong in ("", "é", "9" * 400):
                reply = await client.send(
                    "POST", "/hooks/paid", None, headers | {name: wrong}, data=first
                )
                assert reply.status == 401
        assert await status(first, "e1", age=300) == 202
        assert await status(event("e1", attempt=2), "e1") == 200
        assert await status(event("e2"), "e2") == 202
        assert len((await client.get("/runs")).data) == 2


@pytest.mark.parametrize(
    ("sign", "header", "joint"),
    [(stripe, "Stripe-Signature", ","), (standard, "webhook-signature", " ")],
)
async def test_a_sender_that_is_changing_secrets_signs_with_both(
    shop, sign, header, joint
):
    body, now = event("e1"), int(shop.clock.now())
    old, new = (sign(secret, body, now, "e1") for secret in (OTHER, SECRET))
    headers = old | {header: old[header] + joint + new[header].split(joint)[-1]}
    async with shop.serving(
        webhooks=[Webhook(PAID, SECRET, scheme=sign.__name__)]
    ) as client:
        reply = await client.send("POST", "/hooks/paid", None, headers, data=body)
        assert reply.status == 202


async def test_slack_verifies_the_url_and_sends_forms(shop):
    def send(body, headers=None):
        signed = slack(SECRET, body, int(shop.clock.now()), None) | (headers or {})
        return client.send("POST", "/orders", None, signed, data=body.encode())

    async with shop.serving(
        webhooks=[Webhook(ORDERS, SECRET, scheme="slack")]
    ) as client:
        verified = await send('{"type": "url_verification", "challenge": "abc"}')
        assert verified[:2] == (200, {"challenge": "abc"})
        command = {"command": "/order", "order": "a & é"}
        click = {"payload": json.dumps({"type": "block_actions", "order": "b"})}
        for fields in ({"ssl_check": "1"}, command, click, click):
            assert (await send(urlencode(fields), FORM))[:2] == (200, "")
        runs = [await client.run(run["id"]) for run in (await client.get("/runs")).data]
    assert sorted(run["arguments"]["order"] for run in runs) == ["a & é", "b"]


async def test_a_standard_sender_can_verify_the_endpoint(shop):
    async with shop.serving(
        webhooks=[Webhook(PAID, SECRET, scheme="standard")]
    ) as client:
        reply = await client.send(
            "POST", "/hooks/paid", None, {"webhook-challenge": "c"}
        )
        assert (reply.status, (await client.get("/runs")).data) == (204, [])
    standardwebhooks.Webhook(SECRET).verify_endpoint_verification_response(
        "c", reply.headers["webhook-challenge-response"]
    )


@pytest.mark.parametrize(
    ("secret", "options", "problem"),
    [
        (SECRET, {"scheme": "strpie"}, "not one of hmac, stripe"),
        (SECRET, {"scheme": "slack", "header": "Sig"}, "has its own headers"),
        ("this is not base64!", {"scheme": "standard"}, "secret is base64"),
    ],
)
def test_a_wrong_scheme_does_not_start(secret, options, problem):
    with pytest.raises(runtime.SetupError, match=problem):
        Webhook(PAID, secret, **options)
