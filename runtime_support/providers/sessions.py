"""One aiohttp session for each event loop, closed without anyone having to ask.

A session belongs to its loop, so each lives inside a suspended async generator, which
`asyncio.run` closes on its way out. Providers share it: it holds no header or cookie,
and a provider that is made for one run and dropped leaves nothing behind.
"""

import asyncio
import atexit
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakSet

if TYPE_CHECKING:
    from aiohttp import ClientSession


class Pool:
    """The connections of one event loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        import aiohttp

        self.session: ClientSession = aiohttp.ClientSession(
            # `max_concurrency` bounds a fan-out; a second cap would only hide a queue.
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        self.users: WeakSet[object] = WeakSet()
        self.in_flight = 0
        self.lifetime = self._live(loop)

    async def _live(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[None]:
        try:
            yield
        finally:
            _pools.pop(loop, None)
            await self.session.close()

    async def close(self) -> None:
        await self.lifetime.aclose()


_pools: dict[asyncio.AbstractEventLoop, Pool] = {}


async def join(user: object) -> Pool:
    """The running loop's pool. It stays open until `user` leaves or the loop ends."""
    loop = asyncio.get_running_loop()
    pool = _pools.get(loop)
    if pool is None:
        _forget_closed_loops()
        pool = _pools[loop] = Pool(loop)
        await anext(pool.lifetime)
    pool.users.add(user)
    return pool


async def leave(user: object) -> None:
    """Close the running loop's connections, unless someone else still needs them."""
    if pool := _pools.get(asyncio.get_running_loop()):
        pool.users.discard(user)
        if not pool.users and not pool.in_flight:
            await pool.close()


def _forget_closed_loops() -> None:
    """Drop the pools of loops that were closed by hand, with their generators open."""
    for loop in _pools.copy():
        if loop.is_closed() and (pool := _pools.pop(loop, None)):
            # With its loop closed a session has nothing to wait for: one step ends it.
            with suppress(StopIteration):
                pool.close().send(None)


@atexit.register
def _close_at_exit() -> None:
    """For loops that `asyncio.run` does not own, such as one in a daemon thread."""
    _forget_closed_loops()
    for loop, pool in _pools.copy().items():
        if loop.is_running():
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(pool.close(), loop).result(timeout=1)
        else:
            loop.run_until_complete(pool.close())
