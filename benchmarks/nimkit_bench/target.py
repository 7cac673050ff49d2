"""The server under test, as the probes found it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from nimkit import AsyncClient, DeadlineExceeded, Mode, NimkitError
from nimkit.server.context import RequestContext
from nimkit.server.server import Server
from nimkit.transport.async_driver import AsyncDriver
from nimkit.transport.endpoint import Endpoint
from nimkit.transport.http import AsyncPool
from nimkit.types.steps import Deadline, Fetch, Flow
from nimkit_bench.config import Config

_PROBE_SECONDS = 120  # for all of them; --timeout is for one measured request


@dataclass(frozen=True)
class Target:
    """`url` holds no secret. `enforcement` is the probe's finding for each mode, and "none" for the prompt."""

    url: str
    model: str
    best: Mode
    enforcement: dict[Mode, str]
    strict: bool
    served_by: str | None
    context: int | None
    keep_alive: bool = True


async def discover(config: Config) -> Target:
    try:
        return await _probe(config)
    except DeadlineExceeded:  # its advice is to raise a deadline that no flag sets
        raise _unanswered(config) from None


def _unanswered(config: Config) -> NimkitError:
    return NimkitError(
        f"{config.endpoint.url} did not answer the probes in full within {_PROBE_SECONDS} s. "
        "Try again when it is idle, or name the modes with --modes."
    )


async def _probe(config: Config) -> Target:
    client = AsyncClient(config.url, config.model, config.api_key, extra_body=config.fields, deadline=_PROBE_SECONDS)
    async with client:
        found = await client.capabilities(full=True)
    enforcement: dict[Mode, str] = {mode: finding.status for mode, finding in found.spellings.items()}
    if set(enforcement.values()) == {"unknown"} and not config.modes:
        raise _unanswered(config)
    enforcement["prompt"] = "none"
    pool = AsyncPool(config.endpoint)
    try:
        context, keep_alive = await AsyncDriver(pool, _habits(config.endpoint)).run()
    finally:
        await pool.close()
    return Target(
        client.base_url, found.model, found.mode, enforcement, found.strict, found.served_by, context, keep_alive
    )


def _habits(endpoint: Endpoint) -> Flow[tuple[int | None, bool]]:
    """The model's context in tokens, where the server says it, and whether its connections can be used again."""
    server, deadline = Server(endpoint), Deadline(_PROBE_SECONDS)
    context = None
    with suppress(NimkitError):
        context = (yield from server.find_model(RequestContext(endpoint, deadline, retries=0), None)).context
    response = yield Fetch("/v1/models", deadline)
    # llama.cpp hangs up after each stream without saying so. With no retry, the next request would count as failed.
    return context, response.headers.get("server") != "llama.cpp"
