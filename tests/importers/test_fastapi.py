"""An imported FastAPI app, called over HTTP through real runs."""

import asyncio
import base64
import json
import socket
import traceback
from pathlib import Path

import pytest

from tests.importers import shop
from tests.importers.harness import load_openapi, serving
from tests.snapshots import assert_snapshot

SECRETS = {
    "SHOP_KEY": "key-5531",
    "SHOP_LOGIN": "ann:pass-7710",
    "SHOP_TOKEN": "token-2291",
    "SHOP_URL": "url key/8814",
}
ORDER = {
    "order_id": "é 1",
    "class": "a",
    "field_2fa": True,
    "status": "in-progress",
    "priority": -1,
    "due": None,
    "lines": [{"sku": "123", "quantity": 1, "parts": []}],
    "stock": {"a-b": "true"},
    "extra": {"any": [1.5, None]},
}


@pytest.fixture(scope="module")
def url():
    with serving(shop.recorded) as address:
        yield address


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    return load_openapi(tmp_path_factory.mktemp("shop"), shop.app.openapi())


@pytest.fixture
def call(api, url):
    shop.seen.clear()

    def call(tool, client=None, **arguments):
        rt = api.run(client or api.Client(url), secrets=SECRETS)
        return api.call(rt, tool, **arguments)

    return call


async def test_wire_names_enums_maps_and_json_round_trip(call):
    assert await call("CreateOrder", body=ORDER) == {**ORDER, "note": "none given"}
    assert shop.seen[0].headers["x-api-key"] == "key-5531"


async def test_each_call_has_its_own_idempotency_key(call):
    await call("CreateOrder", body=ORDER)
    await call("CreateOrder", body=ORDER)
    assert len({request.headers["idempotency-key"] for request in shop.seen}) == 2


async def test_parameters_reach_their_places(call):
    assert await call(
        "Echo",
        item_id="a b?c#d%2F@é",
        tag=["x&key=1", "y,z"],
        page_size=2,
        fresh=False,
        x_trace="t 1",
        theme="dark",
    ) == ["'a b?c#d%2F@é'", "['x&key=1', 'y,z']", "2", "False", "'t 1'", "'dark'"]


async def test_other_kinds_of_body_and_reply(call):
    assert await call("ListAll") == ["in-progress", "DONE", "true"]
    assert await call("DeleteOrder", order_id=3) is None
    assert (
        await call("Submit", body={"full_name": "a&b=é", "n": [1, 2]}) == "a&b=é [1, 2]"
    )


@pytest.mark.parametrize(
    "arguments",
    [
        *({"item_id": text} for text in ["", ".", "..", "..;", "a/b", "../x", "a\\b"]),
        *({"item_id": text} for text in ["a\n", "all", "ALL"]),
        {"item_id": "a", "x_trace": "t\r\nX-Other: 1"},
        {"item_id": "a", "theme": "dark; session=1"},
    ],
)
async def test_an_argument_cannot_reshape_the_request(api, call, arguments):
    with pytest.raises(api.runtime.BusinessError, match="may not"):
        await call("Echo", **arguments)
    assert not shop.seen


async def test_the_host_decides_headers(api, url, call):
    assert "x_forwarded_host" not in api.result.source
    assert any("x-forwarded-host" in note for note in api.result.notes)
    client = api.Client(url, headers={"X-Trace": "host"})
    assert (await call("Echo", client, item_id="a", x_trace="model"))[4] == "'host'"


async def test_files_go_up_in_parts_and_come_down_whole(call):
    data = base64.b64encode(bytes(range(256))).decode()
    file = {"name": 'é "1".png', "media_type": "image/png", "data": data}
    body = {"files": [file, file], "labels": ["é", "b"]}
    assert await call("Upload", body=body) == [
        *['é "1".png image/png 256'] * 2,
        "é",
        "b",
    ]
    assert await call("Download") == {**file, "name": "bytes.png"}


@pytest.mark.parametrize(
    "status, family, tries",
    [(s, "business", 1) for s in (400, 404, 409, 422)]
    + [(s, "handler", 3) for s in (401, 429, 500)],
)
async def test_a_reads_status_has_its_family(api, call, status, family, tries):
    with pytest.raises(api.runtime.RunFailed, match=f"answered {status}") as raised:
        await call("Fail", status=status)
    assert (raised.value.family, len(shop.seen)) == (family, tries)


