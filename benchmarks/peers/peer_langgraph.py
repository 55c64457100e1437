"""LangGraph, through LangChain's `create_agent`."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NoReturn, Self

from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from records import TOOLS, Verdict
from script import API_KEY, FINAL, INSTRUCTIONS, MODEL, PROMPT, Call, Run, Script


class ScriptedModel(BaseChatModel):
    script: Script

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *args: Any, **kwargs: Any) -> Self:
        return self  # a real model converts the tool schemas here, on every turn

    def _generate(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError

    async def _agenerate(
        self, messages: list[BaseMessage], *args: Any, **kw: Any
    ) -> ChatResult:
        done = len(messages) // 2 - 1
        chosen = await self.script.next_calls(done, messages[-1].content)
        calls = [
            {"id": call.id, "name": call.name, "args": json.loads(call.arguments)}
            for call in chosen or [Call("final", "Verdict", FINAL)]
        ]
        usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
        message = AIMessage("", tool_calls=calls, usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=message)])


def graph(model: BaseChatModel, checkpointer: Any = None) -> Any:
    # ProviderStrategy is as fast, but imports langchain_openai even when scripted.
    strategy = ToolStrategy if isinstance(model, ScriptedModel) else ProviderStrategy
    return create_agent(
        model,
        TOOLS,
        system_prompt=INSTRUCTIONS,
        response_format=strategy(Verdict),
        checkpointer=checkpointer,
    )


def _agent(model: BaseChatModel) -> Run:
    agent = graph(model)

    async def run() -> Verdict:
        state = await agent.ainvoke({"messages": [HumanMessage(PROMPT)]})
        verdict: Verdict = state["structured_response"]
        return verdict

    return run


def scripted(script: Script) -> Run:
    return _agent(ScriptedModel(script=script))


@asynccontextmanager
async def http(base_url: str, api: str) -> AsyncIterator[Run]:
    from langchain_openai import ChatOpenAI
    from pydantic import SecretStr

    key = SecretStr(API_KEY)
    model = ChatOpenAI(
        model=MODEL,
        base_url=base_url,
        api_key=key,
        use_responses_api=api == "responses",
    )
    async with model.root_async_client:
        yield _agent(model)
