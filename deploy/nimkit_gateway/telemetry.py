"""Metrics and the log. Both hold only words of the gateway's own: no prompt, schema, reply or key."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from time import perf_counter
from traceback import extract_tb
from typing import Any, get_args

import orjson
from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from nimkit.types.result import DowngradeReason
from nimkit_gateway.state import RequestState

log = logging.getLogger("nimkit_gateway")

_BUCKETS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640)


class Telemetry:
    def __init__(self, in_flight: Callable[[], int]) -> None:
        self._registry = CollectorRegistry()
        shared: dict[str, Any] = {"namespace": "nimkit_gateway", "registry": self._registry}
        self._requests = Counter("requests", "Requests that have ended.", ["mode", "outcome", "repaired"], **shared)
        self._downgrades = Counter("downgrades", "Modes that a call could not rely on.", ["reason"], **shared)
        self._seconds = Histogram("request_seconds", "From arrival to the last byte.", buckets=_BUCKETS, **shared)
        Gauge("in_flight", "Requests being served.", **shared).set_function(in_flight)
        ProcessCollector(registry=self._registry)
        for reason in get_args(DowngradeReason):  # an alert cannot see the rise of a series that was absent
            self._downgrades.labels(reason)

    def record(self, state: RequestState) -> None:
        seconds = perf_counter() - state.started
        repaired = "true" if state.summary.get("repairs") else "false"
        self._requests.labels(state.summary.get("mode", "none"), state.outcome, repaired).inc()
        self._seconds.observe(seconds)
        for downgrade in state.downgrades:
            self._downgrades.labels(downgrade.reason).inc()

        facts: dict[str, Any] = {
            "route": state.route,
            "caller": state.caller,
            "status": state.status,
            "outcome": state.outcome,
            **state.summary,
            "seconds": round(seconds, 4),
        }
        if state.downgrades:
            facts["downgrades"] = [f"{downgrade.mode}: {downgrade.reason}" for downgrade in state.downgrades]
        level = logging.ERROR if state.bug else logging.INFO
        log.log(level, "request", extra={"facts": facts}, exc_info=state.bug)

    async def scrape(self, request: web.BaseRequest) -> web.Response:
        if request.path != "/metrics":
            return web.Response(status=404, text="The metrics are at /metrics.\n")
        return web.Response(body=generate_latest(self._registry), headers={"Content-Type": "text/plain; version=0.0.4"})


class _JsonLines(logging.Formatter):
    """Libraries and exceptions quote what they were sent, so only their names and places are kept."""

    def format(self, record: logging.LogRecord) -> str:
        event = record.getMessage() if record.name == log.name else f"{record.name}.{record.funcName}"
        time = datetime.fromtimestamp(record.created, UTC)
        line = {"time": time, "level": record.levelname.lower(), "event": event, **getattr(record, "facts", {})}
        if record.exc_info and (error := record.exc_info[1]):
            line["exception"] = type(error).__name__
            line["at"] = [f"{frame.filename}:{frame.lineno}" for frame in extract_tb(error.__traceback__)]
        return orjson.dumps(line).decode()


def log_as_json() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    logging.getLogger("nimkit").setLevel(logging.ERROR)  # its downgrades are in each request's line
