"""The routes, and the order of the checks on a request."""

from __future__ import annotations

import asyncio
import re
from time import monotonic
from typing import Any

from aiohttp import web

from nimkit.protocol import routes
from nimkit.transport.async_driver import within
from nimkit.types.steps import Deadline
from nimkit_gateway.admission import Admission, Slot
from nimkit_gateway.errors import GatewayError
from nimkit_gateway.guarantee import guarantee
from nimkit_gateway.isolation import read_safely
from nimkit_gateway.keys import Keys
from nimkit_gateway.limits import Limits
from nimkit_gateway.relay import relay
from nimkit_gateway.state import RequestState
from nimkit_gateway.telemetry import Telemetry
from nimkit_gateway.upstream import Upstream
from nimkit_gateway.workers import Workers

_METHOD_OF_ROUTE = {
    routes.CHAT: "POST",
    routes.COMPLETIONS: "POST",
    routes.RESPONSES: "POST",
    routes.EMBEDDINGS: "POST",
    routes.RANKING: "POST",
    routes.MODELS: "GET",
    routes.VERSION: "GET",
    routes.METADATA: "GET",
    routes.STATUS: "GET",
}
_STATUS_PATH = re.compile(routes.STATUS.format(id="[A-Za-z0-9-]{1,64}"))
_QUIET_SECONDS = 1.0


class Gateway:
    """With `keys` of None anyone may call, and each address counts as one caller."""

    def __init__(self, url: str, api_key: str | None, keys: Keys | None, limits: Limits) -> None:
        self._upstream = Upstream(url, api_key)
        self._keys = keys
        self._limits = limits
        self._admission = Admission(limits)
        self._is_draining = False
        self._last_served = 0.0
        self.workers = Workers(limits.worker_bytes)
        self.telemetry = Telemetry(lambda: self._admission.total.calls)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        state = RequestState(request, write_seconds=self._limits.deadline, closing=self._is_draining)
        if request.path in (routes.LIVE, routes.READY) and request.method in ("GET", "HEAD"):
            return await self._health(state)
        try:
            return await self._admit(state)
        except (asyncio.CancelledError, ConnectionError):
            if state.outcome == "passed":
                state.outcome = "disconnected"
            raise asyncio.CancelledError from None
        except Exception as error:
            failure = state.fail(error)
            return state.json(failure.body(), failure.status, failure.headers())
        finally:
            self.telemetry.record(state)

    async def drain(self) -> None:
        """Let calls finish. A busy connection gets one more answer, which tells its client to connect anew."""
        self._is_draining = True
        deadline = Deadline(self._limits.deadline)
        while deadline.left() > 0:
            if not self._admission.total.calls and monotonic() - self._last_served > _QUIET_SECONDS:
                return
            await asyncio.sleep(0.05)

    async def close(self) -> None:
        await self._upstream.close()
        await self.workers.close()

    async def _health(self, state: RequestState) -> web.Response:
        if state.request.path == routes.READY:
            if self._is_draining:
                return _not_ready(state, "The gateway is stopping.")
            if not await self._upstream.is_ready():
                return _not_ready(state, "The model server is not ready.")
        return state.json({"object": "health.response", "message": "ok"})

    async def _admit(self, state: RequestState) -> web.StreamResponse:
        caller = state.caller = self._identify(state.request)
        route = state.route = _route(state.request)
        try:
            with self._admission.slot(caller) as slot:
                return await self._serve(state, route, slot)
        finally:
            self._last_served = monotonic()

    def _identify(self, request: web.BaseRequest) -> str:
        if self._keys is None:
            return request.remote or ""
        return self._keys.caller(request.headers.get("Authorization", ""))

    async def _serve(self, state: RequestState, route: str, slot: Slot) -> web.StreamResponse:
        seconds = self._limits.deadline
        if state.request.method == "GET":
            return await relay(state, self._upstream, None, longest_silence=seconds)
        body = await self._admission.read_body(state.request, slot)
        deadline = Deadline(seconds)  # from here, since the wait for a worker counts too

        async def offload(*job: Any) -> Any:
            return await within(deadline, self.workers.run(slot.caller.worker_lock, *job))

        constrained = await read_safely(route, body, offload)
        if constrained is None:
            return await relay(state, self._upstream, body, longest_silence=seconds)
        return await guarantee(state, constrained, self._upstream, offload, deadline)


def _not_ready(state: RequestState, why: str) -> web.Response:
    return state.json(GatewayError(503, "not_ready", why).body(), 503)


def _route(request: web.BaseRequest) -> str:
    route = routes.STATUS if _STATUS_PATH.fullmatch(request.path) else request.path
    if route not in _METHOD_OF_ROUTE:
        listed = ", ".join(_METHOD_OF_ROUTE)
        raise GatewayError(404, "unknown_route", f"The gateway forwards only these routes: {listed}.")
    if request.method != _METHOD_OF_ROUTE[route]:
        raise GatewayError(405, "unknown_route", f"{route} takes {_METHOD_OF_ROUTE[route]}.")
    return route
