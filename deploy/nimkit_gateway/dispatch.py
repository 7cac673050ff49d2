"""What a handler works with: one admitted request, and its way to a server."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from aiohttp import web

from nimkit import Usage
from nimkit.engine import Call, Report, Solver, run_call
from nimkit.engine.loop import ask_until_valid
from nimkit.server.caller import Caller
from nimkit.transport.async_driver import AsyncDriver, within
from nimkit.transport.channels import AsyncChannel
from nimkit.transport.http import AsyncPool
from nimkit.types.steps import Deadline, Fetch
from nimkit_gateway.answers import summary
from nimkit_gateway.errors import upstream_denied
from nimkit_gateway.isolation import Offload
from nimkit_gateway.plain import PlainRequest
from nimkit_gateway.relay import Reply, forward
from nimkit_gateway.routing import Route
from nimkit_gateway.state import RequestState
from nimkit_gateway.upstream import Upstream

T = TypeVar("T")


@dataclass(slots=True)
class Target:
    """One server, for one request."""

    caller: Caller
    """What this key's own requests have taught of it."""
    pool: AsyncPool
    model: str | None
    """The name under which it serves the model."""
    is_last: bool
    """Whether no other server is left to try."""


@dataclass(slots=True)
class Dispatch:
    state: RequestState
    body: bytes
    path_id: str
    deadline: Deadline
    offload: Offload
    upstream: Upstream

    async def route(self, model: str | None) -> Route:
        """Raises unless the key may use this model now. Call it once, before anything is written."""
        return Route(model)

    async def on_a_server(self, route: Route, work: Callable[[Target], Awaitable[T]]) -> T:
        """If `work` raises ServerUnreachable or ServerBusy, it is called again with the next server."""
        async with self.upstream.pool(is_probe=self.state.is_probe) as pool:
            return await work(Target(self.upstream.caller(self.state.caller), pool, route.name, is_last=True))

    async def run(self, route: Route, call: Call[T], solve: Solver[T] = ask_until_valid) -> Report[T]:
        """One call of the engine, with its attempts noted and counted. Its error is raised."""

        async def work(target: Target) -> Report[T]:
            placed = replace(call, settings=replace(call.settings, model=target.model))
            report = await AsyncDriver(target.pool, run_call(placed, target.caller, self._note, solve)).run()
            if report.error is not None:
                raise report.error
            return report

        return await self.on_a_server(route, work)

    @asynccontextmanager
    async def open(self, route: Route, path: str, body: bytes | None, request: PlainRequest) -> AsyncIterator[Reply]:
        """Send a body as it is, but for the model's name. What is read of the reply is counted."""
        seconds = self.deadline.seconds
        async with self.upstream.pool(is_probe=self.state.is_probe) as pool:
            channel = AsyncChannel(pool)
            deadline = Deadline(seconds)
            try:
                head = await within(deadline, channel.open(Fetch(path, deadline, body)))
                if head.status in (401, 403):
                    raise upstream_denied()
                yield Reply(head, channel, seconds)
            finally:
                await channel.hang_up()

    async def relay(self, route: Route, request: PlainRequest) -> web.StreamResponse:
        """The caller's body goes to the same path, with none of its headers, and the reply comes back."""
        async with self.open(route, self.state.request.path, self.body or None, request) as reply:
            return await forward(self.state, reply)

    def count(self, usage: Usage) -> None:
        """Tokens that a server spent outside `run` and `open`, which count their own."""
        self.state.usage += usage

    def _note(self, report: Report[Any]) -> None:
        self.state.summary = summary(report.attempts)
        self.state.downgrades = report.downgrades
        for attempt in report.attempts:
            self.count(attempt.usage)
