"""Random programs, really run: no marked value reaches the sink of a proved `never`.

Every tool, person and model here copies all the markers that it has seen into all that
it writes. Only `Wash`, which each `never` trusts, does not.
"""

import contextlib
import random
import re
from collections import Counter, defaultdict

import pytest

from tbc.build.analysis import analyse
from tests.audit.programs import module, routine
from tests.never.writer import Writer
from tests.packages import compile_tb

PROGRAMS, RUNS = 30, 8
SOURCES = ["Source", "Load", "Note.card", "Main.given", "A0", "A1"]
SINKS = ["Send", "Post.note.words", "Post.note.tag", "Post.note.card", "Report"]
SINKS += ["Echo", "A0", "A1"]
# A model is shown its own earlier replies, which is no flow.
PAIRS = [(source, sink) for source in SOURCES for sink in SINKS if source != sink]
TEXTS = [Writer(seed).program(f"p{seed}") for seed in range(PROGRAMS)]


def proved(text):
    first = text.count("\n") + 1
    text += "".join(
        f"never {a} reaches {b}\n    except through Wash\n" for a, b in PAIRS
    )
    errors = [d for d in analyse({"m.tb": text.encode()}).diagnostics if d.code < "W"]
    assert {each.code for each in errors} <= {"E409"}
    return {*PAIRS} - {PAIRS[(each.span.line - first) // 2] for each in errors}


def markers(*values):
    return set(re.findall(r"<([\w.]+)>", repr(values)))


def marked(names):
    return "".join(f"<{name}>" for name in sorted(names))


class World:
    """What one program's tools, people and models have seen, over all its runs."""

    def __init__(self, desk, name, luck):
        self.code, self.rt = desk.module(name), desk.runtime
        self.fake, self.luck = desk.module("runtime.testing"), luck
        self.reached = defaultdict(set)

    async def run(self):
        self.shelf, self.shown, self.heard = set(), set(), defaultdict(set)
        names = ["Source", "Load", "Echo", "Wash", "Save", "Recall", "Send", "Post"]
        runtime = self.rt.Runtime(
            handlers=[self.handler(name) for name in [*names, "Report"]],
            provider=(
                self.fake.Scripted(self.model) if self.luck.random() < 0.8 else None
            ),
            human=self.person,
            show=lambda text: self.shown.update(markers(text)),
            grants=["memory_read", "memory_write"],
            limits=self.rt.Limits(max_steps=120),
        )
        host = runtime.for_run(labels={"luck": self.luck.choice("abcdefgh")})
        with contextlib.suppress(
            self.rt.RunFailed, self.rt.Stopped, self.rt.SetupError
        ):
            await self.code.main(host, given="<Main.given>")

    def handler(self, name):
        async def handle(**arguments):
            seen = markers(arguments)
            self.reached[name] |= seen
            for field in ("words", "tag", "card") if name == "Post" else ():
                value = getattr(arguments["note"], field)
                self.reached[f"Post.note.{field}"] |= markers(value)
            self.shelf |= seen if name == "Save" else set()
            seen = {"Wash": set(), "Recall": self.shelf}.get(name, seen)
            text = marked(seen | ({name} & set(SOURCES)))
            if self.luck.random() < 0.08:
                raise self.rt.BusinessError(text)
            if name == "Load":
                return self.code.Note(words=text, tag=text, card=f"{text}<Note.card>")
            return None if name in ("Save", "Send", "Post") else text

        return getattr(self.code, name).handler(handle)

    def person(self, request):
        seen = markers(request.context, request.summary, request.refusal)
        if request.kind == "ask":
            return self.rt.Answer(marked(seen | self.shown))
        if self.luck.random() < 0.2:
            return self.rt.Reject(by="ann", comment=marked(seen))
        edits = dict.fromkeys(request.editable, marked(seen))
        is_editing = edits and not request.refusal and self.luck.random() < 0.7
        return self.rt.Approve(
            by="ann", comment=marked(seen), edits=edits if is_editing else None
        )

    def model(self, request):
        told = [each for each in request.messages if each["role"] != "assistant"]
        self.heard[request.agent] |= markers(told, request.instructions, request.tools)
        self.reached[request.agent] |= self.heard[request.agent]
        text = marked(self.heard[request.agent] | {request.agent})
        *capabilities, give, give_up = request.tools
        tool = give_up if self.luck.random() < 0.15 else give
        if len(told) < 5 and capabilities:
            tool = self.luck.choice(capabilities)
        schema = tool["parameters"]
        return self.fake.Call(tool["name"], filled(schema, schema, text))


def filled(schema, root, text):
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    if schema.get("type") != "object":
        return text
    return {k: filled(v, root, text) for k, v in schema.get("properties", {}).items()}


@pytest.fixture(scope="module")
def desk():
    return compile_tb(*TEXTS)


async def test_no_marker_reaches_the_sink_of_a_proved_never(desk):
    tally = Counter()
    for seed, text in enumerate(TEXTS):
        world = World(desk, f"p{seed}", random.Random(seed))
        for _ in range(RUNS):
            await world.run()
        holding = proved(text)
        for source, sink in PAIRS:
            arrived = source in world.reached.get(sink, ())
            assert not (arrived and (source, sink) in holding), (source, sink, text)
            if world.reached.get(sink):
                tally[(source, sink) in holding, arrived] += 1
    # At sinks that markers did reach, much was proved and much that was not is real.
    assert tally[True, False] > 150 and tally[False, True] > 100, tally


OVERFLOWS = [
    "text(float(n) * 1e308)",
    "text(n * n * n * n * n * n + 0.5)",
    "text(round(1, n))",
    "text(days(n))",
    'text(timestamp("2020-01-01T00:00:00Z") + days(n % 10000000))',
    'join(split(text(n), trim(" ")), "")',
]


def test_the_failures_that_carry_nothing_quote_nothing():
    functions = [
        routine(
            f"function F{n}",
            "",
            f"give {each}",
            clauses=["takes n as Int", "gives Text"],
        )
        for n, each in enumerate(OVERFLOWS)
    ]
    desk = compile_tb(module(*functions).replace("1e308", f"1{'0' * 308}.0"))
    for number in range(len(OVERFLOWS)):
        with pytest.raises(desk.runtime.BusinessError) as raised:
            getattr(desk.module("m"), f"f{number}")(n=int("7" * 60))
        assert "777" not in raised.value.message
