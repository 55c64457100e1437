"""Agno."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NoReturn

from agno.agent import Agent
from agno.metrics import MessageMetrics
from agno.models.base import Model
from agno.models.message import Message
from agno.models.response import ModelResponse
from records import TOOLS, Verdict
from script import API_KEY, FINAL, INSTRUCTIONS, MODEL, PROMPT, Run, Script


@dataclass
class ScriptedModel(Model):
    id: str = "scripted"
    supports_native_structured_outputs: bool = True
    script: Script = field(default_factory=Script)

    async def ainvoke(self, messages: list[Message], **kwargs: Any) -> ModelResponse:
        calls = await self.script.next_calls(
            len(messages) // 2 - 1, messages[-1].content
        )
        return ModelResponse(
            role="assistant",
            content=None if calls else FINAL,
            tool_calls=[call.wire() for call in calls],
            response_usage=MessageMetrics(
                input_tokens=10, output_tokens=5, total_tokens=15
            ),
        )

    def _unused(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError

    invoke = invoke_stream = ainvoke_stream = _unused
    _parse_provider_response = _parse_provider_response_delta = _unused


def _agent(model: Model) -> Run:
    agent = Agent(
        model=model,
        instructions=INSTRUCTIONS,
        tools=list(TOOLS),
        output_schema=Verdict,
        telemetry=False,
    )
    sessions = count()

    async def run() -> Verdict:
        result = await agent.arun(PROMPT, session_id=str(next(sessions)))
        assert isinstance(result.content, Verdict), result.content
        return result.content

    return run


def scripted(script: Script) -> Run:
    return _agent(ScriptedModel(script=script))


@asynccontextmanager
async def http(base_url: str, api: str) -> AsyncIterator[Run]:
    from agno.models.openai import OpenAIChat, OpenAIResponses

    kind = OpenAIChat if api == "chat" else OpenAIResponses
    model = kind(id=MODEL, base_url=base_url, api_key=API_KEY)
    async with model.get_async_client():
        yield _agent(model)
