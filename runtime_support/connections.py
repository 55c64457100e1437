"""The connections of each event loop, closed without anyone having to ask.

A connection belongs to its loop, so each pool lives inside a suspended async generator,
which `asyncio.run` closes on its way out. Providers and imported clients share one HTTP
session: it holds no header or cookie, so a user that is dropped leaves nothing behind.
"""

import asyncio
import atexit
import socket
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from contextvars import Context
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet, ref

if TYPE_CHECKING:
    from aiohttp import AddrInfoType, ClientSession

T = TypeVar("T")

# A model may think for minutes in silence, and routers drop a connection that idles.
KEEP_ALIVE_SECONDS = 60


class _Held:
    """A connection, and the task that keeps it open while its user lives."""

    def __init__(
        self, user: object, connect: Callable[[], AbstractAsyncContextManager[object]]
    ) -> None:
        loop = asyncio.get_running_loop()
        self.opened: asyncio.Future[Any] = loop.create_future()
        # Its own task and context, since it outlives the call that opened it.
        self.holder = loop.create_task(_hold(connect, self.opened), context=Context())
        self.borrowers = 0
        self.user = ref(user, self._abandon)

    def _abandon(self, _: object) -> None:
        with suppress(RuntimeError):  # The loop is closed.
            self.holder.get_loop().call_soon_threadsafe(self._begin_closing)

    def _begin_closing(self) -> None:
        # A second cancellation would cut the closing itself short.
        if not self.holder.cancelling():
            self.holder.cancel()

    async def close(self) -> None:
        self._begin_closing()
        await asyncio.wait([self.holder])


class Pool:
    """The connections of one event loop. `with pool:` marks a request in flight."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.users: WeakSet[object] = WeakSet()
        self.in_flight = 0
        self.lifetime = self._live(loop)
        self._held: set[_Held] = set()  # until each has closed
        self._lent = WeakKeyDictionary[object, dict[Hashable, _Held]]()

    def __enter__(self) -> None:
        self.in_flight += 1

    def __exit__(self, *_: object) -> None:
        self.in_flight -= 1

    @cached_property
    def session(self) -> "ClientSession":
        import aiohttp

        # asyncio takes 256 KiB for every read. glibc maps and unmaps that each time,
        # at a tenth of a request's cost, until it has once freed a larger block.
        bytes(2**19)
        return aiohttp.ClientSession(
            # `max_concurrency` bounds a fan-out; a second cap would only hide a queue.
            connector=aiohttp.TCPConnector(limit=0, socket_factory=_kept_alive),
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    @asynccontextmanager
    async def borrow(
        self,
        user: object,
        key: Hashable,
        connect: Callable[[], AbstractAsyncContextManager[T]],
    ) -> AsyncIterator[tuple[T, Callable[[], None]]]:
        """A connection of the user's own, opened unless it is open under this key.

        With it comes a function that retires it: the next to borrow gets a new one,
        and this one closes once all who are using it have finished. It also closes when
        its user is dropped, so `connect` must not refer to that.
        """
        lent = self._lent.setdefault(user, {})
        if key not in lent or lent[key].holder.done():
            lent[key] = self._open(user, connect)
        held = lent[key]

        def retire() -> None:
            if lent.get(key) is held:
                del lent[key]

        held.borrowers += 1
        try:
            yield await asyncio.shield(held.opened), retire
        finally:
            held.borrowers -= 1
            if not held.borrowers and lent.get(key) is not held:
                await held.close()

    def _open(
        self, user: object, connect: Callable[[], AbstractAsyncContextManager[object]]
    ) -> _Held:
        held = _Held(user, connect)
        self._held.add(held)
        held.holder.add_done_callback(lambda _: self._held.discard(held))
        return held

    async def release(self, user: object) -> None:
        self._lent.pop(user, None)
        for held in [each for each in self._held if each.user() is user]:
            await held.close()
        self.users.discard(user)

    async def close(self) -> None:
        await self.lifetime.aclose()

    async def _live(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[None]:
        try:
            yield
        finally:
            _pools.pop(loop, None)
            for held in () if loop.is_closed() else list(self._held):
                await held.close()
            if "session" in vars(self):
                await self.session.close()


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
    """Close the user's connections, and the shared ones if nobody else needs them."""
    if pool := _pools.get(asyncio.get_running_loop()):
        await pool.release(user)
        if not pool.users and not pool.in_flight:
            await pool.close()


async def _hold(
    connect: Callable[[], AbstractAsyncContextManager[T]], opened: asyncio.Future[T]
) -> None:
    try:
        async with connect() as connection:
            opened.set_result(connection)
            await asyncio.Event().wait()
    except Exception as error:
        # Once it is open, a failure reaches the calls that are using it.
        if not opened.done():
            opened.set_exception(error)
    finally:
        opened.cancel()


def _kept_alive(address: "AddrInfoType") -> socket.socket:
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    # macOS calls the first of these by the second's name.
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):
        if option := getattr(socket, name, None):
            made.setsockopt(socket.IPPROTO_TCP, option, KEEP_ALIVE_SECONDS)
    return made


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
