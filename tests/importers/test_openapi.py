"""Operations: what becomes a tool, what is reported, and what is sent."""

import asyncio
from urllib.parse import unquote

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from tbc.build.analysis import analyse
from tests.importers.harness import (
    TEXT,
    description,
    import_openapi,
    json_of,
    load_openapi,
    record,
    serving,
)

TEXTS = {"type": "array", "items": TEXT}
MAP = {"type": "object", "additionalProperties": TEXT}
SCHEMES = {
    "digest": {"type": "http", "scheme": "digest"},
    "oauth": {"type": "oauth2", "flows": {}},
    "key": {"type": "apiKey", "in": "query", "name": "key"},
    "session": {"type": "apiKey", "in": "cookie", "name": "sid"},
}


def one(path="/a", **operation):
    """The operation `it`, beside one that is always fine."""
    paths = {path: {"post": {"operationId": "it", **operation}}, "/fine": {"get": {}}}
    return description(paths, components={"securitySchemes": SCHEMES})


def parameter(name, place="query", schema=TEXT, **rest):
    return {"name": name, "in": place, "schema": schema, **rest}


async def mirror(scope, receive, send):
    """Answers with the request's target, cookie and body; or with what it was sent."""
    if scope["type"] != "http":
        return
    request = Request(scope, receive)
    body = await request.body()
    parts = [scope["raw_path"], scope["query_string"], body]
    seen = [unquote(part) for part in parts] + [request.headers.get("cookie", "")]
    seen = [part.lower() for part in seen]  # A result may not hold a secret as it is.
    answers = {"/same": Response(body), "/nothing": Response(status_code=204)}
    answers["/refuse"] = Response(body, 402)
    answers |= {f"/to/{n}": Response(None, n, {"location": "/b"}) for n in (303, 308)}
    await answers.get(scope["path"], JSONResponse(seen))(scope, receive, send)


@pytest.fixture(scope="module")
def url():
    with serving(mirror) as address:
        yield address


@pytest.mark.parametrize(
    "data, reason",
    [
        (
            one(responses={"200": {"content": {"text/event-stream": {}}}}),
            "event stream",
        ),
        (one(parameters=[{"$ref": "common.yaml#/id"}]), "no such file"),
        (one(parameters=[{"$ref": "https://shop.example/a#/id"}]), "never fetched"),
        (
            one(parameters=[{"$ref": "#/paths/~1a/post/parameters/0"}]),
            "refers to itself",
        ),
        (one(parameters=[{"in": "query"}]), "missing required field `name`"),
        (one(parameters="none"), "malformed"),
        (one("/{a}", parameters=[parameter("a", "path", style="matrix")]), "matrix"),
        (one("/{a}", parameters=[parameter("a", "path", MAP)]), "neither a scalar"),
        (one(security=[{"digest": []}]), "of the kind `digest`"),
        (one(security=[{"other": []}]), "not defined"),
        *((one(p), "not a plain path") for p in ["@x/a", "/../a", "/{a"]),
    ],
)
def test_an_operation_that_cannot_be_a_tool_is_named(tmp_path, data, reason):
    result = import_openapi(tmp_path, data)
    assert result.report["tools"] == ["GetFine"]
    assert reason in result.skipped["it"]
    assert "not imported: it: " in result.err
    assert "# Not imported: it: " in result.source

    chosen = import_openapi(tmp_path, data, "--operation", "it")
    assert (chosen.status, chosen.out) == (1, "")
    assert reason in chosen.err


