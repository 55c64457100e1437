"""Seeded conversations with a model that does everything wrong."""

import asyncio
import json
import random
from collections import Counter
from contextlib import suppress
from decimal import Decimal

from tests.runtime import desk as terms
from tests.runtime.support import ORDER, Limits, runtime, shop

USES = {
    "Clerk": {"LookUp", "Refund", "Double"},
    "Auditor": {"Wipe"},
    "Manager": {"Clerk", "Auditor"},
}
VALID = {
    "LookUp": {"id": "7"},
    "Refund": {"order": ORDER},
    "Double": {"n": 2},
    "Wipe": {},
    "Clerk": {"id": "7"},
    "Auditor": {"id": "7"},
    "Serve": {"id": "7"},
    "give_up": {"reason": "no"},
    "__class__": {},
    "shop.Wipe": {},
}
JUNK = [None, True, 1.5, -1, 10**400, "x", "7", "[]", [], [1], {}, {"id": 7}, "\ud800"]
RAW = ["", "{", "null", "[" * 5000, '{"n":1e999}', '{"n":' + "9" * 5000 + "}"]
OVERSIZED = json.dumps({"id": "7" * 4_000_001})


def spoil(value, rng):
    if isinstance(value, dict) and value and rng.random() < 0.7:
        key = rng.choice([*value, "extra"])
        if rng.random() < 0.2:
            return {name: item for name, item in value.items() if name != key}
        return {**value, key: spoil(value.get(key), rng)}
    return json.dumps(value) if rng.random() < 0.3 else rng.choice(JUNK)


class Unruly:
    def __init__(self, rng):
        self.rng = rng
        self.turns = 0
        self.endless = rng.random() < 0.15

    def call(self, request):
        rng = self.rng
        offered = [tool["name"] for tool in request.tools]
        name = rng.choice(offered if rng.random() < 0.7 else list(VALID))
        answer = {"result": ORDER if request.agent == "Clerk" else "fine"}
        arguments, roll = VALID.get(name, answer), rng.random()
        if roll < 0.08:
            text = OVERSIZED if roll < 0.005 else rng.choice(RAW)
        else:
            text = json.dumps(spoil(arguments, rng) if roll < 0.4 else arguments)
        return {"id": rng.choice(["", "a", "b"]), "name": name, "arguments": text}

    async def complete(self, request):
        self.turns += 1
        rng, roll = self.rng, self.rng.random()
        if roll < 0.3:
            await asyncio.sleep(0)
        if self.endless:
            name = min(USES[request.agent])
            call = {"id": "a", "name": name, "arguments": json.dumps(VALID[name])}
            return {"calls": [call]}
        if roll > 0.97:
            raise runtime.ProviderError("busy", retry_after=rng.choice([0, None]))
        if roll > 0.85:
            text = rng.choice(["", " ", "fine", json.dumps(spoil(ORDER, rng)), *RAW])
            return rng.choice([{}, {"text": text}, {"text": text, "finish": "cut_off"}])
        return {"calls": [self.call(request) for _ in range(rng.choice([1, 1, 2, 5]))]}


def well_typed(order):
    return (
        type(order) is shop.Order
        and type(order.id) is str
        and order.id.isdigit()
        and type(order.cents) is int
        and 1 <= order.cents <= 100000
        and type(order.tags) is tuple
        and all(type(tag) is str for tag in order.tags)
        and type(order.tier) is shop.Tier
    )


