"""One request from arrival to its last byte: what is written back, and what is noted of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from time import perf_counter
from typing import Any

import orjson
from aiohttp import web

from nimkit import Downgrade
from nimkit_gateway.errors import Refusal, refusal_for

_SIGNATURE = {"X-Nimkit-Gateway": version("nimkit")}


@dataclass(slots=True)
class Visit:
    request: web.BaseRequest
    closing: bool
    """Whether to tell the caller that this connection ends here."""
    started: float = field(default_factory=perf_counter)
    route: str | None = None
    caller: str | None = None
    status: int | None = None
    outcome: str = "passed"
    account: Mapping[str, Any] = field(default_factory=dict)
    downgrades: Sequence[Downgrade] = ()
    bug: Exception | None = None

    @property
    def is_probe(self) -> bool:
        return "X-Nimkit-Probe" in self.request.headers

    def fail(self, error: Exception) -> Refusal:
        refusal = refusal_for(error)
        self.outcome, self.bug = refusal.kind, error if refusal.kind == "internal_error" else None
        return refusal

    def json(self, data: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
        response = web.Response(body=orjson.dumps(data), status=status, headers=headers)
        response.headers["Content-Type"] = "application/json"
        response.headers.update({f"X-Nimkit-{name.title()}": str(value) for name, value in self.account.items()})
        self._sign(response)
        return response

    async def begin_stream(self, status: int, headers: Mapping[str, str]) -> web.StreamResponse:
        # nginx, as an Ingress, would otherwise hold back what it is sent.
        response = web.StreamResponse(status=status, headers={**headers, "X-Accel-Buffering": "no"})
        self._sign(response)
        await response.prepare(self.request)
        return response

    def _sign(self, response: web.StreamResponse) -> None:
        self.status = response.status
        response.headers.update(_SIGNATURE)
        if self.closing:
            response.force_close()
