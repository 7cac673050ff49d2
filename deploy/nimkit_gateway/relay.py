"""A server's reply as it arrives, and its way back to the caller."""

from __future__ import annotations

from aiohttp import web

from nimkit import NimkitError
from nimkit.transport.async_driver import within
from nimkit.transport.channels import AsyncChannel
from nimkit.types.steps import Deadline, Response
from nimkit_gateway.state import RequestState

_HEADERS = ("Content-Type", "Cache-Control", "Retry-After", "X-Request-Id", "NVCF-REQID", "X-Nimkit-Mock")


class Reply:
    """It may take any time, as long as the server keeps sending."""

    def __init__(self, head: Response, channel: AsyncChannel, longest_silence: float) -> None:
        self.status = head.status
        self.headers = head.headers
        self._channel = channel
        self._longest_silence = longest_silence

    async def read(self) -> bytes:
        """The next bytes, empty at the end."""
        deadline = Deadline(self._longest_silence)
        return await within(deadline, self._channel.read(deadline))

    async def whole(self) -> bytes:
        chunks = []
        while chunk := await self.read():
            chunks.append(chunk)
        return b"".join(chunks)


async def forward(state: RequestState, reply: Reply) -> web.StreamResponse:
    if reply.status >= 500:
        state.outcome = "upstream_error"
    headers = {name: reply.headers[name] for name in _HEADERS if name in reply.headers}
    response = await state.begin_stream(reply.status, headers)
    while True:
        try:
            chunk = await reply.read()
        except NimkitError as error:
            state.fail(error)
            state.drop()
            return response
        if not chunk:
            await state.finish(response)
            return response
        await state.write(response, chunk)
