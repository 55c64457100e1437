"""Kills a run before and after each of its writes, and sees each through to its end.

    python -m tests.durable.crashing PACKAGE_PATH FOLDER SCENARIO [POSTGRES_DSN]

It is a program of its own because it forks, which pytest's threads would make unsafe.
"""

import asyncio
import gc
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
from tests.durable.shop import Shop
from tests.packages import Package

IDS = ["1", "2", "3", "4", "5"]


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
        self.only = desk.module("runtime.sqlite").SqliteStore(folder / "runs.db")

    def store(self):
        return self.only

    def after_a_kill(self):
        with closing(sqlite3.connect(self.only.path)) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


class Database(Files):
    def __init__(self, desk, dsn):
        BackEnd.__init__(self, None, desk)
        self.dsn = dsn
        self.only = desk.module("runtime.postgres").PostgresStore(dsn)

    def after_a_kill(self):
        """Spares the test the wait for the lease to run out."""
        import psycopg

        with psycopg.connect(self.dsn, autocommit=True) as db:
            db.execute("UPDATE tbc_runs SET claim = NULL")


class Scenario:
    """Its people and its operator, who checks the world before deciding a call."""

    Host = Host
    idempotent = False

    def __init__(self, back_end, folder):
        self.host = host = self.Host(back_end)
        self.store, self.id = back_end.store(), folder.name
        for name in ("calls", "keys", "turns", "shown", "asked"):
            setattr(host, name, Ledger(folder / name))
        host.handler_options = {"idempotent": self.idempotent}
        # Each effect takes a moment, so that others commit while it is in flight.
        host.before = dict.fromkeys([*IDS, "Clerk"], partial(asyncio.sleep, 0))

    def respond(self, request):
        return self.host.approve(request)

    async def operate(self):
        host, entry = self.host, self.entry
        going = host.start(entry, self.id, ids=self.ids)
        while True:
            retry = False
            try:
                return await going
            except host.api.Paused as paused:
                for request in paused.requests[-2:]:
                    assert request.id not in host.asked.lines(), "a decision was lost"
                    await host.run.decide(request.id, self.respond(request))
                    host.asked.append(request.id)
            except host.api.OutcomeUnknown:
                run = await self.store.run(self.id)
                for position, call in run.unknown_calls.items():
                    act = " ".join(map(str, [call.name[5:], *call.asked.values()]))
                    if act in host.calls.lines():
                        await host.run.supply(self.id, position, self.result_of(act))
                    else:
                        retry = True
            except host.api.Stopped:
                return "stopped"
            going = host.resume(entry, self.id, retry=retry)

    def result_of(self, act):
        tool, name, *_ = act.split()
        return {
            "Note": name,
            "Pay": f"paid {name}",
            "LookUp": account(self.host.desk, name),
            "Send": "sent 30",
            "Post": f"entry {name}",
            "Reverse": None,
        }[tool]

    async def recover(self):
        self.host.back_end.after_a_kill()
        try:
            before = await self.store.run(self.id)
        except self.host.api.UnknownRun:
            before = None
        else:
            assert before.status != "running"
            await self.host.testing.replay(before)
        self.check_the_record(before)
        turns_before = len(self.host.turns.lines())
        result = await self.operate()
        run = await self.store.run(self.id)
        self.check(result, run, before.records if before else {}, turns_before)
        numbers = [event.sequence for event in run.events]
        assert numbers == list(range(1, len(numbers) + 1))
        assert (await self.host.testing.replay(run)).status == run.status
        await self.store.aclose()

    def check_the_record(self, run):
        """As the kill left it."""