@pytest.mark.parametrize(
    "status, wait, in_doubt",
    [(s, "0", False) for s in (307, 401, 429, 503)]
    + [(s, "0", True) for s in (303, 500, 502, 504)]
    + [(503, None, True)],
)
async def test_a_write_is_sent_again_only_if_it_was_turned_away(
    api, call, status, wait, in_doubt
):
    with pytest.raises(api.runtime.TbError, match=f"answered {status}") as raised:
        await call("Refuse", status=status, wait=wait)
    assert isinstance(raised.value, api.runtime.OutcomeUnknown) == in_doubt
    assert len(shop.seen) == (1 if in_doubt else 3)


@pytest.mark.parametrize("padding", [0, 970])
async def test_an_echoed_credential_is_hidden_even_where_it_is_cut(api, call, padding):
    with pytest.raises(api.runtime.BusinessError) as raised:
        await call("Fail", status=400, padding=padding)
    encoded = base64.b64encode(b"ann:pass-7710").decode()
    assert shop.seen[0].headers["authorization"] == f"Basic {encoded}"
    assert encoded[:6] not in "".join(traceback.format_exception(raised.value))


async def test_a_redirect_is_not_followed(api, call):
    with pytest.raises(api.runtime.HandlerError, match="redirects are not followed"):
        await call("Moved")
    assert {r.url.path for r in shop.seen} == {"/moved"}
    assert shop.seen[0].headers["authorization"] == "Bearer token-2291"


async def test_extra_fields_are_dropped_at_any_depth(call):
    line = {"SKU": "123", "quantity": 1, "sku": "other", "new": {}}
    raw = json.dumps({**line, "parts": [line]})
    kept = {"sku": "123", "quantity": 1, "parts": None}
    assert await call("Reply", raw=raw) == {**kept, "parts": [kept]}
    assert shop.seen[0].query_params["key"] == SECRETS["SHOP_URL"]


@pytest.mark.parametrize(
    "raw, message",
    [
        ('{"SKU": "123"}', "quantity"),
        ('{"SKU": "123", "quantity": "many"}', "should be Int.*many"),
        ("<html>", "not application/json"),
        ("", "should be Line"),
    ],
)
async def test_a_wrong_reply_never_invites_a_retry(api, call, raw, message):
    with pytest.raises(api.runtime.HandlerError, match=f"succeeded.*{message}"):
        await call("Reply", raw=raw)


async def test_a_reply_has_a_size_cap(api, call):
    with pytest.raises(api.runtime.HandlerError, match="max_reply_bytes"):
        await call("Endless")


async def test_a_write_whose_connection_is_never_accepted_did_not_act(api, call):
    with socket.create_server(("127.0.0.1", 0)) as silent:  # It begins no handshake.
        client = api.Client(f"https://127.0.0.1:{silent.getsockname()[1]}", timeout=0.4)
        with pytest.raises(
            api.runtime.HandlerError, match="ConnectionTimeout"
        ) as caught:
            await call("Slow2", client)
    assert not isinstance(caught.value, api.runtime.OutcomeUnknown)


async def test_after_a_timeout_only_a_write_is_in_doubt(api, url, call):
    client = api.Client(url, timeout=0.1)
    with pytest.raises(api.runtime.OutcomeUnknown):
        await call("Slow2", client)
    with pytest.raises(api.runtime.HandlerError, match="did not finish"):
        await call("Slow", client)


async def test_a_write_is_in_doubt_once_it_was_sent(api, call):
    heard = []

    async def hang_up(reader, writer):
        heard.append(await reader.readuntil(b"\r\n\r\n"))
        writer.close()

    async with await asyncio.start_server(hang_up, "127.0.0.1") as server:
        client = api.Client(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        with pytest.raises(api.runtime.OutcomeUnknown, match="cut short"):
            await call("DeleteOrder", client, order_id=1)
    assert len(heard) == 1
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        client = api.Client(f"http://127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(api.runtime.HandlerError, match="failed"):
            await call("Reply", client, raw="")


def test_a_client_keeps_a_connection_and_no_cookie_in_each_loop(api, url, call):
    client = api.Client(url)

    async def twice():
        for _ in range(2):
            await call("Reply", client, raw='{"SKU": "123", "quantity": 1}')

    asyncio.run(twice())
    asyncio.run(twice())
    assert len({request.client.port for request in shop.seen}) == 2
    assert not any(request.cookies for request in shop.seen)


@pytest.mark.parametrize("base_url", [None, "ftp://a", "http://u:p@a", "http://a?b=1"])
def test_a_client_needs_a_plain_address(api, base_url):
    with pytest.raises(api.runtime.SetupError):
        api.Client(base_url)


def test_the_module_reads_well(api):
    assert_snapshot(Path(__file__).with_name("shop.tb.txt"), api.result.source)
