"""The one server behind the gateway: connections to it, what is known of it, and its health."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import lru_cache
from time import monotonic

from nimkit.server.caller import Caller
from nimkit.server.health import check_health
from nimkit.server.server import Server
from nimkit.transport.async_driver import AsyncDriver
from nimkit.transport.endpoint import Endpoint
from nimkit.transport.http import PROBE_HEADER, AsyncPool
from nimkit_gateway.limits import CALLERS

_HEALTH_SECONDS = 1.0  # anyone may ask for it, so the server is asked at most this often
_HEALTH_WAIT = 1.0
_POOL_SECONDS = 5.0


class _RotatingPool:
    """Connections that take new calls for a short while, and are closed when their last call has ended.

    A Service balances connections, not requests. Kept for good, they would send nothing to a new pod, and never
    let an old one drain.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._calls: dict[AsyncPool, int] = {}
        self._rotate()

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[AsyncPool]:
        previous = self._current
        if monotonic() > self._expires:
            self._rotate()
        pool = self._current
        self._calls[pool] += 1
        try:
            await self._close_if_retired(previous)
            yield pool
        finally:
            self._calls[pool] -= 1
            await self._close_if_retired(pool)

    async def close(self) -> None:
        await self._current.close()

    def _rotate(self) -> None:
        self._current = AsyncPool(self._endpoint)
        self._expires = monotonic() + _POOL_SECONDS
        self._calls[self._current] = 0

    async def _close_if_retired(self, pool: AsyncPool) -> None:
        if pool is not self._current and not self._calls[pool]:
            del self._calls[pool]
            await pool.close()


class Upstream:
    def __init__(self, url: str, api_key: str | None) -> None:
        self._server = Server(Endpoint(url, api_key))
        self._callers = lru_cache(CALLERS)(lambda name: Caller(self._server))
        self._pool = _RotatingPool(self._server.endpoint)
        self._probe_pool = _RotatingPool(Endpoint(url, api_key, {PROBE_HEADER: "1"}))
        self._is_ready = False
        self._health_check: asyncio.Task[None] | None = None
        self._next_health_check = 0.0

    def caller(self, name: str | None) -> Caller:
        """What one key's own requests have taught. Keys share only what the gateway's probes find."""
        return self._callers(name)

    def pool(self, *, is_probe: bool = False) -> AbstractAsyncContextManager[AsyncPool]:
        """Connections for one call. A caller's probe stays marked as one."""
        if is_probe:
            return self._probe_pool.borrow()
        return self._pool.borrow()

    async def is_ready(self) -> bool:
        """A busy server is slow to say that it is well, so its last word stands while the next is awaited."""
        check = self._health_check
        if check is None or (check.done() and monotonic() > self._next_health_check):
            check = self._health_check = asyncio.create_task(self._check_health())
            self._next_health_check = monotonic() + _HEALTH_SECONDS
        await asyncio.wait([check], timeout=_HEALTH_WAIT)
        return self._is_ready

    async def close(self) -> None:
        if self._health_check:
            self._health_check.cancel()
        await self._pool.close()
        await self._probe_pool.close()

    async def _check_health(self) -> None:
        async with self.pool() as pool:
            error = await AsyncDriver(pool, check_health(pool.endpoint)).run()
        self._is_ready = error is None
