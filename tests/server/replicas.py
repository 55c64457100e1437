"""Three replicas on one PostgreSQL take events through kills, freezes, a crash of the
database and two deploys. `benchmarks/replicas.py` runs the same trial at full size.

A customer's four refunds share a session, and ask for eight payments where its cap
allows five. Transfers wait for approval over both deploys. Samples are rationed.
"""

import asyncio
import itertools
import json
import os
import random
import shutil
import signal
import sys
import time
from collections import Counter, deque
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import aiohttp

from tests.packages import compile_tb
from tests.postgres.server import Server as Database

HERE = Path(__file__).parent
SOURCE = (HERE / "replicas.tb").read_text("utf-8")
TOKEN = "a token for the replicas"
REPLICAS, SENDERS = 3, 32
PAYMENTS_A_CUSTOMER, SAMPLES_A_DAY = 5, 7


class Event(NamedTuple):
    path: str
    order: str
    customer: str | None = None


class Replica(NamedTuple):
    process: asyncio.subprocess.Process
    url: str


def events_for(count, chance):
    transfers, samples = count // 10, 3 * SAMPLES_A_DAY
    refunds = (count - transfers) // 4 * 4
    events = [Event("/refunds", f"r{n}", f"c{n // 4}") for n in range(refunds)]
    events += (Event("/transfers", f"t{n}") for n in range(count - refunds))
    events += (Event("/samples", f"s{n}") for n in range(samples))
    chance.shuffle(events)
    return events


