"""LangGraph with its SQLite checkpointer and `durability="sync"`."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from itertools import count
from typing import TypedDict

from langchain_core.messages import HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from peer_langgraph import ScriptedModel, graph
from records import Verdict
from script import PROMPT, TOOL_NAMES, Script, summary
from storage import Durable, pragmas


class State(TypedDict):
    summary: str
    score: float


def _step(state: State, name: str) -> State:
    return {"summary": summary(name, "q"), "score": state["score"] + 0.3}


@asynccontextmanager
async def _steps(path: str, synchronous: str | None) -> AsyncIterator[Durable]:
    builder = StateGraph(State)
    builder.add_sequence([(name, partial(_step, name=name)) for name in TOOL_NAMES])
    builder.add_edge(START, TOOL_NAMES[0])
    threads = count()
    with SqliteSaver.from_conn_string(path) as saver:
        saver.setup()
        if synchronous:
            saver.conn.execute(f"PRAGMA synchronous={synchronous}")
        steps = builder.compile(checkpointer=saver)

        async def run() -> Verdict:
            state = steps.invoke(
                State(summary=PROMPT, score=0.0),
                {"configurable": {"thread_id": str(next(threads))}},
                durability="sync",
            )
            return Verdict(verdict="supported", score=round(state["score"], 6))

        yield Durable(run, pragmas(saver.conn), "checkpoints", 5)


@asynccontextmanager
async def _agent(path: str) -> AsyncIterator[Durable]:
    threads = count()
    async with AsyncSqliteSaver.from_conn_string(path) as saver:
        saver.serde = JsonPlusSerializer(allowed_msgpack_modules=[Verdict])
        await saver.setup()
        agent = graph(ScriptedModel(script=Script()), saver)

        async def run() -> Verdict:
            state = await agent.ainvoke(
                {"messages": [HumanMessage(PROMPT)]},
                {"configurable": {"thread_id": str(next(threads))}},
                durability="sync",
            )
            verdict: Verdict = state["structured_response"]
            return verdict

        query = "SELECT * FROM pragma_journal_mode, pragma_synchronous"
        [(journal, synchronous)] = await saver.conn.execute_fetchall(query)
        yield Durable(run, (journal, synchronous), "checkpoints", 9)


def durable(
    path: str, shape: str, synchronous: str | None = None
) -> AbstractAsyncContextManager[Durable]:
    return _agent(path) if shape == "agent" else _steps(path, synchronous)
