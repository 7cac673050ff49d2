"""An answer as an HTTP response, whole or streamed, with its fault if it has one."""

import socket
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from time import monotonic

from aiohttp import web

from nimkit_mock.engine import Engine, Generation
from nimkit_mock.errors import Rejection
from nimkit_mock.output import DONE, Output, event
from nimkit_mock.request import CompletionRequest
from nimkit_mock.script import Fault

_BATCH = 256  # events in one write, when they are all due already
_GATEWAY_TIMEOUT = "<html><head><title>504 Gateway Time-out</title></head><body>nginx</body></html>"


def json_response(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, content_type="application/json")


def failed_stream(rejection: Rejection) -> web.Response:
    return web.Response(body=_error_event(rejection), content_type="text/event-stream")


def _error_event(rejection: Rejection) -> bytes:
    return event(rejection.body("nested")) + DONE


@dataclass(slots=True)
class Delivery:
    http_request: web.Request
    engine: Engine
    request: CompletionRequest
    output: Output
    fault: Fault | None
    arrived: float

    async def send(self) -> web.StreamResponse:
        match self.fault:
            case Fault("reset"):
                return self._hang_up(reset=True)
            case Fault("html_504"):
                return web.Response(text=_GATEWAY_TIMEOUT, status=504, content_type="text/html")
            case Fault("degraded"):
                raise Rejection("Function id 'mock': DEGRADED function cannot be invoked")
            case Fault("error_event") as fault if not self.request.streamed:
                raise Rejection(fault.message or "", 500)
            case Fault(kind) as fault if kind.isdecimal():
                raise Rejection(fault.message or "", int(kind), fault.retry_after)
        if self.request.streamed:
            return await self._stream()
        body = await self.whole()
        if self.fault is None or self.fault.kind != "cut":
            return json_response(body)
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        response.content_length = len(body)
        await response.prepare(self.http_request)
        await response.write(body[: len(body) // 2])
        self._hang_up()
        return response

    async def whole(self) -> bytes:
        async with self.engine.generate(self.request, self.output, self.arrived) as generation:
            await self._stall_if_asked(generation)
            await generation.reach(self.output.tokens)
        return self.output.body()

    async def _stream(self) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream; charset=utf-8"})
        async with self.engine.generate(self.request, self.output, self.arrived) as generation:
            await response.prepare(self.http_request)
            events: Iterable[tuple[int, bytes]] = self.output.events()
            if self.fault:  # it strikes half way
                events = list(events)
                half = (len(events) + 1) // 2
                await response.write(await self._pace(response, generation, events[:half]))
                if self.fault.kind == "cut":
                    self._hang_up()
                    return response
                if self.fault.kind == "error_event":
                    await response.write_eof(_error_event(Rejection(self.fault.message or "", 500)))
                    return response
                await self._stall_if_asked(generation)
                events = events[half:]
            unsent = await self._pace(response, generation, events)
            await generation.reach(self.output.tokens)  # a tool parser may have held some back
        await response.write_eof(unsent + self.output.ending())
        return response

    async def _pace(
        self, response: web.StreamResponse, generation: Generation, events: Iterable[tuple[int, bytes]]
    ) -> bytes:
        """Writes each event when it is due, but for the last batch, which it returns."""
        batch: list[bytes] = []
        made = 0
        for tokens, data in events:
            if len(batch) >= _BATCH or generation.due(tokens) > monotonic():
                if batch:
                    await generation.reach(made)
                    await response.write(b"".join(batch))
                    batch.clear()
                await generation.reach(min(tokens, self.output.tokens))
            batch.append(data)
            made = min(tokens, self.output.tokens)
        await generation.reach(made)
        return b"".join(batch)

    async def _stall_if_asked(self, generation: Generation) -> None:
        if self.fault and self.fault.kind == "stall":
            seconds = self.fault.seconds
            if seconds is None:
                seconds = self.request.settings.stall_seconds
            await generation.stall(seconds)

    def _hang_up(self, *, reset: bool = False) -> web.Response:
        if transport := self.http_request.transport:
            if reset:  # lingering for no time makes the close a TCP reset
                linger = struct.pack("ii", 1, 0)
                transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            transport.close()
        return web.Response()
