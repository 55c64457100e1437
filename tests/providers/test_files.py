"""Images, PDFs and text, as each wire format shows them."""

import json
from base64 import b64encode

import pytest

from runtime_support.errors import ProviderError, UnreadableFile
from tests.providers import services
from tests.providers.seam import Ask, assistant, result, user
from tests.providers.server import Http, Says, Server


def file(name, media_type, data):
    return {"name": name, "media_type": media_type, "data": b64encode(data).decode()}


PNG = file("scan.png", "image/png", b"\x89PNG")
PDF = file("bill.pdf", "application/pdf", b"%PDF")
CSV = file("rows.csv", "text/csv", "\ufeffnaïve,1".encode())
PNG_URL, PDF_URL = (
    "data:image/png;base64,iVBORw==",
    "data:application/pdf;base64,JVBERg==",
)
SHOWN = {
    "Chat": [
        {"type": "image_url", "image_url": {"url": PNG_URL}},
        {"type": "file", "file": {"filename": "bill.pdf", "file_data": PDF_URL}},
    ],
    "Responses": [
        {"type": "input_image", "image_url": PNG_URL, "detail": "auto"},
        {"type": "input_file", "filename": "bill.pdf", "file_data": PDF_URL},
    ],
    "Messages": [
        {
            "type": kind,
            "source": {
                "type": "base64",
                "media_type": f["media_type"],
                "data": f["data"],
            },
        }
        for kind, f in [("image", PNG), ("document", PDF)]
    ],
}


def holding(where, *files):
    if where == "inputs":
        return [user("Read.") | {"files": list(files)}]
    calls = assistant("", ("a", "LookUp", "{}"), ("b", "LookUp", "{}"))
    return [user("Go."), calls, result("a") | {"files": list(files)}, result("b")]


async def sent(server, messages, **options):
    server.play(Says("Read."))
    await server.provider(**options).complete(Ask(messages))
    return json.dumps(server.received[-1].body, ensure_ascii=False)


@pytest.mark.parametrize("where", ["inputs", "results"])
async def test_each_kind_is_shown_in_the_formats_own_way(server, where):
    body = await sent(server, holding(where, PNG, PDF, CSV))
    for part in SHOWN[type(server.vendor).__name__]:
        assert body.count(json.dumps(part)) == 1
    assert r"File \"rows.csv\":\nnaïve,1" in body


async def test_text_needs_no_server_that_takes_parts(chat):
    latin = file("old.txt", "text/plain; charset=cp1252", "déjà".encode("cp1252"))
    await sent(chat, holding("inputs", latin), decisions="json")
    assert chat.received[0].body["messages"][1]["content"].endswith("\ndéjà")


async def test_pictures_after_results_suit_mistral_too():
    with Server(services.Mistral()) as server:
        messages = [*holding("results", PNG), user("And now?")]
        assert PNG_URL in await sent(server, messages, model="pixtral")


@pytest.mark.parametrize("where", ["inputs", "results"])
@pytest.mark.parametrize(
    ("bad", "says"),
    [
        (
            file("a.zip", "application/zip", b"PK"),
            "'a.zip': its type is 'application/zip'",
        ),
        (file("a.txt", "text/plain", b"\xff"), "'a.txt': it is not UTF-8"),
        (
            PDF | {"data": "AAAA" * 6_666_667},
            "20,000,001 bytes, and the limit is 20,000,000",
        ),
    ],
    ids=["type", "charset", "size"],
)
async def test_a_file_that_cannot_be_shown_fails_its_own_turn_only(
    server, where, bad, says
):
    messages = holding(where, bad)
    with pytest.raises(UnreadableFile, match=says) as caught:
        await server.provider().complete(Ask(messages))
    assert caught.value.retry_after is None and server.received == []
    assert "cannot be shown" in await sent(server, [*messages, user("Never mind.")])


async def test_anthropic_takes_smaller_images(claude):
    large = PNG | {"data": "AAAA" * 1_400_000}
    with pytest.raises(ProviderError, match="the limit is 3,932,160"):
        await claude.provider().complete(Ask(holding("inputs", large)))


async def test_a_picture_goes_by_what_it_is(claude):
    misnamed = file("photo.jpg", "image/jpeg", b"\x89PNG\r\n\x1a\n\0")
    assert '"media_type": "image/png"' in await sent(
        claude, holding("inputs", misnamed)
    )


REFUSAL = Http(400, {"error": {"message": "Could not process image"}})


@pytest.mark.parametrize("where", ["inputs", "results"])
async def test_a_file_that_the_server_refuses_fails_its_own_turn_only(server, where):
    ask = Ask(
        [*holding("inputs", PDF), assistant("A bill."), *holding(where, PNG, CSV)]
    )
    provider = server.provider()
    server.play(REFUSAL, REFUSAL, REFUSAL, Says("Fine."), Says("Yes."))
    with pytest.raises(ProviderError, match=r"image \(it was sent 'scan\.png'\)"):
        await provider.complete(ask)
    ask = Ask(ask.messages)
    for said in ("Never mind.", "Sure?"):
        ask.messages.append(user(said))
        ask.answer(await provider.complete(ask))
    bodies = [json.dumps(each.body) for each in server.received]
    shown = [[f["name"] for f in (PDF, PNG) if f["data"] in body] for body in bodies]
    both = ["bill.pdf", "scan.png"]
    assert shown == [both, ["scan.png"], both, ["bill.pdf"], ["bill.pdf"]]
    assert "the server refused it" in bodies[-1] and "rows.csv" in bodies[-1]


async def test_an_agents_files_reach_its_model_and_not_its_trace(orders, server):
    def made(name, media_type):
        data = f"the private data of {name}".encode()
        return orders.runtime.File(data=data, media_type=media_type, name=name)

    photo, papers = made("a.png", "image/png"), made("b.pdf", "application/pdf")
    server.play(Says(calls=[("c", "Scan", '{"code": "17"}')]), Says("Tea."))
    events = []
    rt = orders.runtime.Runtime(
        handlers=[orders.module.Scan.handler(lambda code: papers)],
        provider=orders.provider(server),
        trace=events.append,
        trace_payloads=True,
    )
    assert await orders.module.Reader(rt).run(photo=photo) == "Tea."
    body, trace = json.dumps(server.received[-1].body), repr(events)
    for shown in (photo, papers):
        data = b64encode(shown.data).decode()
        assert body.count(data) == 1 and shown.name in trace
        assert data not in trace and "private" not in trace
