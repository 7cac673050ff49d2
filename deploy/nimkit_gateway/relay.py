"""A request with no constraint: its body goes on unchanged, and the reply comes back as it arrives."""

from __future__ import annotations

from aiohttp import web

from nimkit import NimkitError
from nimkit.transport.async_driver import within
from nimkit.transport.channels import AsyncChannel
from nimkit.types.steps import Deadline, Fetch, Response
from nimkit_gateway.errors import upstream_denied
from nimkit_gateway.state import RequestState
from nimkit_gateway.upstream import Upstream

_HEADERS = ("Content-Type", "Cache-Control", "Retry-After", "X-Request-Id", "NVCF-REQID", "X-Nimkit-Mock")


async def relay(
    state: RequestState, upstream: Upstream, body: bytes | None, longest_silence: float
) -> web.StreamResponse:
    """None of the caller's headers is sent on. A reply may take any time, as long as the server keeps sending."""
    async with upstream.pool(is_probe=state.is_probe) as pool:
        channel = AsyncChannel(pool)
        deadline = Deadline(longest_silence)
        try:
            head = await within(deadline, channel.open(Fetch(state.request.path, deadline, body)))
            response = await _begin(state, head)
            await _copy(state, channel, response, longest_silence)
            return response
        finally:
            await channel.hang_up()


async def _begin(state: RequestState, head: Response) -> web.StreamResponse:
    if head.status in (401, 403):
        raise upstream_denied()
    if head.status >= 500:
        state.outcome = "upstream_error"
    headers = {name: head.headers[name] for name in _HEADERS if name in head.headers}
    return await state.begin_stream(head.status, headers)


async def _copy(
    state: RequestState, channel: AsyncChannel, response: web.StreamResponse, longest_silence: float
) -> None:
    while True:
        deadline = Deadline(longest_silence)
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
