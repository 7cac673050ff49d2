"""One request from arrival to its last byte: what is written back, and what is noted of it."""

from __future__ import annotations

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from time import perf_counter
from typing import Any

import orjson
from aiohttp import web

from nimkit import Downgrade, Usage
from nimkit.transport.http import PROBE_HEADER
from nimkit_gateway.errors import GatewayError, gateway_error
from nimkit_gateway.meter import NO_TOKENS
from nimkit_gateway.routing import Backend

_VERSION = version("nimkit")


@dataclass(slots=True)
class RequestState:
    request: web.BaseRequest
    write_seconds: float
    """How long one write may wait for a caller that does not read."""
    closing: bool
    """Whether to tell the caller that this connection ends here."""
    started: float = field(default_factory=perf_counter)
    route: str | None = None
    caller: str | None = None
    team: str | None = None
    model: str | None = None
    backend: Backend | None = None
    """The server that was asked last."""
    passed_over: list[Backend] = field(default_factory=list)
    status: int | None = None
    outcome: str = "passed"
    summary: dict[str, Any] = field(default_factory=dict)
    downgrades: Sequence[Downgrade] = ()
    usage: Usage = NO_TOKENS
    """As the servers counted."""
    estimate: Usage = NO_TOKENS
    """Of the tokens that they did not count."""
    streamed_characters: int = 0
    """Of the model's text and thought, where the gateway writes the stream itself."""
    headers: dict[str, str] = field(default_factory=dict)
    """Of the gateway's own, for whichever reply is sent."""
    bug: Exception | None = None

    @property
    def is_probe(self) -> bool:
        return PROBE_HEADER in self.request.headers

    def fail(self, error: Exception) -> GatewayError:
        failure = gateway_error(error)
        self.outcome = failure.kind
        if failure.kind == "internal_error":
            self.bug = error
        return failure

    def json(self, data: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
        response = web.Response(body=orjson.dumps(data), status=status, headers=headers)
        response.headers["Content-Type"] = "application/json"
        for name, value in self.summary.items():
            response.headers[f"X-Nimkit-{name.title()}"] = str(value)
        self._add_own_headers(response)
        return response

    async def send_json(self, data: Any) -> web.Response:
        return await self._send(self.json(data))

    async def send(self, body: bytes, status: int, headers: Mapping[str, str]) -> web.Response:
        response = web.Response(body=body, status=status, headers=headers)
        self._add_own_headers(response)
        return await self._send(response)

    async def _send(self, response: web.Response) -> web.Response:
        """Written here, since aiohttp would wait for the caller without end, and after the call has been counted."""
        await self._begin(response)
        await self.finish(response)
        return response

    async def begin_stream(self, status: int, headers: Mapping[str, str]) -> web.StreamResponse:
        # nginx, as an Ingress, would otherwise hold back what it is sent.
        response = web.StreamResponse(status=status, headers={**headers, "X-Accel-Buffering": "no"})
        self._add_own_headers(response)
        await self._begin(response)
        return response

    async def write(self, response: web.StreamResponse, data: bytes) -> None:
        await self._unless_stalled(response.write(data))

    async def finish(self, response: web.StreamResponse, data: bytes = b"") -> None:
        await self._unless_stalled(response.write_eof(data))

    def drop(self) -> None:
        """End the connection at once, with no final chunk, so that a cut reply cannot pass for a whole one."""
        if self.request.transport:
            self.request.transport.abort()

    async def _begin(self, response: web.StreamResponse) -> None:
        if self.request.transport:
            # By default the last 64 KiB count as written, and would then wait for the caller unwatched.
            self.request.transport.set_write_buffer_limits(high=0)
        await response.prepare(self.request)

    async def _unless_stalled(self, writing: Awaitable[None]) -> None:
        loop = self.request.task.get_loop()  # before Python 3.12, `get_running_loop` makes a system call
        timer = loop.call_later(self.write_seconds, self._drop_stalled_caller)
        try:
            await writing
        finally:
            timer.cancel()

    def _drop_stalled_caller(self) -> None:
        """aiohttp then cancels the request's task, as it does when a caller leaves."""
        self.outcome = "disconnected"
        self.drop()

    def _add_own_headers(self, response: web.StreamResponse) -> None:
        self.status = response.status
        response.headers["X-Nimkit-Gateway"] = _VERSION
        if self.headers:
            response.headers.update(self.headers)
        if self.closing:
            response.force_close()