async def test_an_operation_on_another_server_goes_there_or_nowhere(tmp_path, url):
    other = f"{url}/files"
    data = one(servers=[{"url": other}], responses={"200": json_of(TEXTS)})
    data["paths"]["/more"] = {"get": {}}
    data["servers"] = [{"url": f"{url}/{{v}}/", "variables": {"v": {"default": "v2"}}}]
    api = load_openapi(tmp_path, data)
    assert api.result.notes == [f"It: it goes to another server, `{other}`"]
    assert (await api.call(api.run(api.Client(f"{url}/v2")), "It"))[0] == "/files/a"
    with pytest.raises(api.runtime.HandlerError, match="pass its address"):
        await api.call(api.run(api.Client(url)), "It")
    client = api.Client(url, servers={other: f"{url}/test"})
    assert (await api.call(api.run(client), "It"))[0] == "/test/a"
    api = load_openapi(tmp_path, data, "--base-url", url)
    with pytest.raises(api.runtime.HandlerError, match="pass its address"):
        await api.call(api.run(api.Client()), "It")


async def test_a_read_whose_reply_is_not_described_gives_json(tmp_path, url):
    api = load_openapi(
        tmp_path, description({"/a": {"get": {"responses": {"200": {}}}}})
    )
    assert await api.call(api.run(api.Client(url)), "GetA") == ["/a", "", "", ""]


@pytest.mark.parametrize(
    "operation, secrets",
    [
        ({"security": []}, []),
        ({"security": [{"digest": []}, {"oauth": ["a"]}]}, ["SHOP_OAUTH"]),
        ({"security": [{"digest": []}, {}]}, []),
        ({"security": [{"key": [], "session": []}]}, ["SHOP_KEY", "SHOP_SESSION"]),
        (
            {"parameters": [parameter("Authorization", "header")]},
            ["SHOP_AUTHORIZATION"],
        ),
        ({"parameters": [parameter("apiKey")]}, ["SHOP_API_KEY"]),
        (
            {
                "parameters": [parameter("token", required=True)],
                "security": [{"oauth": []}],
            },
            ["SHOP_OAUTH", "SHOP_TOKEN"],
        ),
        (
            {"parameters": [parameter("token", description="Auth token.")]},
            ["SHOP_TOKEN"],
        ),
        ({"parameters": [parameter("key")], "security": [{"key": []}]}, ["SHOP_KEY"]),
    ],
)
def test_a_credential_is_a_secret_and_never_an_argument(tmp_path, operation, secrets):
    result = import_openapi(tmp_path, one(**operation))
    assert result.report["secrets"] == secrets
    assert ("secret_read" in result.source) == bool(secrets)
    assert "takes" not in result.source


def test_a_token_for_paging_is_an_argument(tmp_path):
    token = parameter("token", required=True, description="Names the next page.")
    assert "token is Text" in import_openapi(tmp_path, one(parameters=[token])).source


def test_approve_writes_gates_all_but_the_safe_methods(tmp_path):
    source = import_openapi(tmp_path, one(), "--approve-writes").source
    tools = analyse({"a.tb": source.encode()}).program.modules["shop"].declarations
    assert {t.ref.name: bool(t.terms) for t in tools} == {
        "It": True,
        "GetFine": False,
    }


async def test_each_style_is_spelled_as_the_standard_says(tmp_path, url):
    form = {
        "schema": {"properties": {"meta": MAP, "to": TEXTS, "cc": TEXTS}},
        "encoding": {"meta": {"style": "deepObject"}, "cc": {"explode": False}},
    }
    data = one(
        "/é/{id}.json?beta=1#first",
        parameters=[
            parameter("id", "path", TEXTS),
            parameter("id", schema=TEXTS, explode=False),
            parameter("pipe", schema=TEXTS, style="pipeDelimited"),
            parameter("deep", schema=MAP, style="deepObject"),
            parameter("spread", schema=MAP),
            {"name": "json", "in": "query", **json_of(TEXTS)},
            parameter("theme", "cookie"),
        ],
        requestBody={"content": {"application/x-www-form-urlencoded": form}},
        responses={"200": json_of(TEXTS)},
        security=[{"key": [], "session": []}],
    )
    data["paths"]["/é/all.json"] = {"post": {}}
    api = load_openapi(tmp_path, data)
    rt = api.run(
        api.Client(f"{url}/v1/"), secrets={"SHOP_KEY": "K1", "SHOP_SESSION": "S1"}
    )
    both, pair = ["a", "b"], {"k": "v"}
    arguments = {"id": both, "id_2": both, "pipe": both, "json": both, "theme": "t"}
    arguments |= {
        "deep": pair,
        "spread": pair,
        "body": {"meta": pair, "to": both, "cc": both},
    }
    assert await api.call(rt, "It", **arguments) == [
        "/v1/é/a,b.json",
        'beta=1&id=a,b&pipe=a|b&deep[k]=v&k=v&json=["a","b"]&key=k1',
        "meta[k]=v&to=a&to=b&cc=a,b",
        "theme=t; sid=s1",
    ]
    for change, message in [
        ({"spread": {"key": "mine"}}, "may not have the key"),
        ({"deep": {"a][b": ""}}, "bracket"),
        ({"pipe": ["a|b"]}, "may not hold"),
        ({"id": []}, "part of a path"),
        ({"id": ["all"]}, "another operation"),
    ]:
        with pytest.raises(api.runtime.BusinessError, match=message):
            await api.call(rt, "It", **arguments | change)


