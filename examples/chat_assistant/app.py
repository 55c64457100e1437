"""A FastAPI app that streams the assistant's answers, for several tenants."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from typing import Annotated

from desk.chat import Article, Assistant, SearchHelp
from desk.runtime import Event, Runtime, TbError, current_call
from desk.runtime.events import Text
from desk.runtime.providers import Provider
from fastapi import Body, Depends, FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from helpdesk import Helpdesk


@SearchHelp.handler
async def search_help(keywords: str) -> Sequence[Article]:
    call = current_call()
    return call.context(Helpdesk).search(call.labels["tenant"], keywords)


def server_sent(event: str, data: object) -> str:
    return f"event: {event}\ndata: {json.dumps(data)}\n\n"


async def answer(
    rt: Runtime, helpdesk: Helpdesk, tenant: str, chat: str, message: str
) -> AsyncIterator[str]:
    events: asyncio.Queue[Event | None] = asyncio.Queue()
    run = rt.for_run(
        labels={"tenant": tenant},
        context=helpdesk,
        history={Assistant: helpdesk.history(tenant, chat)},
        trace=events.put_nowait,
        stream=True,
    )
    task = asyncio.create_task(Assistant(run).run(message=message))
    task.add_done_callback(lambda _: events.put_nowait(None))
    try:
        while event := await events.get():
            if isinstance(event, Text):
                yield server_sent("text", {"turn": event.position, "text": event.text})
        text = await task
        helpdesk.save(tenant, chat, run.messages(Assistant))
        yield server_sent("answer", text)
    except TbError as error:
        # The message may name internals, so the client learns only the kind.
        yield server_sent("error", type(error).__name__)
    finally:
        task.cancel()  # a client that hangs up stops the spending


def make_app(model: Provider, tenants: Mapping[str, str]) -> FastAPI:
    """`tenants` maps each API key to its tenant."""
    helpdesk = Helpdesk()
    rt = Runtime(handlers=[search_help], provider=model, grants=["filesystem_read"])

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with closing(helpdesk.db):
            async with rt:
                yield

    def tenant_of(
        bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())],
    ) -> str:
        if bearer.credentials not in tenants:
            raise HTTPException(401)
        return tenants[bearer.credentials]

    app = FastAPI(lifespan=lifespan)

    @app.post("/chats/{chat}")
    async def say(
        chat: str,
        message: Annotated[str, Body(embed=True, max_length=2000)],
        tenant: Annotated[str, Depends(tenant_of)],
    ) -> StreamingResponse:
        pieces = answer(rt, helpdesk, tenant, chat, message)
        return StreamingResponse(pieces, media_type="text/event-stream")

    return app
