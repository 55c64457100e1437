"""Random programs, really run: no trace may contradict what the audit claims."""

import contextlib
import itertools
import random
from collections import Counter

import pytest

from tbc.audit import audit
from tests.audit.programs import approve, block, checked, module, role, routine
from tests.packages import compile_tb

PROGRAMS, RUNS = 80, 25
TOOLS = ["T0", "T1", "T2", "Gated"]
SKILLS, STRATEGIES = ["K0", "K1", "K2"], ["S0", "S1"]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = (f"v{n}" for n in itertools.count())

    def program(self, name):
        tools = [block(f"tool {tool}", "gives Int") for tool in TOOLS]
        tools[-1] += "\n    human.approve\n        " + role("gate")
        self.callers = []
        routines = [self.routine(each) for each in SKILLS + STRATEGIES]
        agent = block(
            "agent A",
            "gives Int",
            'responsibility "Choose."',
            *(f"uses {each}" for each in self.random.sample(TOOLS + SKILLS, 2)),
            *(f"callable_by strategy {each}" for each in self.callers),
        )
        coin = block("tool Coin", "gives Boolean")
        items = block("tool Items", "gives List of Int")
        return module(coin, items, *tools, *routines, agent, name=name)

    def routine(self, name):
        is_skill = name in SKILLS
        self.uses = {}
        self.targets = self.random.sample(TOOLS, 2) + self.random.sample(SKILLS, 2)
        self.targets += [] if is_skill else ["A", self.random.choice(STRATEGIES)]
        body, clauses = [*self.statements(2), "give 1"], ["gives Int"]
        if name == "K0":  # One that can fail before it asks, and then does little.
            self.uses = {}
            shrug = [block("on rejected", "give 0")] * (self.random.random() < 0.3)
            body = [self.use("T0"), approve(role("a"), *shrug), "give 1"]
        if is_skill and self.random.random() < 0.6:
            fallback = self.use(self.random.choice(TOOLS))
            clauses.append(block("on failure business", f"fallback {fallback}"))
        if "A" in self.uses:
            self.callers.append(name)
        head = f"{'skill' if is_skill else 'strategy'} {name}"
        return routine(head, " ".join(self.uses), *body, clauses=clauses)

    def use(self, name):
        return self.uses.setdefault(name, name)

    def statements(self, depth):
        return [self.statement(depth) for _ in range(self.random.randint(1, 3))]

    def statement(self, depth):
        pick, chance, name = self.random.choice, self.random.random, next(self.names)
        simple = ["call", "call", "approve", "approve", "parallel"]
        kind = pick(simple + ["if", "if", "for", "while"] * bool(depth))
        if kind == "call":
            return self.use(pick(self.targets))
        if kind == "approve":
            clauses = [role(pick("abc")), "with timeout_ms as 1000"]
            for outcome in ("rejected", "expired"):
                if chance() < 0.3:
                    inner = self.statements(0) if depth else []
                    clauses.append(block(f"on {outcome}", *inner, "give 0"))
            return approve(*clauses, into=name, kind=pick(["approve", "review"]))
        source = self.use("Coin" if kind in ("if", "while") else "Items")
        opening = block(source, f"into {name}") + "\n"
        if kind == "parallel":
            clauses = [f"each {name}_item in {name}", f"into {name}_all"]
            head = f"parallel {self.use(pick(self.targets))}"
            return opening + block(head, *clauses, "max_concurrency 2", "max_items 2")
        head = f"for {name}_item in {name}" if kind == "for" else f"{kind} {name}"
        ending = [pick(["give 2", "give 2", "stop"])] * (chance() < 0.3)
        text = opening + block(head, *self.statements(depth - 1), *ending)
        if kind == "if" and chance() < 0.6:
            text += "\n" + block("else", *self.statements(depth - 1))
        return text


TEXTS = [Writer(seed).program(f"p{seed}") for seed in range(PROGRAMS)]


@pytest.fixture(scope="module")
def desk():
    return compile_tb(*TEXTS)


async def trace_of(desk, name, luck):
    code, rt, fake = desk.module(name), desk.runtime, desk.module("runtime.testing")
    events, clock = [], fake.FakeClock()

    async def act():
        if luck.random() < 0.2:
            raise rt.BusinessError("no")
        return 1

    async def coin():
        return luck.random() < 0.5

    async def items():
        return [1] * luck.randrange(3)

    async def human(request):
        if luck.random() < 0.1:
            clock.advance(2)
        verdict = rt.Approve if luck.random() < 0.8 else rt.Reject
        return verdict(by="someone", roles=[request.role])

    def choose(request):
        name = luck.choice([tool["name"] for tool in request.tools])
        return {"give": fake.Give(1), "give_up": fake.GiveUp()}.get(
            name, fake.Call(name)
        )

    handlers = [getattr(code, tool).handler(act) for tool in TOOLS]
    runtime = rt.Runtime(
        handlers=[*handlers, code.Coin.handler(coin), code.Items.handler(items)],
        provider=fake.Scripted(choose),
        human=human,
        clock=clock,
        trace=events.append,
        limits=rt.Limits(max_steps=80, max_loop_iterations=2),
    )
    with contextlib.suppress(rt.RunFailed, rt.Stopped):
        await luck.choice([code.s0, code.s1])(runtime)
    return events


def tool_runs(events):
    """Each handler that ran, under each call above it, with that call's approvals."""
    calls, roles, approved = {}, {}, []
    for event in events:
        place = tuple(event.position.split("."))
        if event.kind == "call":
            calls[place] = event
        elif event.kind == "wait":
            roles[event.request_id] = event.role
        elif event.kind == "settled" and event.decision == "approved":
            approved.append((place, roles[event.request_id]))
        elif event.kind == "return" and event.declared_as == "tool":
            if event.outcome != "done" and event.error != "BusinessError":
                continue
            counted = [each for each in approved if covers(*each, place, calls)]
            for above in (place[:n] for n in range(1, len(place))):
                if above in calls:
                    passed = [r for at, r in counted if at[: len(above)] == above]
                    yield calls[above].name, event.name, passed


def covers(at, role, tool, calls):
    """Neither another tool's gate counts, nor an approval in a sibling branch."""
    if role == "gate":
        return at[:-1] == tool
    shared = next(at[:n] for n in range(len(at), 0, -1) if at[:n] == tool[:n])
    return shared in calls


async def test_no_run_contradicts_a_claim(desk):
    tally = Counter()
    for seed, text in enumerate(TEXTS):
        claims = {
            str(entry.declaration.ref): {str(t): r for t, r in entry.tools.items()}
            for entry in audit(checked(text))
        }
        luck = random.Random(seed)
        for _ in range(RUNS):
            events = await trace_of(desk, f"p{seed}", luck)
            tally.update(e.decision for e in events if e.kind == "settled")
            tally.update(e.kind for e in events)
            for caller, tool, passed in tool_runs(events):
                if caller not in claims:
                    continue
                guard = claims[caller][tool].guard
                ways = [Counter(t.role for t in way) for way in guard.ways]
                assert any(
                    way.total() <= len(passed)
                    and Counter({r: n for r, n in way.items() if r}) <= Counter(passed)
                    for way in ways
                ), f"{caller} ran {tool} after only {passed}:\n{text}"
                tally["claimed"] += guard.approved and not tool.endswith("Gated")
    # The claims were put to the test, by runs that took the hard ways too.
    assert tally["claimed"] > 300, tally
    assert min(tally[k] for k in ("rejected", "expired", "caught", "decision")) > 30
