"""Descriptions in several files, and in Swagger 2.0."""

import json

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse

from tests.importers.harness import (
    INT,
    TEXT,
    description,
    import_openapi,
    json_of,
    list_of,
    load_openapi,
    record,
    serving,
)


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(data), "utf-8")


def test_each_reference_starts_from_its_own_file(tmp_path):
    pet = {
        "oneOf": [{"$ref": "#/cat"}, {"$ref": "../api.json#/components/schemas/Dog"}]
    }
    pet["discriminator"] = {"propertyName": "kind", "mapping": {"c": "#/cat"}}
    operation = {
        "operationId": "adopt",
        "requestBody": json_of({"$ref": "../my models/all.json#/pet"}),
    }
    operation["responses"] = {"200": json_of({"$ref": "receipt.json"})}
    files = {
        "pets/adopt.json": operation,
        "pets/receipt.json": record(next={"$ref": "#"}),
        "my models/all.json": {"pet": pet, "cat": record(lives=INT)},
    }
    write(tmp_path, files)
    paths = {"/pets": {"post": {"$ref": "./pets/adopt.json"}}}
    data = description(paths, components={"schemas": {"Dog": record(name=TEXT)}})
    result = import_openapi(tmp_path, data)
    assert (result.report["tools"], result.notes) == (["Adopt"], [])
    assert 'union Pet by kind\n    Cat as "c"\n    Dog as "Dog"\n' in result.source
    assert "type Receipt\n    next is Optional of Receipt " in result.source


@pytest.mark.parametrize(
    "target, reason",
    [
        ("../other.json", "outside the description's folder"),
        ("%2e%2e/other.json", "outside the description's folder"),
        ("{outside}/other.json", "outside the description's folder"),
        ("link.json", "outside the description's folder"),
        ("file://{outside}/other.json", "never fetched"),
        ("gone.json", "`gone.json` cannot be read: there is no such file"),
        ("broken.json", "`broken.json` cannot be read"),
        ("loop.json", "refers to itself"),
    ],
)
def test_an_operation_that_cannot_be_read_is_named(tmp_path, target, reason):
    folder = tmp_path / "api"
    write(tmp_path, {"other.json": {}, "api/loop.json": {"$ref": "loop.json"}})
    (folder / "link.json").symlink_to(tmp_path / "other.json")
    (folder / "broken.json").write_bytes(b"{")
    item = {"get": {}, "put": {"$ref": target.format(outside=tmp_path)}}
    result = import_openapi(folder, description({"/a": item}))
    assert result.report["tools"] == ["GetA"]
    assert reason in result.skipped["PUT /a"]


async def mirror(scope, receive, send):
    if scope["type"] == "http":
        request = Request(scope, receive)
        kind = request.headers.get("content-type", "").partition(";")[0]
        body = (await request.body()).decode().lower()
        seen = JSONResponse([request.url.path, request.url.query, kind, body])
        moved = RedirectResponse("/elsewhere", 302)
        await (moved if request.method == "GET" else seen)(scope, receive, send)


async def test_swagger_2_is_read_as_openapi_3_is(tmp_path):
    def operation(*parameters, **rest):
        reply = {"200": {"$ref": "#/responses/Seen"}}
        return {"parameters": parameters, "responses": reply, **rest}

    def parameter(name, place, schema, **rest):
        return {"name": name, "in": place, **schema, **rest}

    token = parameter("token", "formData", TEXT, required=True)
    item = {
        "parameters": [{"$ref": "#/parameters/Id"}],
        "get": {"responses": {"302": {}}},
        "put": operation(
            parameter("a", "query", list_of(INT)),
            parameter("b", "query", list_of(INT), collectionFormat="multi"),
            parameter("pet", "body", {"schema": {"$ref": "#/definitions/Pet"}}),
        ),
        "post": operation(token, parameter("c", "formData", list_of(TEXT))),
        "patch": operation(parameter("photo", "formData", {"type": "file"})),
        "delete": operation(
            parameter("photo", "body", {"schema": {**TEXT, "format": "binary"}}),
            consumes=["application/octet-stream"],
        ),
    }
    with serving(mirror) as url:
        data = {
            "swagger": "2.0",
            "info": {"title": "Shop"},
            "host": url.removeprefix("http://"),
            "schemes": ["http"],
            "basePath": "/v1",
            "security": [{"login": []}],
            "securityDefinitions": {"login": {"type": "basic"}},
            "parameters": {"Id": parameter("id", "path", INT)},
            "responses": {"Seen": {"schema": list_of(TEXT)}},
            "definitions": {"Pet": record(name={**TEXT, "x-nullable": True})},
            "paths": {"/{id}": item},
        }
        api = load_openapi(tmp_path, data)
        rt = api.run(api.Client(), secrets={"SHOP_LOGIN": "a:B", "SHOP_TOKEN": "T1"})
        assert await api.call(rt, "GetId", id=7) == "/elsewhere"
        put = await api.call(
            rt, "PutId", id=7, a=[1, 2], b=[1, 2], body={"clear": ["name"]}
        )
        assert put == ["/v1/7", "a=1%2C2&b=1&b=2", "application/json", '{"name":null}']
        form = await api.call(rt, "PostId", id=7, body={"c": ["x", "y"]})
        assert form[2:] == ["application/x-www-form-urlencoded", "c=x%2cy&token=t1"]
        photo = {"name": "p.png", "media_type": "image/png", "data": "cG5n"}
        parts = await api.call(rt, "PatchId", id=7, body={"photo": photo})
        assert parts[2] == "multipart/form-data"
        assert 'name="photo"; filename="p.png"\r\n\r\npng\r\n' in parts[3]
        assert (await api.call(rt, "DeleteId", id=7, body=photo))[2:] == [
            "image/png",
            "png",
        ]
        assert "photo is Optional of File hidden" in api.result.source


async def test_openapi_3_2(tmp_path):
    def shared(name):
        return {
            "content": {"application/json": {"$ref": f"#/components/mediaTypes/{name}"}}
        }

    search = {"requestBody": shared("Filter"), "responses": {"200": shared("Seen")}}
    media = {"Filter": {"schema": record(n=INT)}, "Seen": {"schema": list_of(TEXT)}}
    item = {"query": search, "additionalOperations": {"LINK": {}}}
    data = description({"/a": item}, openapi="3.2.0", components={"mediaTypes": media})
    api = load_openapi(tmp_path, data)
    assert list(api.result.skipped) == ["LINK /a"]
    assert (
        "gives List of Text" in api.result.source and "read_only" in api.result.source
    )
    with serving(mirror) as url:
        seen = await api.call(api.run(api.Client(url)), "QueryA", body={"n": 1})
    assert seen[3] == '{"n":1}'
