"""What the sync and the async client share: everything but the driver."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, TypeAlias, Unpack

from nimkit.engine.batch import Batch
from nimkit.engine.call import Call
from nimkit.engine.settings import Options, Settings
from nimkit.observe import Observer, Stats
from nimkit.schema import contract_for
from nimkit.server.probe import Thinking
from nimkit.server.retries import Line
from nimkit.server.server import VERDICT_SECONDS, Server
from nimkit.server.throttle import Throttle
from nimkit.server.verdict import Capabilities
from nimkit.transport.endpoint import Endpoint
from nimkit.types.messages import Prompt, as_messages
from nimkit.types.result import Result
from nimkit.types.steps import Deadline, Flow

Schema: TypeAlias = Mapping[str, Any]

READY_SECONDS = 3600.0


class BaseClient:
    _pool: Any

    def __init__(
        self,
        base_url: str | None = None,
        model: str | None = None,
        api_key: str | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        http_client: Any = None,
        verdict_seconds: float = VERDICT_SECONDS,
        trace: str | os.PathLike[str] | None = None,
        trace_content: bool = False,
        **defaults: Unpack[Options],
    ) -> None:
        """A client of one server. It is safe to share, and cheapest when reused.

        `base_url`, `model` and `api_key` default to NIM_BASE_URL, NIM_MODEL and NIM_API_KEY; with no model,
        the server's only one is used. `http_client` is your own httpx client, which stays yours to close.
        What detection finds is kept for `verdict_seconds`. Any option of a call sets its default.
        `trace` is a file that gets a record of each call; `trace_content` adds prompts, replies and values.
        """
        endpoint = Endpoint(
            base_url or os.environ.get("NIM_BASE_URL"), api_key or os.environ.get("NIM_API_KEY"), headers
        )
        self.base_url = endpoint.url
        self._server = Server(endpoint, model or os.environ.get("NIM_MODEL") or None, verdict_seconds)
        self._settings = Settings().merged(defaults)
        self._observer = Observer(trace, trace_content)
        self._connect(endpoint, http_client)

    @property
    def stats(self) -> Stats:
        """How this client's calls have ended so far. It is a copy, so two can be compared."""
        return self._observer.stats

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_url!r}, model={self._server.model!r})"

    def _connect(self, endpoint: Endpoint, http_client: Any) -> None:
        raise NotImplementedError

    def _call(
        self,
        schema: Any,
        prompt: Prompt,
        settings: Settings,
        stream: bool = False,
        throttle: Throttle | None = None,
    ) -> Flow[Result[Any]]:
        messages = as_messages(prompt)
        call: Call[Any] = Call(self._server, schema, settings, stream, throttle)
        return self._observer.watch(call, messages, call.generate(messages))

    def _batch(self, schema: Any, concurrency: int, ordered: bool, options: Options) -> Batch[Any]:
        settings = self._settings.merged(options)
        contract_for(schema)  # a bad contract is one error now, not one for each prompt

        def call(prompt: Prompt, throttle: Throttle) -> Flow[Result[Any]]:
            return self._call(schema, prompt, settings, throttle=throttle)

        return Batch(self._server, call, concurrency, ordered)

    def _capabilities(self, full: bool) -> Flow[Capabilities]:
        settings = self._settings
        line = Line(self._server.endpoint, Deadline(settings.deadline), settings.retries)
        return self._server.capabilities(line, Thinking.of([], settings.fields), full)