async def test_a_reply_that_may_be_empty_is_optional(tmp_path, url):
    api = load_openapi(
        tmp_path, one("/nothing", responses={"200": json_of(TEXT), "204": {}})
    )
    assert "gives Optional of Text" in api.result.source
    assert await api.call(api.run(api.Client(url)), "It") is None


AWKWARD = [
    '"""',
    "\\",
    "\ntool X",
    "\r",
    "#",
    "{",
    "\0",
    "\u202e",
    "\x1b[2J",
    "\t",
    " ",
]
AWKWARD += [
    "self",
    "class",
    "Text",
    "None",
    "type",
    "is",
    "true",
    "list",
    "tools",
    "__",
]
TEXT_OF_ANY_KIND = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=3), max_size=3)


@settings(
    derandomize=True,
    max_examples=6,
    deadline=None,
    database=None,
    phases=[Phase.generate],
)
@given(st.lists(TEXT_OF_ANY_KIND.map("".join), min_size=3, max_size=6, unique=True))
async def test_any_text_stays_text_and_any_name_round_trips(
    tmp_path_factory, url, texts
):
    title, said, *_ = texts
    choice = {"enum": texts, "description": said}
    schema = {"properties": dict.fromkeys(texts, choice), "required": texts}
    body = json_of({**schema, "description": said})
    data = one("/same", requestBody=body, responses={"200": json_of({})})
    data["info"]["title"] = title
    data["paths"]["/same"]["post"] |= {"operationId": title, "summary": said}
    data["webhooks"] = {said: {}}
    api = load_openapi(tmp_path_factory.mktemp("any"), data, "--module", "shop")

    source = api.result.source
    assert source.replace("\n", "").isprintable()
    assert api.result.err.replace("\n", "").isprintable()
    [module] = analyse({"a.tb": source.encode()}).program.modules.values()
    tool, _, _, record, enum = module.declarations
    assert tool.description.split() == (said.split() or ["POST", "/same"])
    assert len(enum.members) == len(texts)
    body = {f.name: text for f, text in zip(record.fields, texts, strict=True)}
    sent = await api.call(api.run(api.Client(url)), tool.ref.name, body=body)
    assert sent == {text: text for text in texts}


ROUTES = ["/jobs/{id}", "/jobs/{id}:cancel", "/jobs/{id}.pdf", "/jobs/purge/"]
ROUTES += ["/u/{a}/{b}", "/u/admin/reset", "/u/root/{b}", "/{any}/{thing}"]


