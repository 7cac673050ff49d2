"""A server's reply as it arrives, and its way back to the caller."""

from __future__ import annotations

from aiohttp import web

from nimkit import NimkitError
from nimkit.transport.async_driver import within
from nimkit.transport.channels import AsyncChannel
from nimkit.transport.limits import MAX_REPLY_BYTES, too_large
from nimkit.types.steps import Deadline, Fetch
from nimkit_gateway.meter import Meter, StreamMeter
from nimkit_gateway.state import RequestState
from nimkit_gateway.upstream import Upstream

_HEADERS = ("Content-Type", "Cache-Control", "Retry-After", "X-Request-Id", "NVCF-REQID", "X-Nimkit-Mock")


class Reply:
    """It may take any time, as long as the server keeps sending."""

    def __init__(self, upstream: Upstream, channel: AsyncChannel, longest_silence: float) -> None:
        self.upstream = upstream
        self.first_bytes = b""
        self._channel = channel
        self._longest_silence = longest_silence
        self._unread: bytes | None = None
        self._has_ended = False

    async def open(self, path: str, body: bytes | None, *, hides_usage: bool) -> None:
        """Up to the first bytes of the body. An engine sends its headers at once, and may die before any more."""
        deadline = Deadline(self._longest_silence)
        try:
            await within(deadline, self._open(Fetch(path, deadline, body), hides_usage=hides_usage))
        except BaseException:
            await self.close()
            raise

    @property
    def has_arrived(self) -> bool:
        return self._channel.has_arrived

    async def read(self) -> bytes:
        """The next bytes, empty at the end."""
        while not self._has_ended:
            chunk = await self._next_chunk()
            self._has_ended = not chunk
            if counted := self.meter.feed(chunk):
                return counted
        return b""

    async def whole(self) -> bytes:
        body = bytearray()
        while chunk := await self.read():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise too_large(self.upstream.server.endpoint)
        return bytes(body)

    async def close(self) -> None:
        await self._channel.hang_up()

    async def _open(self, step: Fetch, *, hides_usage: bool) -> None:
        head = await self._channel.open(step)
        self.status = head.status
        self.headers = head.headers
        self.meter = StreamMeter(hides_usage=hides_usage) if self._channel.is_stream else Meter()
        self.first_bytes = self._unread = await self._channel.read(step.deadline)

    async def _next_chunk(self) -> bytes:
        if self._unread is not None:
            chunk, self._unread = self._unread, None
            return chunk
        deadline = Deadline(self._longest_silence)
        if self.has_arrived:
            return await self._channel.read(deadline)
        return await within(deadline, self._channel.read(deadline))


async def forward(state: RequestState, reply: Reply) -> web.StreamResponse:
    if reply.status >= 500:
        state.outcome = "upstream_error"
    headers = {name: reply.headers[name] for name in _HEADERS if name in reply.headers}
    if reply.status == 503:
        headers.setdefault("Retry-After", "1")
    if reply.has_arrived:
        return await state.send(await reply.whole(), reply.status, headers)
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
