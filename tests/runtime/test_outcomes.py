"""A call that may have acted is never treated as one that did not."""

import asyncio
import gc
import json
import threading
import weakref
from contextlib import suppress
from urllib.parse import quote

import pytest

from tests.runtime.support import program

m, runtime, testing = program("""
    module m
    tool Pay
        gives Text
    tool Look
        gives Text
        read_only
    tool Other
        gives Text
        requires secret_read
        secrets OTHER_KEY
    function Fallback
        gives Text
        do
            give "fallback"
    skill Paying
        gives Text
        uses Pay, Fallback
        do
            give Pay()
        on failure handler
            fallback Fallback
        on failure authority
            fallback Fallback
    skill Looking
        gives Text
        uses Look, Fallback
        do
            give Look()
        on failure handler
            fallback Fallback
    """)
Unavailable, Unknown = runtime.Unavailable, runtime.OutcomeUnknown
SECRET = 'k/1+2 "é"\n3'


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError

    __repr__ = __str__


class Attempts:
    """A handler that plays one way out for each attempt, and repeats the last."""

    def __init__(self, *ways):
        self.ways, self.keys = ways, []
        self.clock = testing.FakeClock()

    async def __call__(self):
        self.keys.append(runtime.current_call().idempotency_key)
        way = self.ways[min(len(self.keys), len(self.ways)) - 1]
        if isinstance(way, BaseException):
            raise way
        return await way() if callable(way) else way

    async def run(self, kind, limits=None, **options):
        tool, entry = (m.Look, m.looking) if kind == "read" else (m.Pay, m.paying)
        handler = tool.handler(self, idempotent=kind == "idempotent", **options)
        rt = runtime.Runtime(
            handlers=[handler], clock=self.clock, secrets={"OTHER_KEY": SECRET}
        )
        self.for_run = rt.for_run(limits=limits)
        return await entry(self.for_run)


def hang():
    return asyncio.Event().wait()


async def undeclared_secret():
    return runtime.current_call().secret("OTHER_KEY")


async def missing_context():
    return runtime.current_call().context(dict)


CRASHES = [
    *(KeyError("k"), TimeoutError(), SystemExit(2), KeyboardInterrupt("no signal")),
    *(GeneratorExit(), asyncio.CancelledError(), BaseException(), Unprintable(), 7),
    BaseExceptionGroup("several", [SystemExit()]),
]


@pytest.mark.parametrize("kind", ["write", "idempotent"])
@pytest.mark.parametrize(
    "way", [*CRASHES, undeclared_secret, missing_context], ids=type
)
async def test_a_write_that_goes_wrong_is_unknown_and_gets_no_fallback(kind, way):
    attempts = Attempts(way)
    with pytest.raises(Unknown, match=r"`read_only`.*`Unavailable`") as raised:
        await attempts.run(kind)
    assert isinstance(raised.value, runtime.HandlerError)
    assert (raised.value.positions, len(attempts.keys)) == (("0.1",), 1)


@pytest.mark.parametrize("way", CRASHES, ids=type)
async def test_a_read_that_goes_wrong_is_a_handler_failure(way):
    attempts = Attempts(way)
    assert (await attempts.run("read"), len(attempts.keys)) == ("fallback", 1)


@pytest.mark.parametrize("kind", ["read", "write", "idempotent"])
async def test_unavailable_is_retried_with_back_off_and_counts_once(kind):
    attempts = Attempts(Unavailable("busy"))
    assert await attempts.run(kind) == "fallback"
    first, second = attempts.clock.sleeps
    assert 0 < first < second
    assert (len(attempts.keys), attempts.for_run.usage.tool_calls) == (3, 1)

    attempts = Attempts(Unavailable("busy", retry_after=7), "paid")
    assert (await attempts.run(kind), attempts.clock.sleeps) == ("paid", [7])


@pytest.mark.parametrize("way", [hang, Unknown("lost")], ids=["timeout", "raised"])
async def test_a_call_that_was_cut_short_is_repeated_only_if_that_is_safe(way):
    read, write, idempotent = Attempts(way), Attempts(way), Attempts(way)
    assert await read.run("read", timeout=0.001) == "fallback"
    with pytest.raises(Unknown):
        await write.run("write", timeout=0.001)
    with pytest.raises(Unknown):
        await idempotent.run("idempotent", timeout=0.001, attempts=4)
    assert [len(each.keys) for each in (read, write, idempotent)] == [3, 1, 4]
    assert len(set(idempotent.keys)) == 1


