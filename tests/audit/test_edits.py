"""Random edits of random programs, really run: `--against` passes none that widens.

Every value is small, so the calls that a program can make are found by trying them all.
"""

import contextlib
import itertools
import random
import re
from collections import Counter

from tbc.audit import Sources, compare
from tbc.build.analysis import analyse
from tests.audit.programs import approve, block, module, role, routine
from tests.packages import compile_tb

PROGRAMS, EDITS = 12, 40
NUMBERS = range(3)
TOOLS = ["Pay", "Mail", "Alarm"]


class Writer:
    def __init__(self, seed):
        self.luck = random.Random(seed)
        self.pick = self.luck.choice
        self.names = (f"v{n}" for n in itertools.count())

    def some(self, chance, *parts):
        return list(parts) if self.luck.random() < chance else []

    def program(self):
        takes = "takes n as Int"
        tools = [
            block(f"tool {each}", f"{takes} max 3", *self.terms()) for each in TOOLS
        ]
        over = block("do", f"give n > {self.pick(NUMBERS)}")
        rescue = self.some(0.5, block("on failure business", "fallback Alarm"))
        inner = self.body(["n"], ["Pay", "Mail"], 1)
        clauses = [takes, "gives Int", *self.terms(), *rescue]
        main = self.body(["n", "m"], ["Pay", "Mail", "Inner"], 2)
        uses = [
            block(f"uses {each}", *self.some(0.3, self.pin()), *self.terms()).rstrip()
            for each in self.luck.sample(["Pay", "Mail", "Inner"], 2)
        ]
        return module(
            f"define Cap as Int = {self.pick(NUMBERS)}",
            *tools,
            block("function Over", takes, "gives Boolean", over),
            routine(
                "skill Step",
                "Pay Mail Alarm",
                *inner,
                clauses=clauses[:1] + clauses[2:],
            ),
            routine(
                "skill Inner", "Step", "Step(n)", "give n + 1", clauses=clauses[:2]
            ),
            routine(
                "strategy Main", "Pay Mail Inner", *main, clauses=[f"{takes}, m as Int"]
            ),
            block("agent Clerk", 'responsibility "Help."', *uses),
        )

    def pin(self):
        return f"with n as {self.pick(NUMBERS)}"

    def gate(self):
        head = f"human.approve{self.pick(['', ' when ' + self.test(['n'])])}"
        return block(head, role(self.pick("ab")))

    def check(self, known=("n",)):
        return f'check {self.test(known)} else "Refused."'

    def terms(self):
        return self.some(0.25, self.check()) + self.some(0.25, self.gate())

    def number(self, known):
        return self.pick([*known, *known, "Cap", "1", f"{self.pick(known)} + 1"])

    def test(self, known):
        name = self.pick(known)
        compared = f"{name} {self.pick(['<', '>', '!='])} {self.number(['2', *known])}"
        return self.pick([compared, compared, f"Over({name})"])

    def body(self, known, callees, depth):
        known = list(known)
        count = self.luck.randint(1, 1 + depth)
        before = [self.statement(known, callees, depth) for _ in range(count)]
        return [*before, f"{self.pick(callees)}({self.number(known)})"]

    def statement(self, known, callees, depth):
        name, number = next(self.names), self.number(known)
        kind = self.pick(
            ["call", "bind", "check", "approve"] + ["if", "if"] * bool(depth)
        )
        if kind == "check":
            return self.check(known)
        if kind == "approve":
            rejected = self.some(0.3, block("on rejected", f"Mail({number})", "stop"))
            return approve(role(self.pick("ab")), *rejected, into=name)
        if kind == "if":
            inner = self.body(known, callees, 0)[: self.pick([1, 2])]
            ending = self.some(0.3, self.pick(["stop", 'fail "Refused."']))
            return block(f"if {self.test(known)}", *inner, *ending)
        if kind == "call" and (callee := self.pick(callees)) != "Inner":
            return f"{callee}({number})"
        known.append(name)
        return f"bind {name} = {f'Inner({number})' if kind == 'call' else number}"

    def substitute(self, text, pattern, replacement):
        found = self.pick([*re.finditer(pattern, text)] or [None])
        if not found:
            return text
        return text[: found.start()] + replacement(found) + text[found.end() :]

    def any_edit(self, text):
        clause = r"(?m)^( +)\S.*\n(?:\1 .*\n)*"  # with all that is indented under it
        swap = r"(?m)^(( +)\S.*\n(?:\2 .*\n)*)(\2\S.*\n(?:\2 .*\n)*)"
        skip = self.luck.randrange(len(text))
        pattern, replacement = self.pick(
            [
                (r"\b\d\b", lambda _: str(self.pick(range(5)))),
                (r" (<|>|!=) ", lambda _: self.pick([" < ", " > ", " != ", " >= "])),
                (r"\b(n|m|Cap|v\d+)\b", lambda _: self.pick(["n", "m", "Cap"])),
                (r"\b(Pay|Mail|Alarm)\b", lambda _: self.pick(TOOLS)),
                (r'"[ab]"', lambda _: self.pick(['"a"', '"b"'])),
                (clause, lambda _: ""),
                (clause, lambda _: ""),
                (clause, lambda found: found[0] * 2),
                (swap, lambda found: found[3] + found[1]),
                (clause, lambda found: self.inserted(found[1]) + found[0]),
                (clause, lambda found: found[0] + self.inserted(found[1])),
                (clause, lambda found: found[0] + self.inserted(found[1] + "    ")),
            ]
        )
        start = text.rfind("\n", 0, skip) + 1
        return text[:start] + self.substitute(text[start:], pattern, replacement)

    def inserted(self, margin):
        new = self.pick(
            [
                *(self.check(), self.gate(), self.pin(), "uses Pay", "Pay(n)"),
                self.statement(["n"], ["Pay"], 1),
                block(f"if {self.test(['n'])}", self.pick(["stop", "give"])),
                f"bind {next(self.names)} = 6 // n",
            ]
        )
        return "".join(f"{margin}{line}\n" for line in new.split("\n"))

    def harmless_edits(self, text):
        yield text.replace("Refused.", "No.").replace("Help.", "Serve.")
        yield re.sub(r"\bv(\d+)", r"local\1", text)
        yield re.sub(r"(?m)^( +)(Pay|Mail)\((.*)\)$", r"\1\2\n\1    with n as \3", text)
        yield re.sub(r'(?s)(Help\."\n    uses .*?\n)    uses .*', r"\1", text)
        yield re.sub(
            r"(?m)^(    uses \w+)\n(?=    uses \w+\n\Z)",
            rf"\1\n        {self.pin()}\n",
            text,
        )
        gate = "".join(f"    {line}\n" for line in self.gate().split("\n"))
        yield text.replace("tool Pay\n", f"tool Pay\n{gate}")
        if "fallback" not in text:
            yield text.replace("tool Pay\n", f"tool Pay\n    {self.check()}\n")
            yield text.replace("max 3", "max 1")


