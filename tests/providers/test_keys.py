"""Where a key goes, and where it never does. Every host here is a local mock."""

import base64
import traceback
from itertools import count

import pytest

from runtime_support.errors import ProviderError, SetupError, TbError
from runtime_support.providers import named, names
from tests.providers.seam import Ask
from tests.providers.server import Http, Says, Server
from tests.providers.vendors import Messages, Responses

KEY = "sk-marker-4f9a1c"


@pytest.fixture
def vendor(server, monkeypatch):
    """The provider's class, with the mock standing in for the vendor's own host."""
    monkeypatch.setattr(server.vendor.provider, "default_url", server.url)
    monkeypatch.setenv(server.vendor.provider.key_variable, f"{KEY}\n")
    return server.vendor.provider


@pytest.fixture(params=[Responses, Messages], ids=["openai", "anthropic"])
def server(request):
    """Each provider, in the format that it speaks to its own vendor."""
    with Server(request.param()) as server:
        yield server


@pytest.fixture
def other(server):
    with Server(type(server.vendor)()) as other:
        yield other


async def test_the_key_in_the_environment_goes_to_the_vendor(server, vendor):
    server.play(Says("Hi."), Says("Hi."))
    for provider in (vendor("m"), vendor("m", base_url=server.url + "/")):
        assert provider.problems() == []
        await provider.complete(Ask())
        sent = server.received[-1].headers[server.vendor.key_header]
        assert sent.removeprefix("Bearer ") == KEY


@pytest.mark.parametrize("how", ["argument", "variable"])
async def test_it_goes_nowhere_else(vendor, other, how, monkeypatch):
    if how == "variable":
        monkeypatch.setenv(vendor.url_variable, other.url)
    url = other.url if how == "argument" else None
    provider = vendor("m", base_url=url, **other.vendor.options)
    assert provider.problems() == []
    other.play(Http(401))
    with pytest.raises(SetupError, match=f"{vendor.key_variable} goes only to"):
        await provider.complete(Ask())
    assert KEY not in repr(other.received)
    assert other.vendor.key_header not in other.received[0].headers


