"""Strategies served as MCP tools, as the SDK's client sees them."""

import asyncio
import json
import os
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from tests.importers.harness import load, serving
from tests.packages import compile_tb

SOURCE = """
    module bank

    limits run
        max_tool_calls as 2

    type Payment
        amount is Int min 1 description "In cents."
        class is Text default "plain"

    tool Pay
        takes payment as Payment
        gives Payment
        requires network

    strategy Send
        description "Pay someone."
        takes payment as Payment
        gives Payment
        uses Pay
        do
            Pay
                with payment as payment
                into paid
            give paid

    strategy SendAll
        takes from as List of Payment
        gives Int
        uses Pay
        do
            for payment in from
                Pay
                    with payment as payment
            give size(from)

    strategy Announce
        takes halt as Boolean
        do
            if halt
                stop
            show
                with message as "hello"

    strategy Ask
        gives Text
        do
            human.approve
                with context as "May I?"
                with distinct_from as "initiator"
                into approval
            give approval.decision

    skill Hidden
        do
            give
"""
APP = """
from {0}.bank import Pay
from {0}.runtime import Runtime

print("noise at import")

@Pay.handler
def pay(payment):
    print("noise in a handler")
    return payment

rt = Runtime(handlers=[pay], grants=["network"])
"""


@pytest.fixture(scope="module")
def desk():
    return compile_tb(
        SOURCE, "module other\nstrategy Send\n    do\n        give", features=["mcp"]
    )


@pytest.fixture
def paid():
    return []


@pytest.fixture
def serve(desk, paid):
    bank, runtime = desk.module("bank"), desk.runtime

    async def pay(payment):
        paid.append(runtime.current_call())
        failures = {
            402: runtime.BusinessError("no funds"),
            500: OSError("db.internal is down"),
            504: runtime.OutcomeUnknown("db.internal hung up"),
        }
        if payment.amount in failures:
            raise failures[payment.amount]
        return payment

    def serve(*strategies, grants=("network",), **options):
        rt = runtime.Runtime(handlers=[bank.Pay.handler(pay)], grants=grants)
        chosen = strategies or (bank.send, bank.send_all, bank.announce)
        return desk.module("runtime.mcp").mcp_server(rt, chosen, **options)

    return serve


async def call(server, tool, arguments):
    async with Client(server) as client:
        return await client.call_tool(tool, arguments)


async def test_only_the_chosen_strategies_are_listed(serve):
    async with Client(serve()) as client:
        send, *others = (await client.list_tools()).tools
    assert [tool.name for tool in others] == ["SendAll", "Announce"]
    assert (send.name, send.description) == ("Send", "Pay someone.")
    amount = {"type": "integer", "minimum": 1, "description": "In cents."}
    assert send.input_schema["properties"]["payment"]["properties"]["amount"] == amount
    assert send.output_schema["properties"]["amount"] == amount


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize(
    "tool, arguments, structured, text",
    [
        (
            "Send",
            {"payment": {"amount": 5}},
            {"amount": 5, "class": "plain"},
            '{"amount":5,"class":"plain"}',
        ),
        ("SendAll", {"from": [{"amount": 5}]}, {"result": 1}, "1"),
        ("Announce", {"halt": False}, None, "Done."),
    ],
)
async def test_a_result_is_structured_and_text(
    serve, mode, tool, arguments, structured, text
):
    async with Client(serve(), mode=mode) as client:
        result = await client.call_tool(tool, arguments)
    assert not result.is_error
    assert (result.structured_content, result.content[0].text) == (structured, text)


@pytest.mark.parametrize(
    "tool, arguments, message",
    [
        ("Pay", {"payment": {"amount": 5}}, "no such tool"),
        ("Hidden", {}, "no such tool"),
        ("Ask", {}, "no such tool"),
        ("Send", None, "payment"),
        ("Send", {"payment": {"amount": 0}}, "payment.amount: expected at least 1"),
        ("Send", {"payment": {"amount": 5}, "initiator": "ann"}, "unknown field"),
        ("Announce", {"halt": True}, "stopped"),
    ],
)
async def test_a_refused_call_has_no_effect(serve, paid, tool, arguments, message):
    result = await call(serve(), tool, arguments)
    assert result.is_error
    assert message in result.content[0].text
    assert not paid


async def test_each_call_is_a_run_with_its_own_budget(serve, paid):
    async with Client(serve()) as client:
        batches = ({"from": [{"amount": 1}] * size} for size in (2, 3, 2))
        results = await asyncio.gather(
            *(client.call_tool("SendAll", b) for b in batches)
        )
    assert [result.is_error for result in results] == [False, True, False]
    assert "max_tool_calls" in results[1].content[0].text
    assert (len(paid), len({each.run_id for each in paid})) == (6, 3)


@pytest.mark.parametrize(
    "amount, told",
    [(402, "no funds"), (500, "may have acted"), (504, "may have acted")],
)
async def test_the_hosts_internals_go_only_to_its_log(serve, caplog, amount, told):
    result = await call(serve(), "Send", {"payment": {"amount": amount}})
    assert result.is_error
    assert told in result.content[0].text
    assert "db.internal" not in result.content[0].text
    assert ("db.internal" in caplog.text) == (amount != 402)


