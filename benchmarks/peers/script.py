"""The conversation that every peer plays. It adds no import to a cold start."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

MODEL = "gpt-4o-mini"  # only ever sent to the loopback stub
API_KEY = "unused"
INSTRUCTIONS = "Use the tools, then give a verdict."
PROMPT = "Assess the claim."
TOOL_NAMES = ("search", "fetch", "rank")
SLOW_READS, SLOW_SECONDS = 5, 0.05
FINAL = '{"verdict":"supported","score":0.9}'


class Answer(Protocol):
    verdict: str
    score: float


Run = Callable[[], Awaitable[Answer]]


class Call(NamedTuple):
    id: str
    name: str
    arguments: str

    def wire(self) -> dict[str, object]:
        """This call in chat-completions form."""
        function = {"name": self.name, "arguments": self.arguments}
        return {"id": self.id, "type": "function", "function": function}


def summary(tool: str, query: str) -> str:
    """What a tool reports. Only a tool that really ran can produce this text."""
    return f"{tool} answered {query}."


_slow_reads_done: list[str] = []


async def read_slowly(query: str) -> None:
    await asyncio.sleep(SLOW_SECONDS)
    _slow_reads_done.append(query)


def check(answer: Answer) -> None:
    assert (answer.verdict, answer.score) == ("supported", 0.9), answer


class Script(NamedTuple):
    """A model that calls one tool per turn, `turns` times, and then answers.

    With `slow`, its one turn asks for several slow reads at once.
    """

    turns: int = 3
    latency: float = 0.0
    slow: bool = False

    async def next_calls(self, done: int, last: object) -> list[Call]:
        """The calls that follow `done` tool results, or none when `FINAL` is due.

        Checking `last`, the newest tool result, stops a framework from passing by
        feeding tool errors back to the model. It takes constant time, so any growth
        over a long run is the framework's own.
        """
        if self.slow:
            return _slow_reads(done, last)
        if done:
            expected = summary(TOOL_NAMES[(done - 1) % 3], f"q{done - 1}")
            assert expected in str(last), (expected, last)
        if self.latency:
            await asyncio.sleep(self.latency)
        if done == self.turns:
            return []
        return [_call(done, TOOL_NAMES[done % 3], f"q{done}")]


def _call(number: int, tool: str, query: str) -> Call:
    return Call(f"call_{number}", tool, f'{{"query":"{query}","limit":5}}')


def _slow_reads(done: int, last: object) -> list[Call]:
    if not done:
        _slow_reads_done.clear()
        return [_call(n, "fetch", f"slow{n}") for n in range(SLOW_READS)]
    assert len(_slow_reads_done) == SLOW_READS and "fetch answered slow" in str(last)
    return []
