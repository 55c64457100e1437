"""Strict in what is sent and tolerant in what is read, against a server that echoes."""

import json

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from tbc.build.analysis import analyse
from tests.importers.harness import (
    INT,
    TEXT,
    description,
    import_openapi,
    json_of,
    list_of,
    load_openapi,
    record,
    ref,
    serving,
)

NULLABLE = {**TEXT, "nullable": True}
MONEY = {"type": "number", "format": "decimal"}
SCHEMAS = {
    "Card": record("kind", "last", kind={"const": "card"}, last=TEXT),
    "Cash": record("kind", kind={"const": "cash"}, note=TEXT),
    "Person": record("name", name=TEXT, age=INT),
    "Firm": record("name", name=TEXT, vat=TEXT),
    "Tree": {"oneOf": [INT, list_of(ref("Tree"))]},
}
FIELDS = {
    "label": {"oneOf": [{**TEXT, "maxLength": 4}, record(name=TEXT)]},
    "input": {"oneOf": [TEXT, list_of(TEXT), list_of(INT)]},
    "payment": {"oneOf": [ref("Card"), ref("Cash")]},
    "owner": {"anyOf": [ref("Person"), ref("Firm")]},
    "tree": ref("Tree"),
    "state": {"enum": ["to-do", "done"]},
    "room": {"oneOf": [{"const": 0, "title": "Open"}, {"const": 1, "title": "Direct"}]},
    "size": {**INT, "enum": [1, "2"]},
    "code": {**TEXT, "maxLength": 2},
    "at": {**TEXT, "format": "date-time"},
    "price": MONEY,
    "step": {"type": "number", "multipleOf": 0.01, "exclusiveMinimum": 0},
    "tags": list_of({**TEXT, "pattern": "^[a-z]+$"}, uniqueItems=True),
    "meta": {**record(ownId=TEXT), "additionalProperties": INT},
    "task": record("due", due=NULLABLE, assignedTo=NULLABLE, name=TEXT),
    "contact": {
        **record(mail=TEXT, phone=TEXT),
        "anyOf": [{"required": ["mail"]}, {"required": ["phone"]}],
    },
    "page": record("rows", rows=list_of(INT)),
    "free": {},
}


async def echo(scope, receive, send):
    if scope["type"] == "http":
        body = await Request(scope, receive).body()
        as_text = JSONResponse(body.decode())
        await (as_text if scope["path"] == "/send" else Response(body))(
            scope, receive, send
        )


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    thing = json_of(record(**FIELDS))
    paths = {
        "/send": {"put": {"requestBody": thing, "responses": {"200": json_of(TEXT)}}},
        "/read": {
            "put": {
                "requestBody": {"content": {"text/plain": {}}},
                "responses": {"200": thing},
            }
        },
    }
    with serving(echo) as url:
        data = description(
            paths, components={"schemas": SCHEMAS}, servers=[{"url": url}]
        )
        yield load_openapi(tmp_path_factory.mktemp("values"), data)


@pytest.mark.parametrize(
    "field, value, wire",
    [
        ("label", "2024", '"2024"'),
        ("label", {"name": "a"}, '{"name":"a"}'),
        ("input", "hello", '"hello"'),
        ("input", [1, 2], "[1,2]"),
        ("payment", {"kind": "cash"}, '{"kind":"cash"}'),
        ("owner", {"_type": "Firm", "name": "a"}, '{"name":"a"}'),
        ("tree", [1, [[2]]], "[1,[[2]]]"),
        ("state", "to-do", '"to-do"'),
        ("room", "direct", "1"),
        ("at", "2024-03-01T10:30:00+01:00", '"2024-03-01T09:30:00Z"'),
        ("price", "12345678901234567.80", "12345678901234567.80"),
        ("step", 0.07, "0.07"),
        ("step", 3.0, "3"),
        ("meta", {"own_id": "a", "extra": {"n": 1}}, '{"ownId":"a","n":1}'),
        ("task", {}, '{"due":null}'),
        (
            "task",
            {"due": "a", "clear": ["assigned_to"]},
            '{"due":"a","assignedTo":null}',
        ),
        ("contact", {"phone": "1"}, '{"phone":"1"}'),
        ("free", {"a": ["1", None]}, '{"a":["1",null]}'),
    ],
)
async def test_a_value_is_sent_as_the_server_spells_it(api, field, value, wire):
    sent = await api.call(api.run(api.Client()), "PutSend", body={field: value})
    assert sent == f'{{"{field}":{wire}}}'


