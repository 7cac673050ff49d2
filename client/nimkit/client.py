"""The sync client."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING, Any, Self, Unpack

from nimkit.base import READY_SECONDS, BaseClient
from nimkit.batch import Outcome
from nimkit.conversation.session import Session, SessionOptions
from nimkit.detect.health import until_ready
from nimkit.detect.verdict import Capabilities
from nimkit.drivers.sync import Driver, run_batch
from nimkit.messages import Prompt
from nimkit.options import Options
from nimkit.result import Result
from nimkit.stream import Stream
from nimkit.wire.endpoint import Endpoint
from nimkit.wire.http import Pool

if TYPE_CHECKING:
    from nimkit.base import Spec, T


class Client(BaseClient):
    """Values that satisfy a contract, from any OpenAI-compatible server."""

    def generate(self, schema: Spec[T], prompt: Prompt, **options: Unpack[Options]) -> Result[T]:
        """One value that satisfies `schema`, a type or a JSON Schema, or a NimkitError that says why not."""
        return Driver(self._pool, self._call(schema, prompt, self._settings.merged(options))).run()

    def stream(self, schema: Spec[T], prompt: Prompt, **options: Unpack[Options]) -> Stream[T]:
        """`generate`, with partial values on the way. Use it in a `with` block."""
        return Stream(Driver(self._pool, self._call(schema, prompt, self._settings.merged(options), stream=True)))

    def map(
        self, schema: Spec[T], prompts: Iterable[Prompt], concurrency: int = 32, **options: Unpack[Options]
    ) -> Generator[Outcome[T]]:
        """A Result or an error for each prompt, in order. What would fail them all is raised."""
        batch = self._batch(schema, concurrency, True, options)
        return (outcome for _, outcome in run_batch(self._pool, batch, prompts))

    def as_completed(
        self, schema: Spec[T], prompts: Iterable[Prompt], concurrency: int = 32, **options: Unpack[Options]
    ) -> Generator[tuple[int, Outcome[T]]]:
        """`map`, but each outcome comes as soon as it is there, with the index of its prompt."""
        return run_batch(self._pool, self._batch(schema, concurrency, False, options), prompts)

    def session(self, schema: Spec[T], **options: Unpack[SessionOptions]) -> Session[T]:
        """A conversation whose every turn ends in a value that satisfies `schema`."""
        return Session(self, schema, **options)

    def capabilities(self, full: bool = False) -> Capabilities:
        """What the server really enforces. Probing ends at the first mode that works, unless `full`."""
        return Driver(self._pool, self._capabilities(full)).run()

    def wait_until_ready(self, timeout: float = READY_SECONDS) -> None:
        """Wait for a server that is starting or still loading its model."""
        Driver(self._pool, until_ready(self._server.endpoint, timeout)).run()

    def close(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _connect(self, endpoint: Endpoint, http_client: Any) -> None:
        self._pool = Pool(endpoint, http_client)
