"""The asyncio client."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Iterable
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, Self, Unpack

from nimkit.base import READY_SECONDS, BaseClient
from nimkit.batch import Outcome
from nimkit.conversation.session import AsyncSession, SessionOptions
from nimkit.detect.health import until_ready
from nimkit.detect.verdict import Capabilities
from nimkit.drivers.aio import AsyncDriver, run_batch
from nimkit.messages import Prompt
from nimkit.options import Options
from nimkit.result import Result
from nimkit.stream import AsyncStream
from nimkit.wire.endpoint import Endpoint
from nimkit.wire.http import AsyncPool

if TYPE_CHECKING:
    from nimkit.base import Spec, T

Prompts = Iterable[Prompt] | AsyncIterable[Prompt]


class AsyncClient(BaseClient):
    """`Client`, for asyncio. See there for what each method does."""

    async def generate(self, schema: Spec[T], prompt: Prompt, **options: Unpack[Options]) -> Result[T]:
        return await AsyncDriver(self._pool, self._call(schema, prompt, self._settings.merged(options))).run()

    def stream(self, schema: Spec[T], prompt: Prompt, **options: Unpack[Options]) -> AsyncStream[T]:
        flow = self._call(schema, prompt, self._settings.merged(options), stream=True)
        return AsyncStream(AsyncDriver(self._pool, flow))

    async def map(
        self, schema: Spec[T], prompts: Prompts, concurrency: int = 32, **options: Unpack[Options]
    ) -> AsyncGenerator[Outcome[T]]:
        batch = self._batch(schema, concurrency, True, options)
        async with aclosing(run_batch(self._pool, batch, prompts)) as outcomes:
            async for _, outcome in outcomes:
                yield outcome

    def as_completed(
        self, schema: Spec[T], prompts: Prompts, concurrency: int = 32, **options: Unpack[Options]
    ) -> AsyncGenerator[tuple[int, Outcome[T]]]:
        return run_batch(self._pool, self._batch(schema, concurrency, False, options), prompts)

    def session(self, schema: Spec[T], **options: Unpack[SessionOptions]) -> AsyncSession[T]:
        return AsyncSession(self, schema, **options)

    async def capabilities(self, full: bool = False) -> Capabilities:
        return await AsyncDriver(self._pool, self._capabilities(full)).run()

    async def wait_until_ready(self, timeout: float = READY_SECONDS) -> None:
        await AsyncDriver(self._pool, until_ready(self._server.endpoint, timeout)).run()

    async def aclose(self) -> None:
        await self._pool.close()

    close = aclose

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def _connect(self, endpoint: Endpoint, http_client: Any) -> None:
        self._pool = AsyncPool(endpoint, http_client)
