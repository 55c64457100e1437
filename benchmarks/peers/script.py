"""The conversation that every peer plays. It adds no import to a cold start."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

MODEL = "gpt-4o-mini"  # only ever sent to the loopback stub
API_KEY = "unused"
INSTRUCTIONS = "Use the tools, then give a verdict."
PROMPT = "Assess the claim."
TOOL_NAMES = ("search", "fetch", "rank")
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


def check(answer: Answer) -> None:
    assert (answer.verdict, answer.score) == ("supported", 0.9), answer


class Script(NamedTuple):
    """A model that calls one tool per turn, `turns` times, and then answers."""

    turns: int = 3
    latency: float = 0.0

    async def next_call(self, done: int, last: object) -> Call | None:
        """The call that follows `done` tool results, or None when `FINAL` is due.

        Checking `last`, the newest tool result, stops a framework from passing by
        feeding tool errors back to the model. It takes constant time, so any growth
        over a long run is the framework's own.
        """
        if done:
            expected = summary(TOOL_NAMES[(done - 1) % 3], f"q{done - 1}")
            assert expected in str(last), (expected, last)
        if self.latency:
            await asyncio.sleep(self.latency)
        if done == self.turns:
            return None
        return Call(
            f"call_{done}", TOOL_NAMES[done % 3], f'{{"query":"q{done}","limit":5}}'
        )
