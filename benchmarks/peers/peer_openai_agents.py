"""OpenAI Agents SDK."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NoReturn

from agents import (
    Agent,
    AgentOutputSchema,
    Model,
    ModelResponse,
    RunConfig,
    Runner,
    Usage,
    function_tool,
)
from openai.types.responses import (
    ResponseFunctionToolCall,
    ResponseOutputItem,
    ResponseOutputMessage,
    ResponseOutputText,
)
from records import TOOLS, Verdict
from script import API_KEY, FINAL, INSTRUCTIONS, MODEL, PROMPT, Run, Script


class ScriptedModel(Model):
    def __init__(self, script: Script) -> None:
        self.script = script

    async def get_response(
        self, system_instructions: str | None, input: Any, *args: Any, **kwargs: Any
    ) -> ModelResponse:
        calls = await self.script.next_calls(len(input) // 2, input[-1].get("output"))
        items: list[ResponseOutputItem] = [
            ResponseFunctionToolCall(
                type="function_call",
                call_id=call.id,
                name=call.name,
                arguments=call.arguments,
            )
            for call in calls
        ]
        if not items:
            text = ResponseOutputText(type="output_text", text=FINAL, annotations=[])
            answer = ResponseOutputMessage(
                type="message",
                id="final",
                role="assistant",
                status="completed",
                content=[text],
            )
            items.append(answer)
        usage = Usage(requests=1, input_tokens=10, output_tokens=5, total_tokens=15)
        return ModelResponse(output=items, usage=usage, response_id=None)

    def stream_response(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError


def _agent(model: Model, concurrent: bool = False) -> Run:
    agent = Agent(
        name="bench",
        model=model,
        instructions=INSTRUCTIONS,
        tools=[function_tool(tool) for tool in TOOLS],
        output_type=AgentOutputSchema(
            Verdict
        ),  # a bare type is re-analysed on every turn
    )
    config = RunConfig(tracing_disabled=True)

    async def run() -> Verdict:
        # Runs that share an Agent each scan all the others, which is quadratic.
        own = agent.clone() if concurrent else agent
        result = await Runner.run(own, PROMPT, max_turns=1000, run_config=config)
        return result.final_output_as(Verdict, raise_if_incorrect_type=True)

    return run


def scripted(script: Script) -> Run:
    return _agent(ScriptedModel(script), concurrent=script.latency > 0)


@asynccontextmanager
async def http(base_url: str, api: str) -> AsyncIterator[Run]:
    from agents import OpenAIChatCompletionsModel, OpenAIResponsesModel
    from openai import AsyncOpenAI

    kind = OpenAIChatCompletionsModel if api == "chat" else OpenAIResponsesModel
    async with AsyncOpenAI(base_url=base_url, api_key=API_KEY) as client:
        yield _agent(kind(MODEL, client))
