"""The asyncio client."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Iterable
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload

from nimkit.clients.base import READY_SECONDS, BaseClient, Schema
from nimkit.clients.session import AsyncSession
from nimkit.clients.stream import AsyncStream
from nimkit.engine import Call
from nimkit.engine.batch import Outcome
from nimkit.server.health import until_ready
from nimkit.transport.async_driver import AsyncDriver, run_batch
from nimkit.transport.endpoint import Endpoint
from nimkit.transport.http import AsyncPool
from nimkit.types.capabilities import Capabilities
from nimkit.types.messages import Prompt
from nimkit.types.options import ExtractOptions, Options, SessionOptions
from nimkit.types.result import Result

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")
Prompts = Iterable[Prompt] | AsyncIterable[Prompt]
Texts = Iterable[str] | AsyncIterable[str]


class AsyncClient(BaseClient):
    """`Client`, for asyncio. See there for what each method does."""

    @overload
    async def generate(self, schema: Schema, prompt: Prompt, **options: Unpack[Options]) -> Result[Any]: ...
    @overload
    async def generate(self, schema: TypeForm[T], prompt: Prompt, **options: Unpack[Options]) -> Result[T]: ...
    async def generate(self, schema: Any, prompt: Prompt, **options: Unpack[Options]) -> Result[Any]:
        return await self._start(self._call(schema, prompt, options)).run()

    @overload
    def stream(self, schema: Schema, prompt: Prompt, **options: Unpack[Options]) -> AsyncStream[Any]: ...
    @overload
    def stream(self, schema: TypeForm[T], prompt: Prompt, **options: Unpack[Options]) -> AsyncStream[T]: ...
    def stream(self, schema: Any, prompt: Prompt, **options: Unpack[Options]) -> AsyncStream[Any]:
        return AsyncStream(self._start(self._call(schema, prompt, options, stream=True)))

    @overload
    def map(
        self, schema: Schema, prompts: Prompts, concurrency: int = 32, **options: Unpack[Options]
    ) -> AsyncGenerator[Outcome[Any]]: ...
    @overload
    def map(
        self, schema: TypeForm[T], prompts: Prompts, concurrency: int = 32, **options: Unpack[Options]
    ) -> AsyncGenerator[Outcome[T]]: ...
    async def map(
        self, schema: Any, prompts: Prompts, concurrency: int = 32, **options: Unpack[Options]
    ) -> AsyncGenerator[Outcome[Any]]:
        batch = self._batch(self._generator(schema, options), prompts, concurrency, ordered=True)
        async with aclosing(run_batch(self._pool, batch, prompts)) as outcomes:
            async for _, outcome in outcomes:
                yield outcome

    @overload
    def as_completed(
        self, schema: Schema, prompts: Prompts, concurrency: int = 32, **options: Unpack[Options]
    ) -> AsyncGenerator[tuple[int, Outcome[Any]]]: ...
    @overload
    def as_completed(
        self, schema: TypeForm[T], prompts: Prompts, concurrency: int = 32, **options: Unpack[Options]
    ) -> AsyncGenerator[tuple[int, Outcome[T]]]: ...
    def as_completed(
        self, schema: Any, prompts: Prompts, concurrency: int = 32, **options: Unpack[Options]
    ) -> AsyncGenerator[tuple[int, Outcome[Any]]]:
        return run_batch(
            self._pool, self._batch(self._generator(schema, options), prompts, concurrency, ordered=False), prompts
        )

    @overload
    async def extract(self, schema: Schema, text: str, **options: Unpack[ExtractOptions]) -> Result[Any]: ...
    @overload
    async def extract(self, schema: TypeForm[T], text: str, **options: Unpack[ExtractOptions]) -> Result[T]: ...
    async def extract(self, schema: Any, text: str, **options: Unpack[ExtractOptions]) -> Result[Any]:
        return await AsyncDriver(self._pool, self._extractor(schema, options)(text, None)).run()

    @overload
    def extract_many(
        self, schema: Schema, texts: Texts, concurrency: int = 32, **options: Unpack[ExtractOptions]
    ) -> AsyncGenerator[Outcome[Any]]: ...
    @overload
    def extract_many(
        self, schema: TypeForm[T], texts: Texts, concurrency: int = 32, **options: Unpack[ExtractOptions]
    ) -> AsyncGenerator[Outcome[T]]: ...
    async def extract_many(
        self, schema: Any, texts: Texts, concurrency: int = 32, **options: Unpack[ExtractOptions]
    ) -> AsyncGenerator[Outcome[Any]]:
        batch = self._batch(self._extractor(schema, options), texts, concurrency, ordered=True)
        async with aclosing(run_batch(self._pool, batch, texts)) as outcomes:
            async for _, outcome in outcomes:
                yield outcome

    @overload
    def extract_as_completed(
        self, schema: Schema, texts: Texts, concurrency: int = 32, **options: Unpack[ExtractOptions]
    ) -> AsyncGenerator[tuple[int, Outcome[Any]]]: ...
    @overload
    def extract_as_completed(
        self, schema: TypeForm[T], texts: Texts, concurrency: int = 32, **options: Unpack[ExtractOptions]
    ) -> AsyncGenerator[tuple[int, Outcome[T]]]: ...
    def extract_as_completed(
        self, schema: Any, texts: Texts, concurrency: int = 32, **options: Unpack[ExtractOptions]
    ) -> AsyncGenerator[tuple[int, Outcome[Any]]]:
        batch = self._batch(self._extractor(schema, options), texts, concurrency, ordered=False)
        return run_batch(self._pool, batch, texts)

    @overload
    def session(self, schema: Schema, **options: Unpack[SessionOptions]) -> AsyncSession[Any]: ...
    @overload
    def session(self, schema: TypeForm[T], **options: Unpack[SessionOptions]) -> AsyncSession[T]: ...
    def session(self, schema: Any, **options: Unpack[SessionOptions]) -> AsyncSession[Any]:
        from nimkit.conversation.conversation import Conversation  # on first use, for a quick start

        return AsyncSession(self, Conversation(schema, self._settings, options), self._start)

    async def find_model(self) -> str:
        return await AsyncDriver(self._pool, self._find_model()).run()

    async def capabilities(self, full: bool = False) -> Capabilities:
        return await AsyncDriver(self._pool, self._capabilities(full=full)).run()

    async def wait_until_ready(self, timeout: float = READY_SECONDS) -> None:
        await AsyncDriver(self._pool, until_ready(self._server.endpoint, timeout)).run()

    async def aclose(self) -> None:
        await self._pool.close()

    close = aclose

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def _start(self, call: Call[Any], session: str | None = None) -> AsyncDriver[Result[Any]]:
        return AsyncDriver(self._pool, self._run(call, session))

    def _connect(self, endpoint: Endpoint, http_client: Any) -> None:
        self._pool = AsyncPool(endpoint, http_client)