class Trial:
    def __init__(self, folder, events, seed, *, rounds=1, lost_after=1):
        """There are three faults a round, and the two deploys among them."""
        self.folder, self.lost_after = folder, lost_after
        self.chance = random.Random(seed)
        self.events = events_for(events, self.chance)
        self.faults = [self.kill, self.freeze, self.crash_database] * rounds
        self.faults += [self.deploy] * 2
        self.chance.shuffle(self.faults)
        self.builds = [
            compile_tb(SOURCE.replace("+ 0", f"+ {n}"), features=["postgres", "server"])
            for n in range(3)
        ]
        self.build, self.replicas, self.processes = 0, [], []
        self.queue, self.accepted, self.rationed = deque(), {}, set()
        self.tally = Counter()
        self.ledger = folder / "ledger"

    async def run(self):
        """Gives what went wrong. `tally` then says what happened."""
        self.install()
        self.database = Database()
        self.operators = [self.operator(package) for package in self.builds]
        headers = {"Authorization": f"Bearer {TOKEN}"}
        timeout = aiohttp.ClientTimeout(5 * self.lost_after)
        try:
            async with aiohttp.ClientSession(headers=headers, timeout=timeout) as http:
                self.http = http
                self.replicas = await asyncio.gather(
                    *(self.start() for _ in range(REPLICAS))
                )
                async with asyncio.TaskGroup() as tasks:
                    senders = [tasks.create_task(self.send()) for _ in range(SENDERS)]
                    await self.go_through_faults()
                    await self.finish()
                    for sender in senders:
                        sender.cancel()
            return await self.violations()
        finally:
            for process in self.processes:
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
            for operator in self.operators:
                await operator.aclose()
            self.database.stop()

    def operator(self, package):
        store = package.module("runtime.postgres").PostgresStore(self.database.dsn())
        return package.runtime.Runtime(store=store)

    @property
    def rt(self):
        """An operator's, on the code that was last deployed."""
        return self.operators[self.build]

    # The replicas.

    def install(self):
        self.ledger.touch()
        for number, package in enumerate(self.builds):
            shutil.copytree(package.path, (site := self.folder / str(number)) / "desk")
            shutil.copy(HERE / "replicas_app.py", site / "app.py")
            (site / "access.toml").write_text(
                'principal = [{id="a", token_env="TOKEN"}]'
            )

    async def start(self):
        log = self.folder / f"replica-{len(self.processes)}-{os.urandom(2).hex()}.log"
        variables = {
            "TOKEN": TOKEN,
            "DSN": self.database.dsn(),
            "LEDGER": str(self.ledger),
            "LOST_AFTER": str(self.lost_after),
        }
        with log.open("w") as file:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "desk", "serve", "--app=app:rt", "--port=0"),
                "--access=access.toml",
                cwd=self.folder / str(self.build),
                env=os.environ | variables,
                stderr=file,
            )
        self.processes.append(process)
        while "serving on " not in (said := log.read_text()):
            assert process.returncode is None, said
            await asyncio.sleep(0.02)
        return Replica(process, said.partition("serving on ")[2].split()[0])

    # The faults.

    async def go_through_faults(self):
        """Half of a fault's share of the events comes before it, and half with it."""
        half = len(self.events) // (2 * len(self.faults)) + 1
        batches = (self.events[n * half : (n + 1) * half] for n in itertools.count())
        for fault in self.faults:
            self.queue += next(batches)
            while self.queue:
                await asyncio.sleep(0.02)
            self.queue += next(batches)
            await fault()
            self.tally[fault.__name__] += 1
            await self.settle_unknown_calls()

    @asynccontextmanager
    async def paying(self):
        """The number of a replica that has paid, and has yet to hear that it has."""
        (hold := self.ledger.with_suffix(".hold")).touch()
        earlier = len(self.effects("Pay"))
        while not (new := self.effects("Pay")[earlier:]):
            await asyncio.sleep(0.05)
        yield [replica.process.pid for replica in self.replicas].index(new[0]["pid"])
        hold.unlink()

    async def kill(self):
        async with self.paying() as victim:
            self.replicas[victim].process.kill()
        self.replicas[victim] = await self.start()

    async def freeze(self):
        """Until it has lost its runs. It wakes believing that it has them."""
        async with self.paying() as victim:
            (process := self.replicas[victim].process).send_signal(signal.SIGSTOP)
        await asyncio.sleep(2 * self.lost_after)
        process.send_signal(signal.SIGCONT)

    async def crash_database(self):
        async with self.paying():
            await asyncio.to_thread(self.database.stop)
        await asyncio.to_thread(self.database.start)

    async def deploy(self):
        self.build += 1
        for number, old in enumerate(self.replicas):
            self.replicas[number] = await self.start()
            old.process.terminate()
            assert await old.process.wait() == 0

    # The world outside: senders, an approver and an operator.

    async def request(self, method, path, **options):
        """The status and the body, or no status if the replica did not answer."""
        url = self.chance.choice(self.replicas).url + path
        try:
            async with self.http.request(method, url, **options) as response:
                assert response.status != 500, await response.text()
                return response.status, await response.json()
        except (aiohttp.ClientError, TimeoutError):
            return None, None

    async def send(self):
        """An event is sent until it is acknowledged, and never again."""
        while True:
            if not self.queue:
                await asyncio.sleep(0.02)
                continue
            event = self.queue.popleft()
            body, headers = {"order": event.order}, {"Idempotency-Key": event.order}
            if event.customer:
                body["customer"] = headers["Session-Id"] = event.customer
            status, reply = await self.request(
                "POST", event.path, json=body, headers=headers
            )
            if status in (200, 202):
                self.accepted[event] = reply["run_id"]
            elif status == 429:
                self.rationed.add(event)
            else:
                assert status in (None, 409, 503), reply
                self.tally["sent again"] += 1
                asyncio.get_running_loop().call_later(
                    self.lost_after, self.queue.append, event
                )

    async def approve_all(self):
        _, waiting = await self.request("GET", f"/requests?limit={SENDERS * 4}")
        for request in waiting if isinstance(waiting, list) else ():
            await self.request("POST", f"/requests/{request['id']}/approve", json={})

    async def settle_unknown_calls(self):
        """Look up whether each acted, once no frozen replica could still make it."""
        store, api = self.rt.store, self.builds[self.build].runtime
        with suppress(api.StoreError, api.RunConflict):
            unknown = await store.runs(status="unknown")
            effects = self.effects("Pay", "Wire", "Tick") if unknown else []
            acted = {(effect["run"], effect.get("line")) for effect in effects}
            for listed in unknown:
                if time.time() - listed.updated > self.lost_after:
                    await self.settle(await store.run(listed.id, events=False), acted)

    async def settle(self, run, acted):
        results = {"desk.Pay": 20, "desk.Wire": 0, "desk.Tick": None}
        for position, call in run.unknown_calls.items():
            if call.name in results and (run.id, call.asked.get("line")) in acted:
                await self.rt.supply(run.id, position, results[call.name])
                self.tally["supplied"] += 1
        if (await self.rt.store.run(run.id, events=False)).unknown_calls:
            await self.rt.store.requeue(self.rt.setup, run.id, retry=True)
            self.tally["retried"] += 1

    async def finish(self):
        while True:
            await self.approve_all()
            await self.settle_unknown_calls()
            if len(self.accepted) + len(self.rationed) == len(self.events):
                with suppress(self.builds[self.build].runtime.StoreError):
                    if not await self.open_runs():
                        return
            await asyncio.sleep(0.2)

    async def open_runs(self):
        counts = await self.rt.store.counts(time.time())
        pages = (
            self.rt.store.runs(status=s, limit=10) for s, n in counts.runs.items() if n
        )
        if found := [r for page in pages for r in await page if r.entry != "desk.Beat"]:
            return found
        # A run that changed its status between those reads was on none of the pages.
        runs = await self.rt.store.runs()
        return [r for r in runs if r.status in counts.runs and r.entry != "desk.Beat"]

    # The verdict.

    def effects(self, *tools):
        lines = self.ledger.read_bytes().split(b"\n")[:-1]
        return [e for e in json.loads(b"[%s]" % b",".join(lines)) if e["tool"] in tools]

    async def violations(self):
        runs = {run.id: run for run in await self.rt.store.runs()}
        notes, payments = self.effects("Note"), self.effects("Pay")
        wires, ticks = self.effects("Wire"), self.effects("Tick")
        reached = {effect["order"] for effect in notes + wires}
        once = Counter(p["line"] for p in payments) + Counter(w["order"] for w in wires)
        once += Counter(tick["run"] for tick in ticks)
        once += Counter(order for order, _ in {(n["order"], n["key"]) for n in notes})
        paid = Counter(payment["customer"] for payment in payments)
        days = Counter(
            r.created // 86_400 for r in runs.values() if r.entry == "desk.Sample"
        )
        self.tally.update(
            accepted=len(self.accepted),
            rationed=len(self.rationed),
            payments=len(payments),
            ticks=len(ticks),
        )
        found = {
            "lost": [
                event.order
                for event, id in self.accepted.items()
                if id not in runs
                or runs[id].status != "done"
                or event.order not in reached
            ],
            "run though refused": [
                e.order for e in self.rationed if e.order in reached
            ],
            "repeated": [effect for effect, count in once.items() if count > 1],
            "not paid exactly the cap": [
                customer
                for customer in {event.customer for event in self.events} - {None}
                if paid[customer] != PAYMENTS_A_CUSTOMER
            ],
            "over the day's ration": [d for d, n in days.items() if n > SAMPLES_A_DAY],
        }
        return {kind: cases for kind, cases in found.items() if cases}
