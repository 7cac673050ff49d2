"""What is noted of each request, in the metrics and the log: no prompt, schema, reply or key."""

from __future__ import annotations

import asyncio
import logging
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from time import perf_counter
from traceback import extract_tb
from typing import Any

import orjson
from aiohttp import web

from nimkit_gateway.limits import MODEL_NAME
from nimkit_gateway.metrics import Condition, Metrics
from nimkit_gateway.state import RequestState

log = logging.getLogger("nimkit_gateway")

_MOST_UNLISTED_MODELS = 64
_FLUSH_SECONDS = 0.05


class Telemetry:
    """`has_listed_models` says that a request's model, if it has one, is a name from the routes file."""

    def __init__(self, condition: Callable[[], Condition], *, has_listed_models: bool) -> None:
        self._metrics = Metrics(condition)
        self._has_listed_models = has_listed_models
        self._served_models: set[str] = set()
        self._lines: list[bytes] = []

    def record(self, state: RequestState) -> None:
        seconds = perf_counter() - state.started
        model = self._model(state)
        self._metrics.record(state, model, seconds)
        if state.bug:
            log.error("request", extra={"facts": _facts(state, model, seconds)}, exc_info=state.bug)
        elif log.isEnabledFor(logging.INFO):
            # Not through `logging`, and with one write for many lines: that would take a tenth of a request's time.
            if not self._lines:
                asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush)
            self._lines.append(_line(datetime.now(UTC), "info", "request", _facts(state, model, seconds)))

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        if lines:
            print(b"\n".join(lines).decode(), file=sys.stderr, flush=True)

    async def scrape(self, request: web.BaseRequest) -> web.Response:
        if request.path != "/metrics":
            return web.Response(status=404, text="The metrics are at /metrics.\n")
        return web.Response(body=self._metrics.text(), headers={"Content-Type": "text/plain; version=0.0.4"})

    def _model(self, state: RequestState) -> str:
        """With no routes file the name is the caller's own text, so it is shown only if the server has served it."""
        if state.model is None:
            return "none"
        if self._has_listed_models or state.model in self._served_models:
            return state.model
        was_served = state.status == 200 and (state.usage.total_tokens or state.estimate.completion_tokens)
        if was_served and len(state.model) <= MODEL_NAME and len(self._served_models) < _MOST_UNLISTED_MODELS:
            self._served_models.add(state.model)
            return state.model
        return "other"


def _facts(state: RequestState, model: str, seconds: float) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "route": state.route,
        "caller": state.caller,
        "team": state.team,
        "model": model,
        "server": state.backend.upstream.name if state.backend else None,
        "status": state.status,
        "outcome": state.outcome,
        **state.summary,
        "prompt_tokens": state.usage.prompt_tokens + state.estimate.prompt_tokens,
        "completion_tokens": state.usage.completion_tokens + state.estimate.completion_tokens,
        "seconds": round(seconds, 4),
    }
    if state.estimate.total_tokens:
        facts["estimated"] = True
    if state.passed_over:
        facts["passed_over"] = [backend.upstream.name for backend in state.passed_over]
    if state.downgrades:
        facts["downgrades"] = [f"{downgrade.mode}: {downgrade.reason}" for downgrade in state.downgrades]
    return facts


def _line(time: datetime, level: str, event: str, facts: dict[str, Any]) -> bytes:
    return orjson.dumps({"time": time, "level": level, "event": event, **facts})


class _JsonLines(logging.Formatter):
    """Libraries and exceptions quote what they were sent, so only their names and places are kept."""

    def format(self, record: logging.LogRecord) -> str:
        event = record.getMessage() if record.name == log.name else f"{record.name}.{record.funcName}"
        facts = dict(getattr(record, "facts", {}))
        if record.exc_info and (error := record.exc_info[1]):
            facts["exception"] = type(error).__name__
            facts["at"] = [f"{frame.filename}:{frame.lineno}" for frame in extract_tb(error.__traceback__)]
        return _line(datetime.fromtimestamp(record.created, UTC), record.levelname.lower(), event, facts).decode()


def log_as_json() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    logging.getLogger("nimkit").setLevel(logging.ERROR)  # its downgrades are in each request's line
