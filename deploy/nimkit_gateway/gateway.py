"""The routes, and the order of the checks on a request."""

from __future__ import annotations

import asyncio
from time import monotonic
from typing import Any

from aiohttp import web

from nimkit.protocol import routes
from nimkit.transport.async_driver import within
from nimkit.types.steps import Deadline
from nimkit_gateway.admission import Admission, Slot
from nimkit_gateway.dispatch import Dispatch
from nimkit_gateway.errors import GatewayError
from nimkit_gateway.keys import Keys
from nimkit_gateway.limits import Limits
from nimkit_gateway.operations import Operation, find_operation, unknown_path
from nimkit_gateway.state import RequestState
from nimkit_gateway.telemetry import Telemetry
from nimkit_gateway.upstream import Upstream
from nimkit_gateway.workers import Workers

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
        operation, path_id = find_operation(request.path)
        try:
            return await self._admit(state, operation, path_id)
        except (asyncio.CancelledError, ConnectionError):
            if state.outcome == "passed":
                state.outcome = "disconnected"
            raise asyncio.CancelledError from None
        except Exception as error:
            failure = state.fail(error)
            body = operation.error_body(failure) if operation else failure.body()
            return state.json(body, failure.status, failure.headers())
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

    async def _admit(self, state: RequestState, operation: Operation | None, path_id: str) -> web.StreamResponse:
        caller = state.caller = self._identify(state.request)
        if operation is None:
            raise unknown_path()
        if state.request.method != operation.method:
            raise GatewayError(405, "unknown_route", f"{operation.path} takes {operation.method}.")
        state.route = operation.path
        try:
            with self._admission.slot(caller) as slot:
                return await self._serve(state, operation, path_id, slot)
        finally:
            self._last_served = monotonic()

    def _identify(self, request: web.BaseRequest) -> str:
        if self._keys is None:
            return request.remote or ""
        return self._keys.caller(_key(request))

    async def _serve(self, state: RequestState, operation: Operation, path_id: str, slot: Slot) -> web.StreamResponse:
        body = b""
        if operation.method == "POST":
            body = await self._admission.read_body(state.request, slot)
        deadline = Deadline(self._limits.deadline)  # from here, since the wait for a worker counts too

        async def offload(*job: Any) -> Any:
            return await within(deadline, self.workers.run(slot.caller.worker_lock, *job))

        return await operation.handle(Dispatch(state, body, path_id, deadline, offload, self._upstream))


def _not_ready(state: RequestState, why: str) -> web.Response:
    return state.json(GatewayError(503, "not_ready", why).body(), 503)


def _key(request: web.BaseRequest) -> str:
    scheme, _, key = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return key
    return request.headers.get("X-Api-Key", "")  # where clients of the Messages API put it
