"""What each caller has in flight, and whether there is room for more."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field

from aiohttp import HttpVersion11, web

from nimkit_gateway.errors import GatewayError, invalid, too_large
from nimkit_gateway.limits import BODY_SECONDS, Limits


@dataclass(slots=True)
class Load:
    calls: int = 0
    bytes: int = 0
    worker_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while a worker serves this caller, so that no caller can occupy two."""


@dataclass(slots=True)
class Slot:
    """One request in flight, and the bytes of its body."""

    name: str
    caller: Load
    bytes: int = 0


class Admission:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._callers: dict[str, Load] = {}
        self.total = Load()

    def enter(self, name: str) -> Slot:
        caller = self._callers.get(name) or Load()
        if caller.calls >= self._limits.calls_per_key:
            raise _too_many_calls(f"This key has its limit of {self._limits.calls_per_key} calls in flight.")
        if self.total.calls >= self._limits.calls:
            raise _too_many_calls(f"The gateway has its limit of {self._limits.calls} calls in flight.")
        self._callers[name] = caller
        slot = Slot(name, caller)
        self._count(slot, calls=1)
        return slot

    def leave(self, slot: Slot) -> None:
        self._count(slot, calls=-1, size=-slot.bytes)
        self._forget_if_idle(slot.name)

    async def read_body(self, request: web.BaseRequest, slot: Slot) -> bytes:
        """The request's body, counted as it arrives, since a length need not be announced."""
        limits = self._limits
        if request.headers.get("Content-Encoding", "identity").lower() != "identity":
            raise GatewayError(415, "invalid_request", "Send the body as it is, with no Content-Encoding.")
        if (request.content_length or 0) > limits.body_bytes:
            raise too_large("The body", limits.body_bytes)
        if request.headers.get("Expect", "").lower() == "100-continue" and request.version == HttpVersion11:
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            request.writer.output_size = 0  # the real response has not begun
        try:
            if request.content.is_eof():  # most bodies come with their headers, and need no timer
                return await self._read(request, slot)
            async with asyncio.timeout(BODY_SECONDS):
                return await self._read(request, slot)
        except TimeoutError:
            raise GatewayError(408, "invalid_request", f"The body did not arrive within {BODY_SECONDS:g} s.") from None
        except web.RequestPayloadError:
            raise invalid(None, "The body's transfer encoding is broken.") from None

    async def _read(self, request: web.BaseRequest, slot: Slot) -> bytes:
        chunks = []
        while chunk := await request.content.readany():
            self._hold(slot, len(chunk))
            chunks.append(chunk)
        return b"".join(chunks)

    def _hold(self, slot: Slot, size: int) -> None:
        self._count(slot, size=size)
        if slot.bytes > self._limits.body_bytes:
            raise too_large("The body", self._limits.body_bytes)
        if slot.caller.bytes > self._limits.bytes_per_key or self.total.bytes > self._limits.bytes:
            raise _too_many_calls("The bodies of the calls in flight fill the memory that is set aside for them.")

    def _count(self, slot: Slot, calls: int = 0, size: int = 0) -> None:
        slot.bytes += size
        for load in (slot.caller, self.total):
            load.calls += calls
            load.bytes += size

    def _forget_if_idle(self, name: str) -> None:
        caller = self._callers.get(name)
        if caller is None or caller.calls:
            return
        if caller.worker_lock.locked():  # it has hung up on a job, and must not get a second worker by coming back
            asyncio.get_running_loop().call_later(1, self._forget_if_idle, name)
        else:
            del self._callers[name]


def _too_many_calls(why: str) -> GatewayError:
    return GatewayError(429, "too_many_calls", f"{why} Try again when some have ended.")