@pytest.mark.parametrize(("first", "tries"), [("paid", 1), (Unavailable(), 2)])
async def test_a_thread_that_outlasts_its_timeout_is_waited_for_not_doubled(
    first, tries
):
    started, release, ways = [], threading.Event(), [first, "paid"]

    class Releasing(testing.FakeClock):
        async def sleep(self, seconds):
            await super().sleep(seconds)
            if len(self.sleeps) == 2:
                release.set()

    def pay():
        started.append(way := ways.pop(0))
        assert release.wait(30)
        if isinstance(way, Exception):
            raise way
        return way

    handler = m.Pay.handler(pay, timeout=0.02, idempotent=True, attempts=500)
    assert (
        await m.paying(runtime.Runtime(handlers=[handler], clock=Releasing())) == "paid"
    )
    assert len(started) == tries


async def test_only_a_result_or_a_business_error_settles_what_may_have_acted():
    lost = Unknown("lost")
    with pytest.raises(Unknown, match="an earlier attempt may have acted"):
        await Attempts(lost, Unavailable("busy")).run("idempotent")
    with pytest.raises(runtime.BusinessError):
        await Attempts(lost, runtime.BusinessError("no")).run("idempotent")
    assert await Attempts(lost, Unavailable(), "paid").run("idempotent") == "paid"


@pytest.mark.parametrize("kind", ["read", "write", "idempotent"])
async def test_max_run_ms_leaves_only_a_write_unknown(kind):
    with pytest.raises(runtime.RunBudgetSpent, match="max_run_ms") as raised:
        await Attempts(hang).run(kind, runtime.Limits(max_run_ms=5))
    assert isinstance(raised.value, Unknown) == (kind != "read")
    assert raised.value.positions == (() if kind == "read" else ("0.1",))


@pytest.mark.parametrize(
    "kind", [SystemExit, runtime.BusinessError, Unavailable, Unknown]
)
@pytest.mark.parametrize(
    "spelling",
    [
        *(SECRET, repr(SECRET), repr(SECRET.encode()), quote(quote(SECRET))),
        *(quote(SECRET, safe="").lower(), json.dumps(json.dumps(SECRET))),
        json.dumps(SECRET).replace("/", "\\/"),
    ],
)
async def test_a_secret_of_a_tool_that_this_entry_never_reaches_is_scrubbed(
    kind, spelling
):
    @m.Pay.handler(attempts=1)
    def pay():
        raise kind(f"with {spelling}")

    events = []
    rt = runtime.Runtime(
        handlers=[pay],
        secrets={"OTHER_KEY": SECRET},
        trace=events.append,
        trace_payloads=True,
    )
    try:
        await m.paying(rt)
    except runtime.TbError as error:
        assert (error.__cause__, error.__context__) == (None, None)
    ended = next(event for event in events if event.kind == "return")
    assert "<secret OTHER_KEY>" in ended.message


@pytest.mark.parametrize("secret", [SECRET, "a\bc\fd\\e\x01", "clé-😀"])
@pytest.mark.parametrize("spelled", [str, repr, json.dumps, quote])
async def test_a_result_that_holds_a_secret_in_any_spelling_is_refused(secret, spelled):
    handler = m.Pay.handler(lambda: f"paid with {spelled(secret)}")
    rt = runtime.Runtime(handlers=[handler], secrets={"OTHER_KEY": secret})
    with pytest.raises(Unknown, match="holds the secret OTHER_KEY"):
        await m.paying(rt)


async def test_what_a_handler_conceals_stays_out_of_its_errors():
    async def log_in():
        runtime.current_call().conceal("token-77")
        raise ValueError("token-77 has expired")

    with pytest.raises(Unknown, match=r"ValueError: <secret #1> has expired"):
        await Attempts(log_in).run("write")


@pytest.mark.parametrize("raised", ["TbError", "BusinessError", "Unavailable"])
async def test_a_failed_run_is_freed_without_the_garbage_collector(raised):
    m, runtime, _ = program("""
        module m
        tool Pay
        strategy Go
            uses Pay
            do
                Pay()
        """)

    async def pay():
        raise getattr(runtime, raised)("No.")

    rt = runtime.Runtime(handlers=[m.Pay.handler(pay, attempts=1)])
    alive = weakref.ref(context := threading.Event())
    gc.disable()
    try:
        with suppress(runtime.TbError):
            await m.go(rt.for_run(context=context))
        del context
        assert alive() is None
    finally:
        gc.enable()
