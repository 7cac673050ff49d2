"""What the sync and the async client share: everything but the driver."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias, Unpack

from nimkit.engine import Call, Settings, Solver, run_call
from nimkit.engine.batch import Batch, check_prompts
from nimkit.engine.loop import ask_until_valid
from nimkit.observe import Observer, Stats
from nimkit.protocol.thinking import Thinking
from nimkit.schema import contract_for
from nimkit.server.caller import Caller
from nimkit.server.context import RequestContext
from nimkit.server.server import VERDICT_SECONDS, Server
from nimkit.server.throttle import Throttle
from nimkit.transport.endpoint import Endpoint
from nimkit.types.capabilities import Capabilities
from nimkit.types.messages import Prompt, as_messages
from nimkit.types.options import ClientOptions, ExtractOptions, Options
from nimkit.types.result import Result
from nimkit.types.steps import Deadline, Flow

Schema: TypeAlias = Mapping[str, Any]
Job: TypeAlias = Callable[[Prompt, Throttle | None], Flow[Result[Any]]]

READY_SECONDS = 3600.0


class BaseClient:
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
        **defaults: Unpack[ClientOptions],
    ) -> None:
        """A client of one server. It is safe to share, and cheapest when reused.

        `base_url`, `model` and `api_key` default to NIM_BASE_URL, NIM_MODEL and NIM_API_KEY; with no model,
        the server's only base model is used. `http_client` is your own httpx client, which stays yours to close.
        What detection finds is kept for `verdict_seconds`. Any option of a call sets its default.
        `trace` is a file that gets a record of each call; `trace_content` adds prompts, replies and values.
        """
        endpoint = Endpoint(
            base_url or os.environ.get("NIM_BASE_URL"), api_key or os.environ.get("NIM_API_KEY"), headers
        )
        self.base_url = endpoint.url
        self._server = Server(endpoint, verdict_seconds)
        self._caller = Caller(self._server)
        self._settings = Settings(model or os.environ.get("NIM_MODEL") or None).merged(defaults)
        self._observer = Observer(trace, trace_content)
        self._connect(endpoint, http_client)

    @property
    def stats(self) -> Stats:
        """How this client's calls have ended so far. It is a copy, so two can be compared."""
        return self._observer.stats

    @property
    def model(self) -> str | None:
        """The model of calls that name none. Unless the client was given one, None until the server is asked."""
        if self._settings.model:
            return self._settings.model
        listed = self._server.default_model
        return listed.name if listed else None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_url!r}, model={self.model!r})"

    def _connect(self, endpoint: Endpoint, http_client: Any) -> None:
        raise NotImplementedError

    def _call(self, schema: Any, prompt: Prompt, options: Options, *, stream: bool = False) -> Call[Any]:
        return Call(contract_for(schema), as_messages(prompt), self._settings.merged(options), schema, stream=stream)

    def _run(
        self, call: Call[Any], session: str | None = None, solve: Solver[Any] = ask_until_valid
    ) -> Flow[Result[Any]]:
        on_end = self._observer.watch(call, self.base_url, session)
        report = yield from run_call(call, self._caller, on_end, solve)
        return report.unwrap()

    def _generator(self, schema: Any, options: Options) -> Job:
        """What is wrong for all prompts is one error now, not one for each."""
        settings, contract = self._settings.merged(options), contract_for(schema)

        def generate(prompt: Prompt, throttle: Throttle | None) -> Flow[Result[Any]]:
            return self._run(Call(contract, as_messages(prompt), settings, schema, throttle=throttle))

        return generate

    def _extractor(self, schema: Any, options: ExtractOptions) -> Job:
        from nimkit.extraction.extractor import extract  # on first use, for a quick start
        from nimkit.extraction.options import as_source, split_options

        own, common = split_options(options)
        settings, contract = self._settings.merged(common), contract_for(schema)
        solve = partial(extract, settings=own)

        def run(text: Prompt, throttle: Throttle | None) -> Flow[Result[Any]]:
            call = Call(contract, as_source(text), settings, schema, is_extraction=True, throttle=throttle)
            return self._run(call, solve=solve)

        return run

    def _batch(self, job: Job, prompts: object, concurrency: int, *, ordered: bool) -> Batch[Any]:
        check_prompts(prompts)
        return Batch(self._server, job, concurrency, ordered=ordered)

    def _find_model(self) -> Flow[str]:
        model = yield from self._server.find_model(self._context(), self._settings.model)
        return model.name

    def _capabilities(self, *, full: bool) -> Flow[Capabilities]:
        settings = self._settings
        system = [{"role": "system", "content": settings.system}]
        thinking = Thinking.of(system, settings.fields)
        return self._server.capabilities(self._context(), settings.model, thinking, full=full)

    def _context(self) -> RequestContext:
        return RequestContext(self._server.endpoint, Deadline(self._settings.deadline), self._settings.retries)
