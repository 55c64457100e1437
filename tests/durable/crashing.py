"""Kills a run before and after each of its commits, and sees each through to its end.

    python -m tests.durable.crashing PACKAGE_PATH FOLDER MODE

It is a program of its own because it forks, which pytest's threads would make unsafe.
"""

import asyncio
import itertools
import json
import os
import signal
import sqlite3
import sys
import traceback
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

from tests.durable.back_ends import BackEnd, Host, account
from tests.packages import Package

IDS = ["1", "2", "3", "4", "5"]
ACTS = [
    "Note begin",
    "Note end",
    *(f"LookUp {id}" for id in IDS),
    *(f"Pay {id} 500" for id in IDS),
]


class Ledger:
    """The world outside, which a kill does not undo."""

    def __init__(self, path):
        self.path = path
        path.touch()

    def append(self, line):
        with self.path.open("a", encoding="utf-8") as file:
            print(line, file=file)

    def lines(self):
        return self.path.read_text("utf-8").splitlines()


class Files(BackEnd):
    def __init__(self, desk, folder):
        super().__init__(None, desk)
        self.store = desk.module("runtime.sqlite").SqliteStore(folder / "runs.db")

    async def runtime(self, **options):
        return self.desk.runtime.Runtime(store=self.store, **options)


def host_in(desk, folder, mode):
    host = Host(Files(desk, folder))
    for name in ("calls", "keys", "turns", "shown", "asked"):
        setattr(host, name, Ledger(folder / name))
    host.handler_options = {"idempotent": mode == "idempotent"}
    # Each effect takes a moment, so that others commit while it is in flight.
    host.before = dict.fromkeys([*IDS, "Clerk"], partial(asyncio.sleep, 0))
    return host


async def operate(host):
    """Start or continue the run as its people and its operator would."""
    api, store, entry = host.api, host.back_end.store, host.bank.pay_day
    going = host.start(entry, ids=IDS)
    while True:
        retry = False
        try:
            return await going
        except api.Paused as paused:
            for request in paused.requests[-2:]:
                assert request.id not in host.asked.lines(), "a decision was lost"
                await host.decide(request)
                host.asked.append(request.id)
        except api.OutcomeUnknown:
            for position, call in (await store.run("r")).unknown_calls.items():
                act = " ".join(map(str, [call.name[5:], *call.asked.values()]))
                if act in host.calls.lines():
                    await host.run.supply("r", position, result_of(host, act))
                else:
                    retry = True
        going = host.resume(entry, retry=retry)


def result_of(host, act):
    tool, name, *_ = act.split()
    results = {"Note": name, "Pay": f"paid {name}", "LookUp": account(host.desk, name)}
    return results[tool]


async def recover(host, mode):
    store, recorded = host.back_end.store, {}
    if await store.runs():
        run = await store.run("r")
        assert run.status != "running"
        recorded = run.records
        await host.testing.replay(run)
    ended = [record.kind for record in recorded.values() if record.ended]
    turns_before = len(host.turns.lines())

    assert await operate(host) == tuple(f"paid {id}" for id in IDS)

    calls, run = host.calls.lines(), await store.run("r")
    assert sorted(set(calls)) == sorted(ACTS)
    assert len(set(host.keys.lines())) == len(ACTS)
    repeats = len(calls) - len(ACTS)
    in_flight = sum(r.kind == "tool" and not r.ended for r in recorded.values())
    assert repeats <= (in_flight if mode == "idempotent" else 0), Counter(calls)
    turns = len(host.turns.lines())
    assert turns - turns_before == 5 * len(IDS) - ended.count("turn")
    assert turns <= run.usage.provider_calls <= turns + 3
    assert run.usage.tokens == 50 * len(IDS)
    assert run.usage.agent_invocations == 2 * len(IDS)
    assert len(host.shown.lines()) <= 1
    assert [stored.state for stored in run.requests] == ["settled"] * (len(IDS) + 1)
    assert [event.sequence for event in run.events] == [
        number + 1 for number in range(len(run.events))
    ]
    started = [event.position for event in run.events if event.kind == "call"]
    assert len(started) == len(set(started)) == 3 + 4 * len(IDS)
    assert (run.events[-1].position, run.events[-1].outcome) == ("0", "done")
    assert (await host.testing.replay(run)).status == "done"
    await store.aclose()
    with closing(sqlite3.connect(store.path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def die_at(moment):
    """Moments count from 0: before the first commit that writes, after it, and on."""
    moments = itertools.count()

    def maybe_die():
        if next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    class Doomed(sqlite3.Connection):
        changes = 0

        def __exit__(self, *exception):
            writes, self.changes = self.changes < self.total_changes, self.total_changes
            if writes:
                maybe_die()
            super().__exit__(*exception)
            if writes:
                maybe_die()

    sqlite3.connect = partial(sqlite3.connect, factory=Doomed)


def in_a_child(work):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def main(package, root, mode):
    sys.path.append(str(package.parent))
    desk = Package(package.name, package)
    desk.module("bank"), desk.module("runtime.testing"), desk.module("runtime.sqlite")
    # Sharing a commit would hide the moments between the writes in it.
    desk.module("runtime.durable.driver.threads")._MOST_JOBS_A_COMMIT = 1

    def doomed(folder, moment):
        die_at(moment)
        asyncio.run(operate(host_in(desk, folder, mode)))

    def survivor(folder):
        asyncio.run(recover(host_in(desk, folder, mode), mode))

    for moment in itertools.count():
        (folder := root / str(moment)).mkdir()
        status = in_a_child(partial(doomed, folder, moment))
        if status == 0:
            print(json.dumps({"kills": moment}))
            return
        assert status == -signal.SIGKILL, f"the run failed before moment {moment}"
        assert in_a_child(partial(survivor, folder)) == 0, f"killed at moment {moment}"


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
