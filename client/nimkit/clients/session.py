"""A conversation as the caller holds it, sync or async."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar, Unpack

from nimkit.clients.stream import AsyncStream, Stream
from nimkit.engine import Call
from nimkit.transport.driver import Driver
from nimkit.types.messages import Message, Prompt
from nimkit.types.options import Options
from nimkit.types.result import Result

if TYPE_CHECKING:
    from nimkit.clients.base import BaseClient
    from nimkit.conversation.conversation import Conversation
    from nimkit.transport.async_driver import AsyncDriver  # noqa: F401  # a base class below names it

T = TypeVar("T")
D = TypeVar("D")

Start: TypeAlias = Callable[[Call[Any], str], D]
"""Gives the driver of a call, for a conversation's id."""


class _Session(Generic[T, D]):
    def __init__(self, client: BaseClient, conversation: Conversation[T], start: Start[D]) -> None:
        self.client = client
        self.id = conversation.id
        self.contract = conversation.contract
        self._conversation = conversation
        self._start = start

    @property
    def history(self) -> list[Message]:
        """Every message of every finished turn, also those that the model is no longer shown."""
        return self._conversation.messages()

    def close(self) -> None:
        """Release the store now, and not when the session is collected."""
        self._conversation.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _turn(self, prompt: Prompt, options: Options, *, stream: bool) -> D:
        return self._start(self._conversation.turn(prompt, options, stream=stream), self.id)


class Session(_Session[T, Driver[Result[T]]]):
    def chat(self, prompt: Prompt, **options: Unpack[Options]) -> Result[T]:
        """One turn: tools as the model asks for them, then an answer that satisfies the contract."""
        return self._turn(prompt, options, stream=False).run()

    def stream(self, prompt: Prompt, **options: Unpack[Options]) -> Stream[T]:
        """`chat`, with partial values of the answer. The turn is kept only if it is read to its end."""
        return Stream(self._turn(prompt, options, stream=True))


class AsyncSession(_Session[T, "AsyncDriver[Result[T]]"]):
    async def chat(self, prompt: Prompt, **options: Unpack[Options]) -> Result[T]:
        return await self._turn(prompt, options, stream=False).run()

    def stream(self, prompt: Prompt, **options: Unpack[Options]) -> AsyncStream[T]:
        return AsyncStream(self._turn(prompt, options, stream=True))

    async def read_history(self) -> list[Message]:
        """`history`, without holding up the event loop while the store is read."""
        import asyncio  # sync programs start without it

        return await asyncio.to_thread(self._conversation.messages)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        import asyncio  # sync programs start without it

        await asyncio.to_thread(self.close)