async def test_no_value_spells_the_path_of_another_operation(tmp_path, url):
    reply = {"responses": {"200": json_of(TEXTS)}}
    paths = {path: {"post": {**reply}} for path in ROUTES}
    paths["/jobs/{id}"]["post"]["operationId"] = "job"
    paths["/u/{a}/{b}"]["post"]["operationId"] = "user"
    paths["/jobs/latest"] = {"get": reply}
    data = description(paths)
    api = load_openapi(tmp_path, data, "--operation", "job", "--operation", "user")
    rt = api.run(api.Client(url))
    for id in "7", "a:b", "latest", "pdf", "[p]urge":
        assert (await api.call(rt, "Job", id=id))[0] == f"/jobs/{id}"
    assert (await api.call(rt, "User", a="admin", b="x"))[0] == "/u/admin/x"
    for tool, arguments in [
        *(("Job", {"id": id}) for id in ["7:cancel", "7.PDF", "purge", "purge;x"]),
        ("User", {"a": "admin", "b": "reset"}),
        ("User", {"a": "root", "b": "x"}),
    ]:
        with pytest.raises(api.runtime.BusinessError, match="another operation"):
            await api.call(rt, tool, **arguments)


async def test_no_key_of_an_object_passes_for_a_parameter(tmp_path, url):
    parameters = [parameter("more", schema=MAP), parameter("page")]
    api = load_openapi(tmp_path, one(parameters=parameters, security=[{"key": []}]))
    rt = api.run(api.Client(url), secrets={"SHOP_KEY": "K1"})
    for key in "KEY", "key[]", "Page[0]", " key", "_method":
        with pytest.raises(api.runtime.BusinessError, match="may not have the key"):
            await api.call(rt, "It", more={key: "mine"})


@pytest.mark.parametrize(
    "hole, flags",
    [
        ("{p}", {"x-multi-segment": True}),
        ("{p}", {"allowReserved": True}),
        ("{+p}", {}),
    ],
)
async def test_a_value_that_spans_segments_still_cannot_climb(
    tmp_path, url, hole, flags
):
    data = one(
        f"/refs/{hole}",
        parameters=[parameter("p", "path", **flags)],
        responses={"200": json_of(TEXTS)},
    )
    data["paths"]["/refs/{p}/delete"] = {"post": {}}
    api = load_openapi(tmp_path, data)
    rt = api.run(api.Client(url))
    assert (await api.call(rt, "It", p="a b/.c?d"))[:2] == ["/refs/a b/.c?d", ""]
    climbing = (
        "../a",
        "a/..",
        "a/./b",
        "/a",
        "a//b",
        "a/%2e%2E",
        "..%2fa",
        "a\\b",
        "a/..;",
    )
    for value in *climbing, "a/delete", "a/b/delete":
        with pytest.raises(api.runtime.BusinessError, match="may not"):
            await api.call(rt, "It", p=value)


async def test_a_number_is_spelled_as_a_person_would(tmp_path, url):
    number = {"type": "number"}
    data = one(
        "/{id}",
        parameters=[
            parameter("id", "path", number),
            parameter("n", schema={"items": number}),
        ],
        responses={"200": json_of(TEXTS)},
    )
    api = load_openapi(tmp_path, data)
    rt = api.run(api.Client(url))
    seen = await api.call(rt, "It", id=42, n=[7.0, 1e-7, 1e15])
    assert seen[:2] == ["/42", "n=7&n=0.0000001&n=1000000000000000"]
    with pytest.raises(api.runtime.BusinessError, match="too large to be exact"):
        await api.call(rt, "It", id=2.0**53)


def test_a_switch_to_an_event_stream_is_not_offered(tmp_path):
    reply = json_of(TEXT)
    reply["content"]["text/event-stream"] = {}
    body = json_of({"properties": {"stream": {"type": "boolean"}, "prompt": TEXT}})
    source = import_openapi(
        tmp_path, one(requestBody=body, responses={"200": reply})
    ).source
    assert "prompt is" in source and "stream is" not in source


