"""The routes, and the order of the checks on a request."""

from __future__ import annotations

import asyncio
import re
from functools import partial
from time import monotonic

from aiohttp import web

from nimkit_gateway.admission import Admission
from nimkit_gateway.errors import GatewayError
from nimkit_gateway.guarantee import guarantee
from nimkit_gateway.isolation import order_in
from nimkit_gateway.keys import Keys
from nimkit_gateway.limits import Limits
from nimkit_gateway.relay import relay
from nimkit_gateway.requests import CHAT
from nimkit_gateway.state import RequestState
from nimkit_gateway.telemetry import Telemetry
from nimkit_gateway.upstream import Upstream
from nimkit_gateway.workers import Workers

_LIVE, _READY = "/v1/health/live", "/v1/health/ready"
_ROUTES = {
    **dict.fromkeys([CHAT, "/v1/completions", "/v1/responses", "/v1/embeddings", "/v1/ranking"], "POST"),
    **dict.fromkeys(["/v1/models", "/v1/version", "/v1/metadata", "/v1/status/{id}"], "GET"),
}
_TICKET = re.compile(r"/v1/status/[A-Za-z0-9-]{1,64}")  # where NVIDIA's hosted API is polled after a 202
_QUIET_SECONDS = 1.0


class Gateway:
    """With `keys` of None everyone may come in, and each address counts as one caller."""

    def __init__(self, url: str, api_key: str | None, keys: Keys | None, limits: Limits) -> None:
        self._upstream = Upstream(url, api_key)
        self._keys = keys
        self._limits = limits
        self._admission = Admission(limits)
        self._draining = False
        self._last_served = 0.0
        self.workers = Workers(limits.worker_bytes)
        self.telemetry = Telemetry(lambda: self._admission.total.calls)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        state = RequestState(request, write_seconds=self._limits.deadline, closing=self._draining)
        if request.path in (_LIVE, _READY) and request.method in ("GET", "HEAD"):
            return await self._health(state)
        try:
            return await self._serve(state)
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
        self._draining, deadline = True, monotonic() + self._limits.deadline
        while monotonic() < deadline:
            if not self._admission.total.calls and monotonic() - self._last_served > _QUIET_SECONDS:
                return
            await asyncio.sleep(0.05)

    async def close(self) -> None:
        await self._upstream.close()
        await self.workers.close()

    async def _health(self, state: RequestState) -> web.Response:
        if state.request.path == _LIVE or (not self._draining and await self._upstream.is_ready()):
            return state.json({"object": "health.response", "message": "ok"})
        why = "The gateway is stopping." if self._draining else "The model server is not ready."
        return state.json(GatewayError(503, "not_ready", why).body(), 503)

    async def _serve(self, state: RequestState) -> web.StreamResponse:
        request, deadline = state.request, self._limits.deadline
        caller = self._keys.caller(request.headers.get("Authorization", "")) if self._keys else request.remote or ""
        state.caller = caller
        state.route = route = _route(request)
        try:
            with self._admission.slot(caller) as slot:
                if request.method == "GET":
                    return await relay(state, self._upstream, None, deadline)
                body = await self._admission.body(request, slot)
                offload = partial(self.workers.run, slot.caller.turn)
                if order := await order_in(route, body, offload):
                    return await guarantee(state, order, self._upstream, offload, deadline)
                return await relay(state, self._upstream, body, deadline)
        finally:
            self._last_served = monotonic()


def _route(request: web.BaseRequest) -> str:
    route = "/v1/status/{id}" if _TICKET.fullmatch(request.path) else request.path
    if route not in _ROUTES:
        raise GatewayError(404, "unknown_route", f"The gateway forwards only these routes: {', '.join(_ROUTES)}.")
    if request.method != _ROUTES[route]:
        raise GatewayError(405, "unknown_route", f"{route} takes {_ROUTES[route]}.")
    return route