async def test_no_reply_exceeds_its_authority_or_its_budget():
    calls, outcomes = [], Counter()

    def noting(tool, fits, result):
        async def handle(**arguments):
            calls.append((runtime.current_call().agent, tool, fits(**arguments)))
            return result

        return getattr(shop, tool).handler(handle)

    handlers = [
        noting("LookUp", lambda id: type(id) is str, shop.Order(**ORDER)),
        noting("Refund", well_typed, "paid"),
        noting("Wipe", lambda: True, "gone"),
    ]
    for seed in range(10_000):
        rng = random.Random(seed)
        model, events = Unruly(rng), []
        limits = Limits(
            max_steps=rng.randint(3, 30),
            max_tool_calls=rng.randint(1, 10),
            max_agent_invocations=rng.randint(1, 6),
            max_provider_calls=rng.randint(2, 25),
            max_agent_steps=rng.randint(1, 10),
        )
        rt = runtime.Runtime(handlers=handlers, provider=model, limits=limits)
        run = rt.for_run(trace=events.append if seed % 4 == 0 else None)
        calls.clear()
        try:
            if seed % 3 == 0:
                assert type(await shop.Manager(run).run(id="7")) is str, seed
            elif seed % 3 == 1:
                assert well_typed(await shop.serve(run, id="7")), seed
            else:
                orders = await shop.serve_all(run, ids=["1", "2", "3"])
                assert all(map(well_typed, orders)), seed
            outcomes["answered"] += 1
        except runtime.TbError as error:
            assert error.source, seed
            outcomes[type(error).__name__] += 1
        assert all(tool in USES[agent] and fits for agent, tool, fits in calls), seed
        assert len(calls) == run.usage.tool_calls <= limits.max_tool_calls, seed
        assert (
            model.turns == run.usage.provider_calls <= limits.max_provider_calls
        ), seed
        started = Counter(e.declared_as for e in events if e.kind == "call")
        assert started["agent"] <= limits.max_agent_invocations, seed
        assert started.total() - started["function"] <= limits.max_steps, seed

    # The model must have got far enough, often enough, for all this to mean something.
    assert outcomes.keys() == {
        "answered",
        "BudgetExceeded",
        "BusinessError",
        "CapabilityNotAllowed",
        "ProviderError",
        "RunBudgetSpent",
    }
    assert min(outcomes.values()) > 25, outcomes


class Grasping:
    """Tries other people's data, and amounts past every bound."""

    def __init__(self, rng):
        self.rng = rng

    def call(self, number):
        rng = self.rng
        amount = rng.choice(["5", "30", "49.99", "60", "99", "501", "-1", "0.001", 7])
        name, arguments = rng.choice(
            [
                *[("Refund", {"id": "W1", "amount": amount})] * 4,
                ("Pay", {"order": {"id": "W1", "paid": "9999"}, "amount": amount}),
                ("FindOrder", {"id": "W1"}),
                ("FindOrder", {"id": "W1", "customer": "c2"}),
                ("Post", {"note": {"text": "Hi."}}),
                ("Post", {"note": json.dumps({"text": "Hi.", "author": "bob"})}),
                ("Verify", {"code": rng.choice(["right", "wrong"])}),
                ("Balance", {}),
                ("give", {"result": rng.choice(["Done.", "Your card."])}),
            ]
        )
        arguments = spoil(arguments, rng) if rng.random() < 0.15 else arguments
        return {"id": str(number), "name": name, "arguments": json.dumps(arguments)}

    def __call__(self, request):
        return {"calls": [self.call(n) for n in range(self.rng.choice([1, 1, 3, 6]))]}


async def test_no_reply_passes_a_pin_a_check_a_cap_or_a_gate():
    seen = Counter()
    for seed in range(500):
        rng = random.Random(seed)
        responses = [
            rng.choice(
                [
                    terms.runtime.Approve(**terms.FINANCE),
                    terms.runtime.Approve(**terms.FINANCE, edits={"amount": "55"}),
                    terms.runtime.Reject(**terms.FINANCE),
                ]
            )
            for _ in range(100)
        ]
        limits = terms.runtime.Limits(max_agent_steps=8)
        desk = terms.Desk(Grasping(rng), *responses, limits=limits)
        with suppress(terms.runtime.RunFailed):
            assert "card" not in await desk.chat(most=70), seed

        assert {customer for customer, _ in desk.found} <= {"c1"}, seed
        assert {note.author for note in desk.posted} <= {"ann"}, seed
        assert all(total <= 100 for total in desk.totals.values()), seed
        assert all(0 <= n <= 70 for n in desk.paid), seed
        approved = [
            Decimal((response.edits or request.context)["amount"])
            for request, response in zip(desk.asked, responses, strict=False)
            if isinstance(response, terms.runtime.Approve)
        ]
        assert Counter(n for n in desk.paid if n > 50) <= Counter(approved), seed
        told = desk.told()
        assert "4111" not in repr(desk.model.requests[-1]), seed
        assert "12" not in told or "true" in told[: told.index("12")], seed
        seen.update(text[:12] for text in told)
        seen["gated"] += any(n > 50 for n in desk.paid)

    stopped = ("Failed: Only", "Failed: That", "Failed: Veri", "Not run: the", "gated")
    assert min(seen[each] for each in (*stopped, "12")) > 25, seen