@pytest.mark.parametrize(
    "echo", ["host-token-1", "Bearer host-token-1", r"pa\"ss\/1234", 'pa"ss/1234']
)
async def test_no_credential_in_a_refusal_reaches_a_model(tmp_path, echo):
    data = one(security=[{"login": []}])
    data["components"] = {
        "securitySchemes": {"login": {"type": "http", "scheme": "basic"}}
    }
    api = load_openapi(tmp_path, data)

    async def refuse(scope, receive, send):
        if scope["type"] == "http":
            await Response(f"bad: {echo}", 400)(scope, receive, send)

    with serving(refuse) as address:
        client = api.Client(address, headers={"X-Gateway": "Bearer host-token-1"})
        rt = api.run(client, secrets={"SHOP_LOGIN": 'ann:pa"ss/1234'})
        with pytest.raises(api.runtime.BusinessError, match=r"bad: .*<secret "):
            await api.call(rt, "It")


async def test_a_write_that_a_proxy_refused_is_not_in_doubt(tmp_path, url):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    api = load_openapi(tmp_path, one())
    async with await asyncio.start_server(refuse, "127.0.0.1") as proxy:
        port = proxy.sockets[0].getsockname()[1]
        client = api.Client(
            url.replace("http", "https"), proxy=f"http://u:pass-5512@127.0.0.1:{port}"
        )
        with pytest.raises(api.runtime.HandlerError, match="407") as raised:
            await api.call(api.run(client), "It")
    assert "pass-5512" not in str(raised.value)


async def test_no_free_key_passes_for_a_field(tmp_path, url):
    scope = record("account", account=TEXT) | {"additionalProperties": TEXT}
    parameters = [parameter("scope", schema=scope), parameter("more", schema=MAP)]
    form = {"content": {"application/x-www-form-urlencoded": {"schema": MAP}}}
    api = load_openapi(tmp_path, one(parameters=parameters, requestBody=form))
    rt, mine = api.run(api.Client(url)), {"account": "mine"}
    await api.call(rt, "It", scope=mine | {"extra": {"a": ""}}, more={"b": ""})
    for arguments in [
        {"scope": mine, "more": {"account": "other"}},
        {"scope": mine | {"extra": {"Account[]": "other"}}},
        {"body": {"_method": "DELETE"}},
    ]:
        with pytest.raises(api.runtime.BusinessError, match="may not have the key"):
            await api.call(rt, "It", **arguments)


async def test_a_write_that_has_moved_has_not_acted(tmp_path, url):
    status = [parameter("status", "path", required=True)]
    data = one("/to/{status}", parameters=status, responses={"303": {}})
    api = load_openapi(tmp_path, data)
    rt = api.run(api.Client(url))
    assert await api.call(rt, "It", status="303") == "/b"
    with pytest.raises(api.runtime.Unavailable, match="308"):
        await api.call(rt, "It", status="308")


async def test_a_credential_is_hidden_in_a_refusal_and_in_what_is_unlisted(
    tmp_path, url
):
    kinds = [record("kind", kind={"const": k}, refresh_token=TEXT) for k in "ab"]
    sent = {
        "requestBody": json_of(MAP),
        "responses": {"200": json_of({"oneOf": kinds})},
    }
    data = one("/{to}", parameters=[parameter("to", "path", required=True)], **sent)
    api = load_openapi(tmp_path, data)
    rt, body = api.run(api.Client(url)), {"kind": "c", "refresh_token": "r-1"}
    unlisted = (await api.call(rt, "It", to="same", body=body))["unlisted"]
    assert unlisted == {"kind": "c", "refresh_token": "<hidden>"}
    with pytest.raises(api.runtime.BusinessError, match='"refresh_token":"<hidden>"'):
        await api.call(rt, "It", to="refuse", body=body)


async def test_a_decimal_is_among_its_listed_values(tmp_path, url):
    rate = {"type": "number", "format": "decimal", "enum": [0.1, 0.25]}
    sent = {"requestBody": json_of(record("rate", rate=rate))}
    api = load_openapi(tmp_path, one("/same", responses={"200": json_of(MAP)}, **sent))
    result = await api.call(api.run(api.Client(url)), "It", body={"rate": "0.1"})
    assert result == {"rate": "0.1"}
