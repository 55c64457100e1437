"""A small HTTP service that stands for a company's monitoring system."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

HEALTH = {
    "checkout": {"error_rate": 0.04, "p99_ms": 2100},
    "payments": {"error_rate": 0.31, "p99_ms": 4800},
    "search": {"error_rate": 0.0, "p99_ms": 45},
}


@asynccontextmanager
async def metrics_service(token: str) -> AsyncIterator[str]:
    """Serve on a free local port, and give the address."""

    async def health(request: web.Request) -> web.Response:
        if request.headers.get("Authorization") != f"Bearer {token}":
            raise web.HTTPUnauthorized
        if (figures := HEALTH.get(request.query["service"])) is None:
            raise web.HTTPNotFound
        return web.json_response(figures)

    app = web.Application()
    app.router.add_get("/health", health)
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
