"""What a server asks of a store beyond its runs' results."""

import base64
import json


async def test_bulletins_last_until_their_time_or_their_runs_end(durable):
    host = durable
    await host.start(host.bank.fetch, id="7")
    store, other = host.run.store, host.back_end.store()
    make = host.desk.module("runtime.durable.records").Bulletin
    now = host.run.setup.config.clock.now()

    async def texts(topic, seconds=0, after=-1):
        return [b.text for b in await other.bulletins(topic, now + seconds, after)]

    for number, text, seconds in [(2**53, "c", 90), (0, "old", 90), (0, "a", 60)]:
        await store.post(make("r", number, text, now + seconds), now)
    await store.post(make("other", 1, "x", now + 600), now)
    assert await texts("r") == ["a", "c"]
    assert await texts("r", after=0) == await texts("r", seconds=60) == ["c"]
    assert await texts("none") == await texts("\ud800") == []
    assert await store.prune(before=now + 60) == 1
    assert (await texts("r"), await texts("other")) == ([], ["x"])


async def test_a_run_and_its_request_can_be_read_without_their_files(shop):
    going = shop.start(shop.shop.review, given=shop.order("7"))
    [asked] = (await shop.paused(going)).requests
    store = shop.back_end.store()
    whole = (await store.run("r")).pin.arguments["given"]
    store.storage.blobs = None
    run = await store.run("r", files=False)
    assert run.pin.arguments["given"] == whole | {"scan": whole["scan"] | {"data": ""}}
    assert [await store.request(asked.id, files=False)] == run.requests


async def test_any_text_named_data_comes_back_as_it_was(host):
    blobs = host.desk.module("runtime.durable.driver.blobs")
    plain = ["A" * 63, "A" * 65, "A" * 66 + "B=", "A" * 68 + "====", "é" * 64]
    plain += ["A" * 64 + '"', "A" * 32 + "==" + "A" * 34, "A" * 64 + "\n"]
    files = ["A" * 64, "A" * 67 + "=", "B" * 65 + "A=="]
    packer = blobs.Packer()
    for text in plain:
        assert json.loads(packer.pack({"data": text})) == {"data": text}
    assert len(blobs.files_in([packer.pack([{"data": t} for t in files * 2])])) == 3
    assert [base64.b64encode(b.data).decode() for b in packer.take().new] == files
