"""What has been used in the last minute: in this replica's memory, or in a store that all replicas share."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable
from functools import cached_property
from time import time
from typing import TYPE_CHECKING, TypeVar

from nimkit import UsageError

if TYPE_CHECKING:
    from limits.storage import MemoryStorage

T = TypeVar("T")

log = logging.getLogger("nimkit_gateway")

WINDOW_SECONDS = 60
_STORE_SECONDS = 1.0
_STORE_CONNECTIONS = 10_000  # one for each call that is being admitted; redis-py's default fails the 101st
_NO_LIMIT = 2**31


class Windows:
    """Moving windows, by name. Memory holds this replica's share of each, so that it can go on if the store fails."""

    def __init__(self, store_url: str | None) -> None:
        self.store = Store(store_url) if store_url else None

    async def take(self, name: str, amount: int, limit: int) -> bool:
        """Count the amount, if it fits."""
        if self.store and self.store.is_up:
            fits = await self.store.take(name, amount, limit)
            if fits:
                self._memory.acquire_entry(name, _NO_LIMIT, WINDOW_SECONDS, amount)
            if fits is not None:
                return fits
        return self._memory.acquire_entry(name, limit, WINDOW_SECONDS, amount)

    async def add(self, name: str, amount: int) -> None:
        """Count what has been used already, whether or not it fits."""
        await self.take(name, amount, _NO_LIMIT)

    async def seconds_until_room(self, name: str, amount: int, limit: int) -> float:
        newest_that_must_go = limit - amount + 1
        window = None
        if self.store and self.store.is_up:
            window = await self.store.window(name, newest_that_must_go)
        start, _ = window or self._memory.get_moving_window(name, newest_that_must_go, WINDOW_SECONDS)
        return start + WINDOW_SECONDS - time()

    @cached_property
    def _memory(self) -> MemoryStorage:
        from limits.storage import MemoryStorage  # not the async one, which starts a thread for each call

        return MemoryStorage()


class Store:
    """Redis or Valkey. None is the answer of one that has failed, and it is asked no more until `check` passes."""

    def __init__(self, url: str) -> None:
        try:
            from limits.aio.storage import RedisStorage
            from redis.asyncio import ConnectionPool
        except ImportError:
            raise UsageError("a limit store needs a library: pip install 'nimkit[redis]'.") from None
        url = url.strip()
        if url.startswith("valkey"):  # the protocol is the same
            url = "redis" + url.removeprefix("valkey")
        try:
            self._pool = ConnectionPool.from_url(url, max_connections=_STORE_CONNECTIONS)
            # This opens nothing, and refuses an unknown option.
            self._pool.make_connection()  # type: ignore[no-untyped-call]
        except (ValueError, TypeError):
            raise UsageError(
                "the limit store's URL must be like redis://:PASSWORD@HOST:6379/0, or rediss://."
            ) from None
        self._storage = RedisStorage(
            "async+redis://store:6379",  # the pool has the address
            implementation="redispy",
            key_prefix="nimkit",
            connection_pool=self._pool,  # type: ignore[arg-type]
        )
        self.is_up = True

    async def take(self, name: str, amount: int, limit: int) -> bool | None:
        return await self._ask(self._storage.acquire_entry(name, limit, WINDOW_SECONDS, amount))

    async def window(self, name: str, entries: int) -> tuple[float, int] | None:
        """When the oldest of the newest `entries` was counted, and how many there are."""
        return await self._ask(self._storage.get_moving_window(name, entries, WINDOW_SECONDS))

    async def check(self) -> None:
        """With a write, since a store that is full or read-only still answers a ping."""
        if await self.take("check", 1, _NO_LIMIT) is None:
            return
        await self._ask(self._storage.clear("check"))
        if not self.is_up:
            log.info("limit_store_up")
        self.is_up = True

    async def close(self) -> None:
        await self._ask(self._pool.disconnect())

    async def _ask(self, question: Awaitable[T]) -> T | None:
        from redis import RedisError

        try:
            async with asyncio.timeout(_STORE_SECONDS):
                return await question
        except (RedisError, OSError) as error:  # a timeout is an OSError too
            if self.is_up:
                log.error("limit_store_down", extra={"facts": {"cause": type(error).__name__}})
            self.is_up = False
            return None
