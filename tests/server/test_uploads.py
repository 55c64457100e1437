"""Files in multipart requests."""

import io
from base64 import b64decode, b64encode

import aiohttp
import pytest

from tests.server.claiming import STORES, runtime, server, testing

PDF = b"%PDF\r\n--\x00\xff" * 200_000  # more than a JSON body may be
NEEDED = [("title", "12"), ("count", "3")]


def form(*parts):
    """Each part is a name and text, or a name, bytes, a file name and a media type."""
    data = aiohttp.FormData(default_to_multipart=True, quote_fields=False)
    for name, value, *file in parts:
        data.add_field(
            name, value, **dict(zip(("filename", "content_type"), file, strict=False))
        )
    return data


@pytest.mark.parametrize("office", STORES, indirect=True)
async def test_parts_become_arguments_by_their_types(office):
    data = form(
        *NEEDED,
        ("cover", b"", ""),
        ("pages", io.BytesIO(PDF), "../reçu.pdf", "application/octet-stream"),
        ("pages", b"x", "scan", "image/png"),
        ("paid._type", "Voucher"),
        ("paid.code", "007"),
        ("paid.scan", b"hi", "v.txt", "text/plain"),
    )
    async with office.serving() as client:
        sent = await client.send("POST", "/weigh", data=data)
        assert sent.status == 202, sent.data
        run = await client.run(sent.data["run_id"])
    assert run["result"] == [f"reçu.pdf application/pdf {len(PDF)}", "scan image/png 1"]
    given = run["arguments"]
    assert (given["title"], given["count"], given["cover"]) == ("12", 3, None)
    assert b64decode(given["pages"][0]["data"]) == PDF
    assert (given["paid"]["code"], given["paid"]["scan"]["data"]) == ("007", "aGk=")


async def test_files_in_json_count_as_uploads_and_lists_leave_their_data_out(office):
    named = {"name": 'a "b".txt', "media_type": "text/plain"}
    file = named | {"data": b64encode(b"x" * 2000).decode()}
    async with office.serving(max_body_bytes=1000, max_upload_bytes=5000) as client:
        for message, scans, status in [("a" * 1000, [], 413), ("a", [file] * 2, 413)]:
            body = {"message": message, "scans": scans}
            assert (await client.post("/agents/Clerk", body, "cy")).status == status
        sent = await client.post(
            "/agents/Clerk", {"message": "a", "scans": [file]}, "cy"
        )
        assert (await client.run(sent.data["run_id"]))["arguments"]["scans"] == [file]
        [turn] = (await client.get(f"/sessions/{sent.data['session']}", "cy")).data
    assert turn["arguments"] == {"message": "a", "scans": [named]}


async def test_its_sender_is_told_of_a_file_that_the_model_cannot_read(office):
    def model(request):
        raise runtime.UnreadableFile("a.docx is not an image, a PDF or text")

    office.model = testing.Scripted(model)
    async with office.serving() as client:
        run_id = await client.fire("/agents/Clerk", {"message": "a"}, "cy")
        await client.run(run_id, "failed")
        error = (await client.get(f"/runs/{run_id}", "cy")).data["error"]
    assert "a.docx is not" in error["message"]


async def test_a_field_left_blank_is_left_out_unless_it_is_text(office):
    async with office.serving() as client:
        data = form(("title", ""), ("count", "1"), ("paid", ""))
        sent = await client.send("POST", "/weigh", data=data)
        given = (await client.run(sent.data["run_id"]))["arguments"]
    assert (given["title"], given["paid"]) == ("", None)


async def test_a_bad_form_names_its_part_and_starts_nothing(office):
    file = (b"x", "a.txt", "text/plain")
    async with office.serving(max_body_bytes=1000, max_upload_bytes=5000) as client:
        for parts, status, field in [
            ([("title", "a"), ("count", "three")], 422, "count"),
            ([*NEEDED, ("title", "b")], 422, "title"),
            ([*NEEDED, ("title.part", "b")], 422, "title.part"),
            ([*NEEDED, ("other", "b")], 422, "other"),
            ([*NEEDED, ("cover", "/etc/hostname")], 422, "cover"),
            ([*NEEDED, ("cover", *file), ("cover", *file)], 422, "cover"),
            ([*NEEDED, ("cover", b"x", "a", "nonsense")], 422, "cover.media_type"),
            ([*NEEDED, ("cover", b"x" * 5000, "a.txt")], 413, None),
            ([("title", "a" * 600), ("count", "1" * 600)], 413, None),
        ]:
            reply = await client.send("POST", "/weigh", data=form(*parts))
            assert (reply.status, reply.data.get("field")) == (
                status,
                field,
            ), reply.data
        headers = {"Content-Type": "multipart/form-data; boundary=b"}
        whole = b'--b\r\nContent-Disposition: form-data; name="%s"\r\n\r\n1\r\n'
        cut_short = whole % b"title" + whole % b"count" + whole % b"paid.code"
        for body in (b"nonsense", cut_short):
            reply = await client.send("POST", "/weigh", headers=headers, data=body)
            assert reply.status == 400
        assert (await client.send("POST", "/settle", data=form(*NEEDED))).status == 415
        assert (await client.get("/runs")).data == []


async def test_another_site_cannot_borrow_a_cookie(office):
    async with office.serving(authenticate=lambda _: server.Principal("ana")) as client:
        for headers, status in [
            ({"Sec-Fetch-Site": "cross-site"}, 403),
            ({"Origin": "http://other.example"}, 403),
            ({"Origin": client.url}, 202),
            ({"Sec-Fetch-Site": "same-origin"}, 202),
        ]:
            for path, data in [("/weigh", form(*NEEDED)), ("/haggle", None)]:
                reply = await client.send("POST", path, None, headers, data=data)
                assert reply.status == status
