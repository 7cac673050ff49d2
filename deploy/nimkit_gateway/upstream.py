"""The one server behind the gateway: connections to it, what is known of its models, and its health."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import lru_cache
from time import monotonic

from nimkit.lowlevel import AsyncDriver, AsyncPool, Endpoint, Server, trouble
from nimkit_gateway.limits import MODELS

_HEALTH_SECONDS = 1.0  # anyone may ask for it, so the server is asked at most this often
_HEALTH_PATIENCE = 4.0


class Upstream:
    def __init__(self, url: str, api_key: str | None) -> None:
        endpoint = Endpoint(url, api_key)
        self._pool = AsyncPool(endpoint)
        self._probe_pool = AsyncPool(Endpoint(url, api_key, {"X-Nimkit-Probe": "1"}))
        self._health: asyncio.Task[object] | None = None
        self._health_expires = 0.0
        self._servers = lru_cache(MODELS)(lambda model: Server(endpoint, model))

    @contextmanager
    def server(self, model: str | None) -> Iterator[Server]:
        """Verdicts are shared. What a call reads out of complaints is shared only if the call then succeeds.

        Servers echo a caller's words, so a field named "context length is 9" would otherwise cut everyone's answers.
        """
        shared = self._servers(model)
        own = copy(shared)
        own.quirks = copy(shared.quirks)
        yield own
        shared.model, shared.context, shared.quirks = own.model, own.context, own.quirks

    def pool(self, probe: bool) -> AsyncPool:
        """A caller's probe stays marked as one."""
        return self._probe_pool if probe else self._pool

    async def is_ready(self) -> bool:
        if self._health is None or (self._health.done() and monotonic() > self._health_expires):
            check = AsyncDriver(self._pool, trouble(self._pool.endpoint, _HEALTH_PATIENCE))
            self._health, self._health_expires = asyncio.create_task(check.run()), monotonic() + _HEALTH_SECONDS
        return await asyncio.shield(self._health) is None

    async def close(self) -> None:
        if self._health:
            self._health.cancel()
        await self._pool.close()
        await self._probe_pool.close()
