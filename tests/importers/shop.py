"""A FastAPI app with the awkward parts of real ones. `seen` holds its requests."""

import asyncio
from datetime import date
from enum import IntEnum, StrEnum
from typing import Annotated, Any

from fastapi import (
    Cookie,
    Depends,
    FastAPI,
    Form,
    Header,
    HTTPException,
    Query,
    Response,
    UploadFile,
)
from fastapi import Request as HttpRequest
from fastapi.responses import (
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    StreamingResponse,
)
from fastapi.security import APIKeyHeader, APIKeyQuery, HTTPBasic, HTTPBearer
from pydantic import BaseModel, Field

app = FastAPI(title="Shop")
seen = []


async def recorded(scope, receive, send):
    if scope["type"] == "http":
        seen.append(HttpRequest(scope))
    await app(scope, receive, send)


class Status(StrEnum):
    OPEN = "in-progress"
    DONE = "DONE"
    TRUE = "true"


class Priority(IntEnum):
    LOW = -1
    HIGH = 1


class Line(BaseModel):
    sku: str = Field(alias="SKU", pattern="^[0-9]+$", min_length=3, max_length=8)
    quantity: int = Field(gt=0, le=99, description="How many.")
    parts: list["Line"] = []


class Order(BaseModel):
    order_id: str = Field(alias="order-id")
    kind: str = Field(alias="class")
    second: bool = Field(alias="2fa")
    status: Status
    priority: Priority
    due: date | None
    lines: list[Line]
    stock: dict[str, Status]
    extra: Any = None
    note: str = "none given"


KEY = Depends(APIKeyHeader(name="X-API-Key", scheme_name="Key"))


@app.post("/orders", dependencies=[KEY], status_code=201)
def create_order(order: Order, idempotency_key: Annotated[str, Header()]) -> Order:
    """Place an order."""
    return order


@app.get("/echo/all")
def list_all() -> list[Status]:
    return list(Status)


@app.get("/echo/{item_id}")
def echo(
    item_id: str,
    tags: Annotated[list[str] | None, Query(alias="tag[]")] = None,
    page_size: Annotated[int | None, Query(alias="pageSize", ge=1)] = None,
    fresh: bool | None = None,
    x_trace: Annotated[str | None, Header()] = None,
    x_forwarded_host: Annotated[str | None, Header()] = None,
    theme: Annotated[str | None, Cookie()] = None,
) -> list[str]:
    return [repr(each) for each in (item_id, tags, page_size, fresh, x_trace, theme)]


@app.delete("/orders/{order_id}", status_code=204)
def delete_order(order_id: int) -> None: ...


@app.post("/form", response_class=PlainTextResponse)
def submit(
    name: Annotated[str, Form(alias="Full Name")], n: Annotated[list[int], Form()]
):
    return f"{name} {n}"


@app.post("/files")
def upload(files: list[UploadFile], labels: Annotated[list[str], Form()]) -> list[str]:
    return [f"{f.filename} {f.content_type} {f.size}" for f in files] + labels


@app.get(
    "/files", response_class=Response, responses={200: {"content": {"image/*": {}}}}
)
def download():
    headers = {"content-disposition": 'attachment; filename="../bytes.png"'}
    return Response(bytes(range(256)), 200, headers, "image/png")


@app.get("/fail/{status}", dependencies=[Depends(HTTPBasic(scheme_name="Login"))])
def fail(status: int, request: HttpRequest, padding: int = 0) -> str:
    raise HTTPException(status, "x" * padding + request.headers["authorization"])


@app.post("/refuse/{status}")
def refuse(status: int, wait: str | None = None) -> str:
    raise HTTPException(status, headers={"retry-after": wait} if wait else None)


@app.get("/moved", dependencies=[Depends(HTTPBearer(scheme_name="Token"))])
def moved() -> str:
    return RedirectResponse("/echo/all")


@app.post("/reply", dependencies=[Depends(APIKeyQuery(name="key", scheme_name="Url"))])
def reply(raw: str) -> Line:
    headers = {"set-cookie": "session=1"}
    return PlainTextResponse(raw, media_type="application/json", headers=headers)


@app.get("/endless")
def endless() -> str:
    async def chunks():
        while True:
            yield b" " * 2**16
            await asyncio.sleep(0)

    return StreamingResponse(chunks())


@app.get("/slow")
@app.post("/slow")
async def slow(request: HttpRequest) -> str:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    return JSONResponse("")
