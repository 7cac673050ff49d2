"""The sync client."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload

from nimkit.clients.base import READY_SECONDS, BaseClient, Schema
from nimkit.clients.session import Session
from nimkit.clients.stream import Stream
from nimkit.engine import Call
from nimkit.engine.batch import Outcome
from nimkit.server.health import until_ready
from nimkit.transport.driver import Driver, run_batch
from nimkit.transport.endpoint import Endpoint
from nimkit.transport.http import Pool
from nimkit.types.capabilities import Capabilities
from nimkit.types.messages import Prompt
from nimkit.types.options import ExtractOptions, Options, SessionOptions
from nimkit.types.result import Result

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")


class Client(BaseClient):
    """Values that satisfy a contract, from any OpenAI-compatible server."""

    @overload
    def generate(self, schema: Schema, prompt: Prompt, **options: Unpack[Options]) -> Result[Any]: ...
    @overload
    def generate(self, schema: TypeForm[T], prompt: Prompt, **options: Unpack[Options]) -> Result[T]: ...
    def generate(self, schema: Any, prompt: Prompt, **options: Unpack[Options]) -> Result[Any]:
        """One value that satisfies `schema`, a type or a JSON Schema, or a NimkitError that says why not."""
        return self._start(self._call(schema, prompt, options)).run()

    @overload
    def stream(self, schema: Schema, prompt: Prompt, **options: Unpack[Options]) -> Stream[Any]: ...
    @overload
    def stream(self, schema: TypeForm[T], prompt: Prompt, **options: Unpack[Options]) -> Stream[T]: ...
    def stream(self, schema: Any, prompt: Prompt, **options: Unpack[Options]) -> Stream[Any]:
        """`generate`, with partial values on the way. Use it in a `with` block."""
        return Stream(self._start(self._call(schema, prompt, options, stream=True)))

    @overload
    def map(
        self, schema: Schema, prompts: Iterable[Prompt], concurrency: int = 32, **options: Unpack[Options]
    ) -> Generator[Outcome[Any]]: ...
    @overload
    def map(
        self, schema: TypeForm[T], prompts: Iterable[Prompt], concurrency: int = 32, **options: Unpack[Options]
    ) -> Generator[Outcome[T]]: ...
    def map(
        self, schema: Any, prompts: Iterable[Prompt], concurrency: int = 32, **options: Unpack[Options]
    ) -> Generator[Outcome[Any]]:
        """A Result or an error for each prompt, in order. What would fail them all is raised."""
        batch = self._batch(self._generator(schema, options), prompts, concurrency, ordered=True)
        return (outcome for _, outcome in run_batch(self._pool, batch, prompts))

    @overload
    def as_completed(
        self, schema: Schema, prompts: Iterable[Prompt], concurrency: int = 32, **options: Unpack[Options]
    ) -> Generator[tuple[int, Outcome[Any]]]: ...
    @overload
    def as_completed(
        self, schema: TypeForm[T], prompts: Iterable[Prompt], concurrency: int = 32, **options: Unpack[Options]
    ) -> Generator[tuple[int, Outcome[T]]]: ...
    def as_completed(
        self, schema: Any, prompts: Iterable[Prompt], concurrency: int = 32, **options: Unpack[Options]
    ) -> Generator[tuple[int, Outcome[Any]]]:
        """`map`, but each outcome comes as soon as it is there, with the index of its prompt."""
        return run_batch(
            self._pool, self._batch(self._generator(schema, options), prompts, concurrency, ordered=False), prompts
        )

    @overload
    def extract(self, schema: Schema, text: str, **options: Unpack[ExtractOptions]) -> Result[Any]: ...
    @overload
    def extract(self, schema: TypeForm[T], text: str, **options: Unpack[ExtractOptions]) -> Result[T]: ...
    def extract(self, schema: Any, text: str, **options: Unpack[ExtractOptions]) -> Result[Any]:
        """A value made only of what the text states. `result.evidence` says where it states each part."""
        return Driver(self._pool, self._extractor(schema, options)(text, None)).run()

    @overload
    def extract_many(
        self, schema: Schema, texts: Iterable[str], concurrency: int = 32, **options: Unpack[ExtractOptions]
    ) -> Generator[Outcome[Any]]: ...
    @overload
    def extract_many(
        self, schema: TypeForm[T], texts: Iterable[str], concurrency: int = 32, **options: Unpack[ExtractOptions]
    ) -> Generator[Outcome[T]]: ...
    def extract_many(
        self, schema: Any, texts: Iterable[str], concurrency: int = 32, **options: Unpack[ExtractOptions]
    ) -> Generator[Outcome[Any]]:
        """`map`, for `extract`."""
        batch = self._batch(self._extractor(schema, options), texts, concurrency, ordered=True)
        return (outcome for _, outcome in run_batch(self._pool, batch, texts))

    @overload
    def extract_as_completed(
        self, schema: Schema, texts: Iterable[str], concurrency: int = 32, **options: Unpack[ExtractOptions]
    ) -> Generator[tuple[int, Outcome[Any]]]: ...
    @overload
    def extract_as_completed(
        self, schema: TypeForm[T], texts: Iterable[str], concurrency: int = 32, **options: Unpack[ExtractOptions]
    ) -> Generator[tuple[int, Outcome[T]]]: ...
    def extract_as_completed(
        self, schema: Any, texts: Iterable[str], concurrency: int = 32, **options: Unpack[ExtractOptions]
    ) -> Generator[tuple[int, Outcome[Any]]]:
        """`as_completed`, for `extract`."""
        batch = self._batch(self._extractor(schema, options), texts, concurrency, ordered=False)
        return run_batch(self._pool, batch, texts)

    @overload
    def session(self, schema: Schema, **options: Unpack[SessionOptions]) -> Session[Any]: ...
    @overload
    def session(self, schema: TypeForm[T], **options: Unpack[SessionOptions]) -> Session[T]: ...
    def session(self, schema: Any, **options: Unpack[SessionOptions]) -> Session[Any]:
        """A conversation whose every turn ends in a value that satisfies `schema`."""
        from nimkit.conversation.conversation import Conversation  # on first use, for a quick start

        conversation: Conversation[Any] = Conversation(schema, self._settings, options)
        conversation.store.open()
        return Session(self, conversation, self._start)

    def find_model(self) -> str:
        """The model of calls that name none. Unless the client was given one, the server is asked."""
        return Driver(self._pool, self._find_model()).run()

    def capabilities(self, full: bool = False) -> Capabilities:
        """What the server really enforces. Probing ends at the first mode that works, unless `full`."""
        return Driver(self._pool, self._capabilities(full=full)).run()

    def wait_until_ready(self, timeout: float = READY_SECONDS) -> None:
        """Wait for a server that is starting or still loading its model."""
        Driver(self._pool, until_ready(self._server.endpoint, timeout)).run()

    def close(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _start(self, call: Call[Any], session: str | None = None) -> Driver[Result[Any]]:
        return Driver(self._pool, self._run(call, session))

    def _connect(self, endpoint: Endpoint, http_client: Any) -> None:
        self._pool = Pool(endpoint, http_client)
