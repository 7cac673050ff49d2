"""The one server behind the gateway: connections to it, what is known of its models, and its health."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from time import monotonic

from nimkit.server.caller import Caller
from nimkit.server.health import check_health
from nimkit.server.server import Server
from nimkit.transport.async_driver import AsyncDriver
from nimkit.transport.endpoint import Endpoint
from nimkit.transport.http import AsyncPool
from nimkit_gateway.limits import CALLERS

_HEALTH_SECONDS = 1.0  # anyone may ask for it, so the server is asked at most this often
_HEALTH_WAIT = 1.0
_LEASE_SECONDS = 5.0


class _Lease:
    """Connections that take new calls for a short while.

    A Service balances connections, not requests. Kept for good, they would send nothing to a new pod, and never
    let an old one drain.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self.pool = AsyncPool(endpoint)
        self.expires = monotonic() + _LEASE_SECONDS
        self.calls = 0


class Upstream:
    def __init__(self, url: str, api_key: str | None) -> None:
        endpoint = Endpoint(url, api_key)
        self._leases = {False: _Lease(endpoint), True: _Lease(Endpoint(url, api_key, {"X-Nimkit-Probe": "1"}))}
        self._ready = False
        self._health: asyncio.Task[None] | None = None
        self._health_expires = 0.0
        server = Server(endpoint)
        self.caller = lru_cache(CALLERS)(lambda name: Caller(server))
        """What the requests of one key have taught."""

    @asynccontextmanager
    async def pool(self, probe: bool = False) -> AsyncIterator[AsyncPool]:
        """Connections for one call. A caller's probe stays marked as one."""
        previous = lease = self._leases[probe]
        if monotonic() > lease.expires:
            lease = self._leases[probe] = _Lease(lease.pool.endpoint)
        lease.calls += 1
        try:
            await self._close_if_over(previous, probe)
            yield lease.pool
        finally:
            lease.calls -= 1
            await self._close_if_over(lease, probe)

    async def is_ready(self) -> bool:
        """A busy server is slow to say that it is well, so its last word stands while the next is awaited."""
        if self._health is None or (self._health.done() and monotonic() > self._health_expires):
            self._health, self._health_expires = asyncio.create_task(self._check()), monotonic() + _HEALTH_SECONDS
        await asyncio.wait([self._health], timeout=_HEALTH_WAIT)
        return self._ready

    async def close(self) -> None:
        if self._health:
            self._health.cancel()
        for lease in self._leases.values():
            await lease.pool.close()

    async def _check(self) -> None:
        async with self.pool() as pool:
            self._ready = await AsyncDriver(pool, check_health(pool.endpoint)).run() is None

    async def _close_if_over(self, lease: _Lease, probe: bool) -> None:
        if lease is not self._leases[probe] and not lease.calls:
            await lease.pool.close()
