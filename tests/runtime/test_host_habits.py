"""Ordinary Python around a run: error reports, clean-up, subclasses and copies."""

import asyncio
import copy
import dataclasses
import importlib
import inspect
import os
import pickle
from datetime import UTC, date, datetime, timedelta
from traceback import TracebackException

import pytest

from tests.runtime.support import program

m, runtime, testing = program("""
    module m

    type Visit
        guest is Text
        nights is Int default 1

    type Stay
        day is Date

    tool Get
        gives Text
        read_only
        secrets KEY
        requires secret_read

    skill Fetch
        gives Text
        uses Get
        do
            give Get()

    agent Clerk
        takes question as Text
        gives Text
        responsibility "Answer."
    """)
KEY = "sk-0123456789"


def host(get=lambda: "got", **options):
    handlers, secrets = [m.Get.handler(get)], {"KEY": KEY}
    return runtime.Runtime(
        handlers=handlers, secrets=secrets, grants=["secret_read"], **options
    )


async def refuse():
    raise ValueError(f"bad key {KEY}")


class Refusing:
    async def complete(self, request):
        await refuse()


@pytest.mark.parametrize(
    "run",
    [
        lambda: m.fetch(host(refuse)),
        lambda: m.fetch(host(lambda: KEY)),
        lambda: m.Clerk(host(provider=Refusing())).run(question="?"),
    ],
    ids=["a handler's error", "a result", "a provider's error"],
)
async def test_a_report_with_local_variables_shows_no_secret(run):
    with pytest.raises(runtime.RunFailed) as caught:
        await run()
    report = TracebackException.from_exception(caught.value, capture_locals=True)
    assert KEY not in "".join(report.format())


async def test_a_run_that_cleans_up_after_a_cancel_keeps_its_own_failure():
    async def get():
        try:
            raise KeyError("not in the cache")
        except KeyError:
            loop = asyncio.get_running_loop()
            loop.call_soon((lookup := loop.create_future()).set_exception, OSError())
            try:
                return await lookup
            except OSError:
                raise runtime.BusinessError("There is none.") from None

    async def work():
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            await m.fetch(host(get))

    task = asyncio.create_task(work())
    await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(runtime.BusinessError, match="There is none"):
        await task


async def test_a_clock_need_not_be_hashable():
    @dataclasses.dataclass
    class Still(testing.FakeClock):
        _now: float = 0.0

    assert await m.fetch(host(clock=Still())) == "got"


def test_a_fake_clock_takes_pythons_times():
    clock = testing.FakeClock(datetime(1970, 1, 2, tzinfo=UTC))
    clock.advance(timedelta(minutes=1))
    assert clock.now() == 86_460


def test_one_reply_is_no_script():
    with pytest.raises(runtime.SetupError, match="takes a list of moves"):
        testing.Scripted({"text": "Hello."})


def test_a_record_stays_a_dataclass_once_it_is_used():
    visit = m.Visit(guest="Ann")
    assert list(inspect.signature(m.Visit).parameters) == ["guest", "nights"]
    assert pickle.loads(pickle.dumps(visit)) == copy.deepcopy(visit) == visit
    with pytest.raises(runtime.InvalidValue, match=r"Visit\.nights"):
        dataclasses.replace(visit, nights="two")


def test_a_records_subclass_may_add_a_field():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Paid(m.Visit):
        cents: int

    assert [Paid(guest="Ann", cents=n).cents for n in (1, 2)] == [1, 2]
    with pytest.raises(runtime.InvalidValue, match=r"Visit\.guest"):
        Paid(guest=7, cents=1)


def test_a_records_subclass_may_add_a_check():
    m.Visit(guest="Ann")

    class Short(m.Visit):
        def __post_init__(self):
            super().__post_init__()
            assert self.nights < 3, "too long"

    assert Short(guest="Ann").nights == 1
    with pytest.raises(AssertionError, match="too long"):
        Short(guest="Ann", nights=3)


def test_json_is_read_as_a_dataclass_of_the_hosts():
    @dataclasses.dataclass
    class Own:
        id: str

    assert runtime.from_json(Own, {"id": "7"}) == Own("7")


def test_a_librarys_date_is_a_date_and_a_datetime_is_not():
    class Frozen(date):
        pass

    day = m.Stay(day=Frozen(2024, 3, 1)).day
    assert (type(day), day) == (date, date(2024, 3, 1))
    with pytest.raises(runtime.InvalidValue, match="expected Date"):
        m.Stay(day=datetime(2024, 3, 1, tzinfo=UTC))


def test_a_pause_crosses_to_another_process():
    paused = runtime.Paused("r1")
    assert repr(pickle.loads(pickle.dumps(paused))) == repr(paused)


def test_a_trace_file_that_nobody_closes_is_closed_with_its_sink(tmp_path):
    sinks = importlib.import_module(f"{runtime.__name__}.sinks")
    descriptor = sinks.JsonLines(tmp_path / "trace.jsonl")._file
    with pytest.raises(OSError):
        os.fstat(descriptor)