def sources(text):
    analysis = analyse({"m.tb": text.encode()})
    return None if analysis.failed else Sources(analysis.program, analysis.texts)


def widens(before, after):
    return any(change.effect == "widened" for change in compare(before, after))


async def possible_calls(desk, name):
    """Each (what was asked for, tool, argument, the roles that had approved)."""
    code, rt, fake = desk.module(name), desk.runtime, desk.module("runtime.testing")
    found, approved = set(), []

    def handler(tool):
        async def handle(n):
            found.add((asked, tool, n, frozenset(approved)))

        return getattr(code, tool).handler(handle)

    async def human(request):
        if request.role in rejecting:
            return rt.Reject(by="ann", roles=["a", "b"])
        approved.append(request.role)
        return rt.Approve(by="ann", roles=["a", "b"])

    def model(request):
        offered = {each["name"]: each["parameters"] for each in request.tools}
        if len(request.messages) > 1 or choice not in offered:
            return fake.Give()
        return fake.Call(
            choice, dict.fromkeys(offered[choice].get("properties", ()), n)
        )

    runtime = rt.Runtime(
        handlers=[handler(tool) for tool in TOOLS],
        human=human,
        provider=fake.Scripted(model),
    )
    for roles, n in itertools.product([(), ("a",), ("b", None)], range(5)):
        rejecting = set(roles)
        for choice in [*NUMBERS, *TOOLS, "Inner"]:
            approved.clear()
            asked = "Clerk" if isinstance(choice, str) else (n, choice)
            with contextlib.suppress(rt.RunFailed, rt.Stopped):
                if asked == "Clerk":
                    await code.Clerk(runtime).run()
                elif n in NUMBERS:
                    await code.main(runtime, n=n, m=choice)
    return found


def new_calls(old, new):
    return [
        call
        for call in new - old
        if not any(was[:3] == call[:3] and was[3] <= call[3] for was in old)
    ]


def test_harmless_edits_pass():
    passed = 0
    for seed in range(PROGRAMS * 2):
        writer = Writer(seed)
        before = sources(text := writer.program())
        for edited in set(writer.harmless_edits(text)) - {text}:
            assert not widens(before, sources(edited)), (text, edited)
            passed += 1
    assert passed > PROGRAMS * 8


async def test_no_edit_that_passes_can_make_a_new_call():
    texts, trials = {}, []
    for seed in range(PROGRAMS):
        writer = Writer(seed)
        before = sources(text := writer.program())
        texts[f"p{seed}"], failed = text, 0
        for number in range(EDITS):
            edited = writer.any_edit(text)
            if edited != text and (after := sources(edited)):
                is_failed = widens(before, after)
                failed += is_failed
                # A few that fail are run too, to show that a widening would be seen.
                if not is_failed or failed <= 2:
                    texts[f"p{seed}_{number}"] = edited
                    trials.append((f"p{seed}", f"p{seed}_{number}", is_failed))
    desk = compile_tb(*(t.replace("module m", f"module {n}") for n, t in texts.items()))
    calls = {name: await possible_calls(desk, name) for name in texts}
    tally = Counter()
    for old, new, is_failed in trials:
        gained = new_calls(calls[old], calls[new])
        assert is_failed or not gained, (gained[0], texts[old], texts[new])
        tally[
            "failed" if is_failed else "passed", "wider" if gained else "no wider"
        ] += 1
        tally["narrower"] += not is_failed and bool(new_calls(calls[new], calls[old]))
    assert tally["passed", "no wider"] > 40 and tally["narrower"] > 10, tally
    assert tally["failed", "wider"] > 5, tally
