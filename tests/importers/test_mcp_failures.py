"""An MCP server with sessions, written out by hand so that it can misbehave."""

import asyncio
import itertools

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from tests.importers.harness import INT, TEXT, load, record, serving

MONEY = {"type": "number", "format": "decimal"}
TOOLS = [
    {
        "name": "act",
        "inputSchema": {"type": "object", "properties": {"slow": {"type": "boolean"}}},
    },
    {
        "name": "report",
        "inputSchema": {
            "type": "object",
            "oneOf": [record("id", id=INT), record("url", url=TEXT)],
        },
        "outputSchema": record("pages", pages=INT),
    },
    {
        "name": "send",
        "inputSchema": record("sum", sum=MONEY),
        "outputSchema": record("sum", sum=MONEY),
    },
]
DONE = {"content": [{"type": "text", "text": "done"}]}


class Server:
    """`calls` has the session of each call that ran."""

    def reset(self):
        self.numbers, self.sessions, self.calls = itertools.count(1), set(), []
        self.result, self.statuses, self.gone, self.busy = DONE, [], 404, True
        self.error = None

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            response = await self.answer(Request(scope, receive))
            await response(scope, receive, send)

    async def answer(self, request):
        if request.method != "POST":
            return Response(status_code=405)
        message, session = await request.json(), request.headers.get("mcp-session-id")
        if message["method"] == "initialize":
            self.sessions.add(session := str(next(self.numbers)))
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            result["serverInfo"] = {"name": "plain", "version": "1"}
        elif session not in self.sessions:
            return Response(status_code=self.gone if session else 400)
        elif "id" not in message:
            return Response(status_code=202)
        elif message["method"] == "tools/list":
            result = {"tools": TOOLS}
        elif self.error:
            self.calls.append(session)
            status, code = self.error
            error = {"code": code, "message": 'No: {"clientSecret": "s-1"}'}
            return JSONResponse(
                {"jsonrpc": "2.0", "id": message["id"], "error": error}, status
            )
        elif self.statuses:
            return Response(None, self.statuses.pop(0), {"retry-after": "0"})
        else:
            self.calls.append(session)
            self.arguments = message["params"]["arguments"]
            while self.busy and message["params"]["arguments"].get("slow"):
                await asyncio.sleep(0.01)
            result = self.result
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": result}
        return JSONResponse(reply, headers={"mcp-session-id": session})


server = Server()


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    server.reset()
    with serving(server) as url:
        yield load(tmp_path_factory.mktemp("plain"), "mcp", "--url", url)


@pytest.fixture
async def act(api):
    server.reset()
    async with api.Client() as client:
        rt = api.run(client)
        yield lambda **arguments: api.call(rt, "Act", **arguments)


@pytest.mark.parametrize("status", [404, 400])
async def test_calls_that_find_their_session_gone_share_one_new_one(act, status):
    server.gone = status
    await act()
    server.sessions.clear()
    await asyncio.gather(act(), act(), act())
    assert server.calls == ["1", "2", "2", "2"]


async def test_a_call_under_way_outlives_its_session(act):
    slow = asyncio.create_task(act(slow=True))
    while not server.calls:
        await asyncio.sleep(0.01)
    server.sessions.clear()
    quick = await act()
    server.busy = False
    assert await slow == quick
    assert server.calls == ["1", "2"]


async def test_a_result_that_is_only_structured_is_kept(act):
    server.result = {"content": [], "structuredContent": {"rows": [7]}}
    assert await act() == {"text": "", "files": [], "data": {"rows": [7]}}


async def test_a_document_beside_a_typed_result_is_a_file(api):
    server.reset()
    document = {"uri": "file:///out/q%201.pdf", "blob": "JVBERg=="}
    text = {"type": "text", "text": '{"pages": 2}'}
    server.result = {"content": [text, {"type": "resource", "resource": document}]}
    async with api.Client() as client:
        value = {"_type": "ReportValueOption2", "url": "a"}
        result = await api.call(api.run(client), "Report", value=value)
    file = {"name": "q 1.pdf", "media_type": "application/pdf", "data": "JVBERg=="}
    assert (server.arguments, result) == ({"url": "a"}, {"pages": 2, "files": [file]})


@pytest.mark.parametrize("status", [429, 503, 401])
async def test_a_write_that_was_turned_away_is_tried_again(act, status):
    server.statuses = [status]
    await act()
    assert server.calls == ["1"]


@pytest.mark.parametrize("status", [500, 502, 504])
async def test_a_write_that_got_a_servers_error_may_have_acted(api, act, status):
    server.statuses = [status]
    with pytest.raises(api.runtime.OutcomeUnknown, match=str(status)):
        await act()
    assert not server.calls


@pytest.mark.parametrize(
    ("status", "code", "raised"),
    [
        (500, -32602, "OutcomeUnknown"),
        (500, -32601, "OutcomeUnknown"),
        (400, -32603, "BusinessError"),
        (409, -32603, "BusinessError"),
    ],
)
async def test_the_status_says_whether_it_may_have_acted(
    api, act, status, code, raised
):
    server.error = status, code
    with pytest.raises(
        getattr(api.runtime, raised), match='"clientSecret": "<hidden>"'
    ):
        await act()
    assert server.calls == ["1"]


async def test_a_served_run_that_has_not_ended_may_have_acted(api, act):
    server.result = DONE | {"isError": True, "_meta": {"tbc/outcome": "unknown"}}
    with pytest.raises(api.runtime.OutcomeUnknown):
        await act()


async def test_a_decimal_keeps_its_digits_or_is_refused(api):
    server.reset()
    long = "1.123456789012345678"
    text = {"type": "text", "text": f'{{"sum": {long}}}'}
    server.result = {"content": [text], "structuredContent": {"sum": float(long)}}
    async with api.Client() as client:
        rt = api.run(client)
        assert (await api.call(rt, "Send", sum="19.99"))["sum"] == long
        assert server.arguments == {"sum": 19.99}
        with pytest.raises(api.runtime.BusinessError, match="too many digits"):
            await api.call(rt, "Send", sum=long)
        server.result["content"] = []
        with pytest.raises(api.runtime.HandlerError, match="should be Decimal"):
            await api.call(rt, "Send", sum="1")