async def test_a_named_services_key_goes_to_that_service_only(chat, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    monkeypatch.delenv("GROQ_API_KEY", raising=False)
    with pytest.raises(SetupError, match="set GROQ_API_KEY"):
        named("groq:m")
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    chat.play(Says("Hi."), Says("Hi."))
    await named("groq:m", base_url=chat.url).complete(Ask())
    monkeypatch.setitem(names._HOSTED, "groq", chat.url)
    await named("groq:m").complete(Ask())
    sent = [each.headers.get("authorization") for each in chat.received]
    assert sent == [None, f"Bearer {KEY}"]


async def test_an_explicit_key_goes_to_its_own_host_only(vendor, other):
    other.play(Http(body=other.vendor.whole(Says()), headers={"set-cookie": "a=b"}))
    other.play(Says("Hi."))
    await other.provider(api_key="mine").complete(Ask())
    await other.provider().complete(Ask())
    with_key, without = (sent.headers for sent in other.received)
    assert with_key[other.vendor.key_header].endswith("mine")
    assert not {other.vendor.key_header, "cookie"} & without.keys()


async def test_a_redirect_is_not_followed(server, vendor, other):
    server.play(Http(307, headers={"location": other.url}))
    with pytest.raises(SetupError, match="redirects are not followed"):
        await vendor("m").complete(Ask())
    assert other.received == []


async def test_a_missing_key_is_reported_before_any_request(
    server, vendor, monkeypatch
):
    monkeypatch.delenv(vendor.key_variable)
    [problem] = vendor("m").problems()
    assert f"set {vendor.key_variable}" in problem
    with pytest.raises(SetupError, match="has no key"):
        await vendor("m").complete(Ask())
    assert server.received == []
    assert vendor("m", headers={"Authorization": "Bearer token"}).problems() == []


@pytest.mark.parametrize(
    "response",
    [
        Http(401, {"error": {"message": f"Incorrect key: {KEY}"}}),
        Http(500, ("x" * 680 + KEY).encode()),
        Http(body={"error": KEY}),
        Http(headers={f"bad {KEY}": "header"}),
        lambda: None,
    ],
    ids=["quoted", "at the cut", "in a 200", "bad header", "hung up"],
)
@pytest.mark.parametrize("place", ["api_key", "header", "query"])
async def test_no_error_or_repr_holds_a_key(server, response, place):
    options = {
        "api_key": {"api_key": KEY},
        "header": {"headers": {"api-key": f"Token {KEY}"}},
        "query": {"base_url": f"{server.url}?key={KEY}"},
    }
    provider = server.provider(**options[place])
    server.play(response)
    with pytest.raises(TbError) as caught:
        await provider.complete(Ask())
    error = caught.value
    assert error.__cause__ is None and error.__context__ is None
    # Error reporters also record each frame's local variables.
    frames = traceback.TracebackException(
        type(error), error, error.__traceback__.tb_next, capture_locals=True
    )
    shown = "".join(frames.format()) + repr([error, vars(error), vars(provider)])
    assert KEY[:6] not in shown


async def test_proxy_variables_are_honoured(server, other, monkeypatch):
    monkeypatch.setenv("http_proxy", f"me:hunter2@127.0.0.1:{other.server_port}")
    other.play(Says("By proxy."), Http(502, b"me:hunter2"))
    provider = server.provider()
    assert (await provider.complete(Ask()))["text"] == "By proxy."
    [sent] = other.received
    assert sent.path.startswith(server.url)
    assert base64.b64decode(sent.headers["proxy-authorization"][6:]) == b"me:hunter2"
    with pytest.raises(ProviderError, match=r"me:<secret"):
        await provider.complete(Ask())

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server.play(Says("Direct."))
    assert (await server.provider().complete(Ask()))["text"] == "Direct."


async def test_a_proxy_that_cannot_be_used_is_not_bypassed(server, other, monkeypatch):
    monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{other.server_port}")
    with pytest.raises(SetupError, match="needs an http:// or https:// proxy"):
        await server.provider().complete(Ask())
    assert server.received == []


async def test_openai_gets_the_new_name_of_the_token_cap(chat, monkeypatch):
    monkeypatch.setattr(chat.vendor.provider, "default_url", chat.url)
    chat.play(Says("Hi."))
    await chat.provider(api="chat", api_key=KEY, max_tokens=7).complete(Ask())
    body = chat.received[0].body
    assert body["max_completion_tokens"] == 7 and "max_tokens" not in body


@pytest.mark.parametrize(
    "options, response",
    [
        ({"query": "?key=marker%2F4f%7E9a"}, Http(headers={"bad header": "x"})),
        ({"query": "?key=marker%2B4f9a"}, Http(400, {"error": "not marker+4f9a"})),
        ({"api_key": "marker/4f9a"}, Http(400, rb'{"detail": "not marker\/4f9a"}')),
        (
            {"headers": {"cookie": "a=marker4f9a; b=c"}},
            Http(400, {"error": "not a=marker4f9a; b=c"}),
        ),
    ],
    ids=["requoted", "decoded", "escaped", "several words"],
)
async def test_a_key_is_hidden_in_its_other_spellings(server, options, response):
    options = {**options}
    provider = server.provider(
        base_url=server.url + options.pop("query", ""), **options
    )
    server.play(response)
    with pytest.raises(ProviderError) as caught:
        await provider.complete(Ask())
    assert "marker" not in str(caught.value)


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_key_that_expires_is_fetched_for_each_request(server, is_async):
    keys = (f"{KEY}-{number}" for number in count())

    async def fetch():
        return next(keys)

    provider = server.provider(api_key=fetch if is_async else keys.__next__)
    expired = [
        Http(401, {"error": f"{KEY}-{number} has expired"}) for number in (1, 3, 4)
    ]
    server.play(Says("Hi."), expired[0], Says("Hi."), *expired[1:])
    for _ in "ab":
        assert (await provider.complete(Ask()))["text"] == "Hi."
    with pytest.raises(SetupError, match="has expired") as caught:
        await provider.complete(Ask())
    assert KEY not in str(caught.value)
    sent = [each.headers[server.vendor.key_header][-1] for each in server.received]
    assert sent == list("01234")


async def test_a_key_that_cannot_be_fetched(server):
    def fetch():
        raise OSError(f"the vault refused {KEY}")

    with pytest.raises(ProviderError, match="api_key raised OSError") as caught:
        await server.provider(api_key=fetch).complete(Ask())
    error = caught.value
    assert error.retry_after and KEY not in str(error) and not error.__context__
    with pytest.raises(SetupError, match="api_key gave NoneType"):
        await server.provider(api_key=lambda: None).complete(Ask())
    assert server.received == []