class PayDay(Scenario):
    ids = IDS
    entry = property(lambda self: self.host.bank.pay_day)

    def check(self, result, run, recorded, turns_before):
        host = self.host
        acts = ["Note begin", "Note end"]
        acts += (act for id in IDS for act in (f"LookUp {id}", f"Pay {id} 500"))
        assert result == tuple(f"paid {id}" for id in IDS)
        calls = host.calls.lines()
        assert sorted(set(calls)) == sorted(acts)
        assert len(set(host.keys.lines())) == len(acts)
        in_flight = sum(r.kind == "tool" and not r.ended for r in recorded.values())
        assert len(calls) - len(acts) <= in_flight * self.idempotent, Counter(calls)
        turns = len(host.turns.lines())
        ended = [record.kind for record in recorded.values() if record.ended]
        assert turns - turns_before == 5 * len(IDS) - ended.count("turn")
        assert turns <= run.usage.provider_calls <= turns + 3
        assert run.usage.tokens == 50 * len(IDS)
        assert run.usage.agent_invocations == 2 * len(IDS)
        assert len(host.shown.lines()) <= 1
        assert [stored.state for stored in run.requests] == ["settled"] * (len(IDS) + 1)
        started = [event.position for event in run.events if event.kind == "call"]
        assert len(started) == len(set(started)) == 3 + 4 * len(IDS)
        assert (run.events[-1].position, run.events[-1].outcome) == ("0", "done")


class IdempotentPayDay(PayDay):
    idempotent = True


class Undo(Scenario):
    Host, ids = Shop, ("a", "b", "c")
    entry = property(lambda self: self.host.shop.book)

    def respond(self, request):
        return self.host.api.Reject(by="ann")

    def check_the_record(self, run):
        """Each post that is known to stand has its undo listed."""
        if run:
            ended = [record for record in run.records.values() if record.ended]
            posted = {r.result for r in ended if r.name == "shop.Post"}
            undone = {r.asked["entry"] for r in ended if r.name == "shop.Reverse"}
            owed = {owed.arguments["entry"] for owed in run.owed.values()}
            assert owed == posted - undone

    def check(self, result, run, recorded, turns_before):
        acts = [
            *(f"Post {id}" for id in "abc"),
            *(f"Reverse entry {id}" for id in "cba"),
        ]
        assert (result, self.host.calls.lines(), run.owed) == ("stopped", acts, {})


class Cap(Scenario):
    Host, ids = Shop, tuple("abcdefgh")
    entry = property(lambda self: self.host.shop.send_all)

    def check(self, result, run, recorded, turns_before):
        assert sorted(result) == ["refused"] * 5 + ["sent 30"] * 3
        assert len(self.host.calls.lines()) == 3


def die_at(threads, moment):
    """Moments count from 0: before the first write, after it, and so on."""
    moments, timed = itertools.count(), threads.WriteQueue._timed

    def maybe_die():
        if next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    def doomed(*arguments):
        maybe_die()
        if outcomes := timed(*arguments):
            maybe_die()
        return outcomes

    threads.WriteQueue._timed = doomed
    # Sharing a commit would hide the moments between the writes in it.
    threads._MOST_JOBS_A_COMMIT = 1


def in_a_child(work):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def main(package, root, name, dsn=None):
    sys.path.append(str(package.parent))
    desk = Package(package.name, package)

    def scenario(folder):
        back_end = Database(desk, dsn) if dsn else Files(desk, folder)
        return globals()[name](back_end, folder)

    def doomed(folder, moment):
        die_at(desk.module("runtime.durable.driver.threads"), moment)
        asyncio.run(scenario(folder).operate())

    if dsn:  # makes the tables
        assert in_a_child(lambda: asyncio.run(Database(desk, dsn).only.ready())) == 0
    # With no kill first, so that no child need import or prepare anything.
    (folder := root / "whole").mkdir()
    asyncio.run(scenario(folder).recover())
    gc.freeze()  # A child's collection would copy every page.
    for kills in itertools.count():
        (folder := root / str(kills)).mkdir()
        if (status := in_a_child(partial(doomed, folder, kills))) == 0:
            break
        assert status == -signal.SIGKILL, f"the run failed before moment {kills}"
    # Only now, since each fork slows the next write to every page.
    for moment in range(kills):
        print(f"killed at moment {moment}", file=sys.stderr)
        asyncio.run(scenario(root / str(moment)).recover())
    print(json.dumps({"kills": kills}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