async def test_the_host_says_whose_call_it_is(serve, paid):
    server = serve(for_call=lambda rt, _: rt.for_run(initiator="ann"))
    await call(server, "Send", {"payment": {"amount": 5}})
    assert paid[0].initiator == "ann"


async def test_for_call_may_be_async(serve, paid):
    async def look_up(rt, _):
        return rt.for_run(initiator="ann")

    await call(serve(for_call=look_up), "Send", {"payment": {"amount": 5}})
    assert paid[0].initiator == "ann"


@pytest.mark.parametrize("for_call", [lambda *_: {}["db.internal"], lambda *_: None])
async def test_if_for_call_fails_nothing_runs(serve, paid, caplog, for_call):
    result = await call(serve(for_call=for_call), "Send", {"payment": {"amount": 5}})
    assert result.is_error and not paid
    assert result.content[0].text == "Nothing ran. The server's log says why."
    assert "for_call failed" in caplog.text


def test_a_server_that_could_not_work_does_not_start(desk, serve):
    bank = desk.module("bank")
    for start, message in [
        (lambda: serve(grants=[]), "requires network"),
        (lambda: serve(bank.ask), "can wait for a person"),
        (lambda: serve(bank.hidden), "is no strategy"),
        (lambda: serve(bank.send, desk.module("other").send), "would be one tool"),
    ]:
        with pytest.raises(desk.runtime.SetupError, match=message):
            start()


async def test_one_package_can_import_anothers_strategies(serve, tmp_path):
    with serving(serve().streamable_http_app()) as url:
        api = await asyncio.to_thread(load, tmp_path, "mcp", "--url", f"{url}/mcp")
        assert api.result.notes == []
        async with api.Client() as client:
            rt, payment = api.run(client), {"amount": 5, "class": "x"}
            sent = await api.call(rt, "Send", payment=payment)
            assert sent.items() >= payment.items()
            assert await api.call(rt, "SendAll", **{"from": [payment]}) == 1


def command(desk, folder, *arguments, prelude=None):
    start = ["-m", desk.name]
    if prelude:
        start = [
            "-c",
            f"{prelude}; from {desk.name}.runtime.cli import main; sys.exit(main())",
        ]
    return subprocess.run(
        [sys.executable, *start, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(desk.path.parent)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


async def test_the_command_serves_over_stdio_and_stores_a_paused_run(desk, tmp_path):
    (tmp_path / "app.py").write_text(APP.format(desk.name), "utf-8")
    program = StdioServerParameters(
        command=sys.executable,
        args=f"-m {desk.name} mcp bank.Send Ask --app app:rt --initiator ann".split(),
        env={"PYTHONPATH": str(desk.path.parent)},
        cwd=tmp_path,
    )
    stray = []

    async def overhear(message):
        stray.append(message)

    async with Client(program, message_handler=overhear) as client:
        sent = await client.call_tool("Send", {"payment": {"amount": 5}})
        asked = await client.call_tool("Ask", {})
    assert sent.structured_content["amount"] == 5
    assert asked.is_error and "waiting for a person" in asked.content[0].text
    assert not stray

    run_id = asked.content[0].text.split()[1]
    [request] = json.loads(command(desk, tmp_path, "show", run_id).stdout)["requests"]
    assert (request["context"], request["excluded"]) == ("May I?", ["ann"])


@pytest.mark.parametrize(
    "strategy, prelude, message",
    [
        ("Hidden", None, "there is no strategy"),
        ("SendAll", None, "has no handler"),
        ("Announce", "import sys; sys.modules['mcp'] = None", "pip install"),
    ],
)
def test_the_command_says_what_is_missing(desk, tmp_path, strategy, prelude, message):
    done = command(desk, tmp_path, "mcp", strategy, prelude=prelude)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(("amount", "outcome"), [(402, None), (504, "unknown")])
async def test_a_run_that_may_have_acted_is_marked(serve, amount, outcome):
    result = await call(serve(), "Send", {"payment": {"amount": amount}})
    assert (result.is_error, (result.meta or {}).get("tbc/outcome")) == (True, outcome)


async def test_a_call_has_the_id_that_the_host_gives_it(serve, paid):
    server = serve(for_call=lambda rt, _: rt.for_run(id="payment-7"))
    await call(server, "Send", {"payment": {"amount": 5}})
    assert [each.run_id for each in paid] == ["payment-7"]


async def test_a_decimal_that_a_float_may_have_rounded_is_refused():
    desk = compile_tb(
        "module m\nstrategy Echo\n    takes sums as List of Decimal\n"
        "    gives List of Decimal\n    do\n        give sums",
        features=["mcp"],
    )
    mcp_server = desk.module("runtime.mcp").mcp_server
    server = mcp_server(desk.runtime.Runtime(), [desk.module("m").echo])
    exact = await call(server, "Echo", {"sums": [19.99, "99999999999999.99"]})
    assert exact.structured_content == {"result": ["19.99", "99999999999999.99"]}
    rounded = await call(server, "Echo", {"sums": [99999999999999.99]})
    assert "must be sent as text" in rounded.content[0].text
