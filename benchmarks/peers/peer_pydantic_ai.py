"""Pydantic AI."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pydantic_ai import Agent, NativeOutput
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.usage import RequestUsage, UsageLimits
from records import TOOLS, Verdict
from script import API_KEY, FINAL, INSTRUCTIONS, MODEL, PROMPT, Run, Script


def _agent(model: Model) -> Run:
    agent = Agent(
        model,
        name="bench",  # otherwise inferred from the caller's frame
        instructions=INSTRUCTIONS,
        tools=TOOLS,
        output_type=NativeOutput(Verdict),  # faster than the default output tool
    )
    limits = UsageLimits(request_limit=None)

    async def run() -> Verdict:
        return (await agent.run(PROMPT, usage_limits=limits)).output

    return run


def scripted(script: Script) -> Run:
    async def respond(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        last = getattr(messages[-1].parts[-1], "content", None)
        calls = await script.next_calls(len(messages) // 2, last)
        parts = [ToolCallPart(call.name, call.arguments, call.id) for call in calls]
        # Without a usage, FunctionModel estimates one from the history each turn.
        return ModelResponse(
            parts or [TextPart(FINAL)],
            usage=RequestUsage(input_tokens=10, output_tokens=5),
        )

    return _agent(FunctionModel(respond))


@asynccontextmanager
async def http(base_url: str, api: str) -> AsyncIterator[Run]:
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    kind = OpenAIChatModel if api == "chat" else OpenAIResponsesModel
    provider = OpenAIProvider(base_url=base_url, api_key=API_KEY)
    async with provider.client:
        yield _agent(kind(MODEL, provider=provider))
