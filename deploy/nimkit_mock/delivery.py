"""An answer on the wire, whole or streamed, with whatever fault it was dealt."""

import socket
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from time import monotonic

from aiohttp import web

from nimkit_mock.call import Call
from nimkit_mock.engine import Engine, Run
from nimkit_mock.errors import Rejection
from nimkit_mock.output import DONE, Output, event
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
    request: web.Request
    engine: Engine
    call: Call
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
            case Fault("error_event") as fault if not self.call.streamed:
                raise Rejection(fault.message or "", 500)
            case Fault(kind) as fault if kind.isdecimal():
                raise Rejection(fault.message or "", int(kind), fault.retry_after)
        if self.call.streamed:
            return await self._stream()
        body = await self.whole()
        if self.fault is None or self.fault.kind != "cut":
            return json_response(body)
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        response.content_length = len(body)
        await response.prepare(self.request)
        await response.write(body[: len(body) // 2])
        self._hang_up()
        return response

    async def whole(self) -> bytes:
        async with self.engine.run(self.call, self.output, self.arrived) as run:
            await self._stall_if_dealt(run)
            await run.reach(self.output.tokens)
        return self.output.body()

    async def _stream(self) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream; charset=utf-8"})
        async with self.engine.run(self.call, self.output, self.arrived) as run:
            await response.prepare(self.request)
            events: Iterable[tuple[int, bytes]] = self.output.events()
            if self.fault:  # it strikes half way
                events = list(events)
                half = (len(events) + 1) // 2
                await response.write(await self._pace(response, run, events[:half]))
                if self.fault.kind == "cut":
                    self._hang_up()
                    return response
                if self.fault.kind == "error_event":
                    await response.write_eof(_error_event(Rejection(self.fault.message or "", 500)))
                    return response
                await self._stall_if_dealt(run)
                events = events[half:]
            unsent = await self._pace(response, run, events)
            await run.reach(self.output.tokens)  # a tool parser may have held some back
        await response.write_eof(unsent + self.output.ending())
        return response

    async def _pace(self, response: web.StreamResponse, run: Run, events: Iterable[tuple[int, bytes]]) -> bytes:
        """Writes each event when it is due, but for the last batch, which it returns."""
        batch: list[bytes] = []
        made = 0
        for tokens, data in events:
            if len(batch) >= _BATCH or run.due(tokens) > monotonic():
                if batch:
                    await run.reach(made)
                    await response.write(b"".join(batch))
                    batch.clear()
                await run.reach(min(tokens, self.output.tokens))
            batch.append(data)
            made = min(tokens, self.output.tokens)
        await run.reach(made)
        return b"".join(batch)

    async def _stall_if_dealt(self, run: Run) -> None:
        if self.fault and self.fault.kind == "stall":
            seconds = self.fault.seconds
            await run.stall(self.call.settings.stall_seconds if seconds is None else seconds)

    def _hang_up(self, *, reset: bool = False) -> web.Response:
        if transport := self.request.transport:
            if reset:  # lingering for no time makes the close a TCP reset
                linger = struct.pack("ii", 1, 0)
                transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            transport.close()
        return web.Response()
