"""The server under test, as the probes found it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from nimkit import AsyncClient, Mode, NimkitError
from nimkit.lowlevel import AsyncDriver, AsyncPool, Deadline, Line, Server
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


async def discover(config: Config) -> Target:
    client = AsyncClient(config.url, config.model, config.api_key, extra_body=config.fields, deadline=_PROBE_SECONDS)
    async with client:
        found = await client.capabilities(full=True)
    enforcement: dict[Mode, str] = {mode: finding.status for mode, finding in found.spellings.items()}
    enforcement["prompt"] = "none"
    context = await _context(config)
    return Target(client.base_url, found.model, found.mode, enforcement, found.strict, found.served_by, context)


async def _context(config: Config) -> int | None:
    """The model's context in tokens, where the server lists one model and says it."""
    server, pool = Server(config.endpoint), AsyncPool(config.endpoint)
    try:
        with suppress(NimkitError):
            await AsyncDriver(pool, server.find_model(Line(server.endpoint, Deadline(_PROBE_SECONDS), 0))).run()
    finally:
        await pool.close()
    return server.context
