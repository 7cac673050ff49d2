"""A request with no constraint: its body goes on unchanged, and the reply comes back as it arrives."""

from __future__ import annotations

from collections.abc import Mapping

from aiohttp import web

from nimkit import NimkitError
from nimkit.transport.async_driver import within
from nimkit.transport.channels import AsyncChannel
from nimkit.types.steps import Deadline, Fetch
from nimkit_gateway.errors import upstream_denied
from nimkit_gateway.state import RequestState
from nimkit_gateway.upstream import Upstream

_HEADERS = ("Content-Type", "Cache-Control", "Retry-After", "X-Request-Id", "NVCF-REQID", "X-Nimkit-Mock")


async def relay(state: RequestState, upstream: Upstream, body: bytes | None, patience: float) -> web.StreamResponse:
    """None of the caller's headers is sent on. `patience` bounds each silence of the server, not the whole."""
    async with upstream.pool(state.is_probe) as pool:
        channel, deadline = AsyncChannel(pool), Deadline(patience)
        try:
            step = Fetch(state.request.path, deadline, body)
            reply = await within(deadline, channel.open(step))
            response = await _begin(state, reply.status, reply.headers)
            await _copy(state, channel, response, patience)
            return response
        finally:
            await channel.hang_up()


async def _begin(state: RequestState, status: int, headers: Mapping[str, str]) -> web.StreamResponse:
    if status in (401, 403):
        raise upstream_denied()
    if status >= 500:
        state.outcome = "upstream_error"
    return await state.begin_stream(status, {name: headers[name] for name in _HEADERS if name in headers})


async def _copy(state: RequestState, channel: AsyncChannel, response: web.StreamResponse, patience: float) -> None:
    while True:
        deadline = Deadline(patience)
        try:
            chunk = await within(deadline, channel.read(deadline))
        except NimkitError as error:
            state.fail(error)
            state.drop()
            return
        if not chunk:
            await state.finish(response)
            return
        await state.write(response, chunk)
