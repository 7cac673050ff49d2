"""A conversation as the caller holds it, sync or async."""

from __future__ import annotations

import os
import secrets
from collections.abc import Callable, Sequence
from typing import Any, Generic, Self, TypeVar, Unpack

from nimkit.clients.base import BaseClient
from nimkit.clients.stream import AsyncStream, Stream
from nimkit.conversation.memory import Memory
from nimkit.conversation.store import Store
from nimkit.conversation.tools import Toolbox
from nimkit.conversation.turn import Conversation
from nimkit.engine.call import Call
from nimkit.engine.settings import Options, whole_number
from nimkit.errors import UsageError
from nimkit.protocol.request import Message
from nimkit.schema import contract_for
from nimkit.transport.async_driver import AsyncDriver
from nimkit.transport.driver import Driver
from nimkit.types.messages import Prompt, as_messages
from nimkit.types.result import Result
from nimkit.types.steps import Flow

T = TypeVar("T")


class SessionOptions(Options, total=False):
    system: str | None
    tools: Sequence[Callable[..., Any]]
    store: str | os.PathLike[str] | None
    id: str | None
    max_steps: int
    max_turns: int


class _Session(Generic[T]):
    def __init__(
        self,
        client: BaseClient,
        schema: Any,
        *,
        system: str | None = None,
        tools: Sequence[Callable[..., Any]] = (),
        store: str | os.PathLike[str] | None = None,
        id: str | None = None,
        max_steps: int = 8,
        max_turns: int = 50,
        **options: Unpack[Options],
    ) -> None:
        contract_for(schema)
        if "" in (store, id):  # an unset variable, most likely; the turns would be lost, or mixed with others'
            raise UsageError("store and id cannot be empty. Give a value, or leave the option out.")
        self.id = secrets.token_hex(16) if id is None else str(id)
        self._client = client
        self._schema = schema
        self._settings = client._settings.merged(options)
        turns = Store(store, self.id)
        self._conversation = Conversation(
            as_messages([{"role": "system", "content": system}]) if system else [],
            Toolbox(tools),
            turns,
            Memory(turns, whole_number("max_turns", max_turns, least=0)),
            whole_number("max_steps", max_steps, least=1),
        )

    @property
    def history(self) -> list[Message]:
        """Every message of every finished turn, also those that the model is no longer shown."""
        return [message for turn in self._conversation.store.all() for message in turn.messages]

    def close(self) -> None:
        """Release the store now, and not when the session is collected."""
        self._conversation.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _turn(self, prompt: Prompt, options: Options, stream: bool = False) -> Flow[Result[T]]:
        asked = as_messages(prompt)
        call: Call[T] = Call(self._client._server, self._schema, self._settings.merged(options), stream)
        turn = self._conversation.turn(call, asked)
        return self._client._observer.watch(call, [*self._conversation.system, *asked], turn, session=self.id)


class Session(_Session[T]):
    def chat(self, prompt: Prompt, **options: Unpack[Options]) -> Result[T]:
        """One turn: tools as the model asks for them, then an answer that satisfies the contract."""
        return Driver(self._client._pool, self._turn(prompt, options)).run()

    def stream(self, prompt: Prompt, **options: Unpack[Options]) -> Stream[T]:
        """`chat`, with partial values of the answer. The turn is kept only if it is read to its end."""
        return Stream(Driver(self._client._pool, self._turn(prompt, options, stream=True)))


class AsyncSession(_Session[T]):
    async def chat(self, prompt: Prompt, **options: Unpack[Options]) -> Result[T]:
        return await AsyncDriver(self._client._pool, self._turn(prompt, options)).run()

    def stream(self, prompt: Prompt, **options: Unpack[Options]) -> AsyncStream[T]:
        return AsyncStream(AsyncDriver(self._client._pool, self._turn(prompt, options, stream=True)))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()