@pytest.mark.parametrize(
    "field, value, message",
    [
        ("label", "12345", "length of at most 4"),
        ("input", ["a", 1], "of the type string, or .* of the type integer"),
        ("state", "new", "state"),
        ("size", 3, r"one of \[1,2\]"),
        ("code", "abc", "length"),
        ("step", 0.001, "multiple of 0.01"),
        ("step", 0, "above 0"),
        ("tags", ["a", "a"], "no item twice"),
        ("tags", ["a", "B"], r"tags\[1\] must match"),
        ("meta", {"extra": {"ownId": 1}}, "may not have the key ownId"),
        (
            "task",
            {"assigned_to": "a", "clear": ["assigned_to"]},
            "both set and cleared",
        ),
        ("task", {"clear": ["name"]}, "clear"),
        ("contact", {}, "must have mail, or .* must have phone"),
    ],
)
async def test_what_breaks_the_schema_is_not_sent(api, field, value, message):
    with pytest.raises(api.runtime.BusinessError, match=message):
        await api.call(api.run(api.Client()), "PutSend", body={field: value})


def unlisted(wire, **tag):
    return json.dumps(wire), {**tag, "unlisted": wire}


@pytest.mark.parametrize(
    "field, wire, value",
    [
        ("state", '"to-do"', "to-do"),
        ("state", *unlisted("archived")),
        ("room", "1", "direct"),
        ("room", *unlisted(7)),
        ("size", "3", 3),
        ("size", '"3"', 3),
        ("size", '""', None),
        ("code", '"too long"', "too long"),
        ("code", "1.10", "1.10"),
        ("tags", '["A", "A"]', ["A", "A"]),
        ("task", '{"new": 1}', {"due": None, "assigned_to": None, "name": None}),
        ("page", '{"rows": null}', {"rows": []}),
        ("at", '"2024-03-01 10:30:00+0100"', "2024-03-01T09:30:00Z"),
        ("at", '"2024-03-01T09:30:00"', "2024-03-01T09:30:00Z"),
        ("price", "12345678901234567.80", "12345678901234567.80"),
        ("meta", '{"ownId": "a", "n": 1}', {"own_id": "a", "extra": {"n": 1}}),
        ("label", '"2024"', "2024"),
        ("input", '[1, "1"]', [1, "1"]),
        ("payment", '{"kind": "cash", "last": "1"}', {"kind": "cash", "note": None}),
        ("payment", *unlisted({"kind": "coin", "last": "1"}, kind="Unlisted")),
        (
            "owner",
            '{"name": "a", "vat": "b"}',
            {"_type": "Firm", "name": "a", "vat": "b"},
        ),
        ("owner", *unlisted({"name": "a", "vat": "b", "age": 1}, _type="Unlisted")),
    ],
)
async def test_a_reply_is_read_without_loss(api, field, wire, value):
    reply = f'{{"{field}": {wire}}}'
    assert (await api.call(api.run(api.Client()), "PutRead", body=reply))[
        field
    ] == value


@pytest.mark.parametrize("reply", ['{"size": 1.5}', '{"at": "soon"}', '{"page": {}}'])
async def test_a_reply_that_would_need_a_guess_is_shown_instead(api, reply):
    with pytest.raises(api.runtime.OutcomeUnknown, match="succeeded") as raised:
        await api.call(api.run(api.Client()), "PutRead", body=reply)
    assert reply.replace(" ", "") in str(raised.value)


def test_a_program_can_use_an_open_enum_and_an_optional_file(tmp_path):
    form = {"schema": record(note=TEXT, scan={**TEXT, "format": "binary"})}
    upload = {
        "requestBody": {"content": {"multipart/form-data": form}},
        "responses": {"200": json_of(FIELDS["state"])},
    }
    source = import_openapi(tmp_path, description({"/a": {"post": upload}})).source
    source += """
function IsDone
    takes state as PostAResultOrUnlisted
    gives Boolean
    do
        give state == PostAResult.done

agent Clerk
    responsibility "File a note."
    uses PostA
"""
    diagnostics = analyse({"a.tb": source.encode()}).diagnostics
    assert [each.message for each in diagnostics if each.severity == "error"] == []
